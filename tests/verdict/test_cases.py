from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import toolwear_ml as tw
from benchmarks.alarms import alarm_rates
from tests.verdict.cases import CASES, Case
from toolwear_ml.serving.requests import Request, answer

FIGURES = ["wear_um", "low_um", "high_um", "cuts_left", "verdict"]


@pytest.mark.parametrize("name", CASES)
def test_the_library_and_a_request_give_the_same_safe_answer(phm, model, rows_of, name):
    case = CASES[name]

    rows = rows_of(case)

    assert rows["cut"].tolist() == case.rows(phm).index.tolist()
    case.check(newest := rows.iloc[-1])
    if request := case.request(phm):
        served = answer(model, Request(cutter="T", **request))
        assert [served[name] for name in FIGURES] == pytest.approx(newest[FIGURES].tolist())
        case.check(served)


@pytest.mark.parametrize(
    ("name", "first"),
    [("blank", 101), ("frozen", 101), ("chipped-2", 100), ("deaf", 181), ("quieter", 200), ("one-flute", 140)],
)
def test_keep_is_lost_from_the_very_cut_and_wear_does_not_heal(rows_of, name, first):
    rows = rows_of(CASES[name]).set_index("cut")

    assert rows.loc[first - 1, "faults"] == []
    assert "keep" not in set(rows.loc[first:, "verdict"])
    assert rows.loc[first - 1 :, "wear_um"].diff().min() > -0.5


def test_a_new_tool_is_aged_from_the_change_and_has_none_of_the_old_ones_measurements(rows_of):
    new, changed = rows_of(Case((), "", 20)), rows_of(CASES["changed"])

    pd.testing.assert_frame_equal(changed[FIGURES].tail(20).reset_index(drop=True), new[FIGURES])
    assert changed.set_index("cut").loc[315, "reason"].endswith("taken out after cut 315.")


def test_a_mistyped_reading_changes_no_figure_and_is_not_learnt_from(phm, model, rows_of):
    typed = CASES["typed-wear"]
    without = rows_of(replace(typed, wear=typed.wear[:1]))
    pd.testing.assert_frame_equal(rows_of(typed)[FIGURES[:4]], without[FIGURES[:4]])

    table = tw.load_table(tw.open_folder(phm).only(["c1", "c4"]))

    def fitted(wear_um):
        labels = table.labels.copy()
        labels.loc[("c1", 119), "wear_um"] = wear_um
        return tw.WearModel.fit(replace(table, labels=labels)).tracker.to_json()

    assert fitted(1050) == fitted(np.nan)


def test_a_released_table_counts_in_a_request_too(phm, model):
    request = CASES["typed-wear"].request(phm)

    assert answer(model, Request(**request))["verdict"] == "inspect"
    assert answer(model, Request(**request, released=True))["verdict"] == "replace"


def test_drift_of_the_mean_forces_is_no_breakage(phm, model):
    assessment = model.assess(tw.load_table(tw.open_folder(phm).without_wear()))

    assert {"drift", "jump"} <= {fault.kind for fault in assessment.faults}
    assert "alarm" not in {fault.kind for fault in assessment.faults}


def test_empty_recordings_have_rows_and_are_no_keep(real_data, tmp_path):
    nasa = tw.open_folder(real_data / "nasa")
    model = tw.WearModel.fit(tw.load_table(nasa.only(["case01", "case03", "case04", "case09", "case12"])))
    (empty := tmp_path / "empty.csv").touch()
    cutter = nasa.cutters["case11"]
    cutter = replace(cutter, cuts=cutter.cuts | dict.fromkeys(range(7, 24), empty), wear_file=None)

    rows = model.predict(tw.load_table(replace(nasa, cutters={"case11": cutter}))).set_index("cut")

    assert rows.index.tolist() == list(range(1, 24))
    assert "keep" not in set(rows.loc[7:, "verdict"])
    assert rows.loc[23, "wear_um"] > 1.5 * rows.loc[6, "wear_um"]


@pytest.mark.parametrize("name", ["phm2010-summary", "nuaa", "nasa", "ksf", "matwi", "vicomtech"])
@pytest.mark.system
def test_alarms_are_rare_on_real_cutters_and_catch_a_snapped_tool(real_data, name):
    rates = alarm_rates(tw.load_table(tw.open_folder(real_data / name)), {"snapped": 0.1})

    assert rates["keeps lost"] <= 0.05
    assert rates["snapped"] >= 0.9
