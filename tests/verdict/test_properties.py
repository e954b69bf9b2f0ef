"""On made-up cutters, whose signals grow with their wear."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolwear_ml as tw
from toolwear_ml.promotion.evidence import Record, new_cutters
from toolwear_ml.promotion.screening import screen
from toolwear_ml.rig import Rig
from toolwear_ml.tools import Change, Tools, cut_index

CUTS, LIMIT = 30, 200
RIG = Rig(channels=("x", "y"), sample_rate_hz=None, stage_limits_um=(100, LIMIT), wear_limit_um=LIMIT)
quick = settings(max_examples=15)


def table_of(names, first=1):
    index = cut_index((name, cut) for name in names for cut in range(first, first + CUTS))
    wear_um, random = np.tile(np.linspace(40, 220, CUTS), len(names)), np.random.default_rng(len(names))
    signals = {f"{name}_std": (300 + wear_um) * random.normal(1, 0.01, len(index)) for name in RIG.channels}
    return tw.CutTable(RIG, pd.DataFrame({"wear_um": wear_um}, index), pd.DataFrame(signals, index))


@pytest.fixture(scope="module")
def made_up():
    return tw.WearModel.fit(table_of("abc"))


def measured(table, readings):
    cuts = table.labels.index.get_level_values("cut")
    return replace(table, labels=table.labels.assign(wear_um=cuts.map(readings).astype(float)))


@quick
@given(
    st.dictionaries(st.integers(1, CUTS), st.floats(1, 5000), max_size=6), st.integers(1, CUTS), st.floats(LIMIT, 3000)
)
def test_after_any_reading_past_the_limit_nothing_is_keep(made_up, readings, cut, past):
    rows = made_up.predict(measured(table_of("t"), readings | {cut: past}))

    assert "keep" not in set(rows["verdict"][cut - 1 :])
    assert rows["reason"].str.len().min() > 20


@quick
@given(st.sets(st.integers(0, CUTS - 1)), st.integers(2, CUTS), st.sampled_from([0, 0.1, 1, 3]), st.integers(1, CUTS))
def test_no_row_depends_on_a_later_cut_and_an_unheard_cut_is_no_keep(made_up, unheard, first, factor, kept):
    table = table_of("t").with_wear_where(False)
    table.summaries.iloc[first - 1 :] *= factor
    table.summaries.iloc[list(unheard)] = np.nan

    rows = made_up.predict(table)

    earlier = made_up.predict(replace(table, labels=table.labels[:kept], summaries=table.summaries[:kept]))
    pd.testing.assert_frame_equal(rows[:kept], earlier)
    assert "keep" not in set(rows["verdict"][list(unheard)])


@given(st.sets(st.integers(0, 40), max_size=5), st.integers(0, 45))
def test_each_cut_of_a_folder_is_one_age_of_one_tool(removals, cut):
    tools = Tools(tuple(Change("P", after) for after in removals))

    name, age = tools.key("P", cut)

    assert age == cut - max((after for after in removals if after < cut), default=0)
    assert tools.folder_key((name, age)) == ("P", cut)


@pytest.mark.parametrize("minutes", [[2, 4, 6, 8], [2, 4, 2, 4]])
def test_cutting_time_starts_again_with_a_new_tool(minutes):
    labels = pd.DataFrame({"minutes": minutes}, cut_index(("P", cut) for cut in range(1, 5)))

    assert Tools((Change("P", 2),)).split(labels)["minutes"].to_dict() == {
        (name, age): 2 * age for name in ("P", "P from cut 3") for age in (1, 2)
    }


def test_a_tool_numbered_from_1000_is_not_learnt_from():
    sound, late = table_of("ab"), table_of("z", first=1000)
    table = tw.CutTable(RIG, pd.concat([sound.labels, late.labels]), pd.concat([sound.summaries, late.summaries]))

    assert "z,999,new to changes.csv" in screen(table).quarantined["z"]
    assert screen(late).quarantined == {}


@pytest.mark.parametrize(
    "given", [{"serial": [f"part {cut}" for cut in range(CUTS)]}, {"depth": [1] * 9 + [np.nan] * 21}]
)
def test_a_condition_that_is_missing_or_unknown_to_the_model_excuses_no_step(given):
    training = table_of("abc")
    model = tw.WearModel.fit(replace(training, labels=training.labels.assign(depth=np.repeat([0.9, 1, 1.1], CUTS))))
    table = table_of("t").with_wear_where(False)
    table.summaries.iloc[9:] *= 0.4

    rows = model.predict(replace(table, labels=table.labels.assign(**{"depth": 1} | given)))

    assert rows["reason"][9:].str.contains("At cut 10 .* suddenly fell").all()


@pytest.mark.parametrize(
    ("minutes", "first"),
    [(np.tile([2, 3], 15), 2), (np.minimum(np.arange(1, 31), 5), 7), (np.arange(1, 31) // 2 * 2, 30)],
)
def test_cutting_time_that_falls_or_stands_still_is_a_doubt_and_the_tool_ages_on(minutes, first):
    training = table_of("abc")
    model = tw.WearModel.fit(replace(training, labels=training.labels.assign(minutes=np.tile(np.arange(1, 31), 3))))
    table = table_of("t").with_wear_where(False)

    rows = model.predict(replace(table, labels=table.labels.assign(minutes=minutes)))

    assert rows["reason"].str.contains("`minutes`").tolist() == [False] * first + [True] * (CUTS - first)
    assert rows["wear_um"].iloc[-1] > 180


def test_a_corrected_tool_change_makes_no_new_cutter():
    def record(name, first):
        rows = {"cutter": name, "cut": np.arange(1001, 1011) - first + 1, "wear_um": 50, "measured_um": np.arange(10.0)}
        return Record(RIG, pd.DataFrame(rows))

    assert new_cutters(record("T from cut 1001", 1001), [record("T from cut 1000", 1000)]) == []
