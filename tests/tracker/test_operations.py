from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwear_ml as tw
from benchmarks.alarms import scaled
from benchmarks.operations import MIXES, alarms, held_out_figures, mixed, with_operations
from toolwear_ml.operations import Operations
from toolwear_ml.operations.names import operation_names
from toolwear_ml.serving.requests import Request, answer

CUTS = 60
TRAINING = ["t01", "t02", "t03", "t04"]
ROUGH, SEMI, FINISH = range(3)
IRREGULAR = np.random.default_rng(5).integers(0, 3, CUTS)


@pytest.fixture(scope="module")
def plain(make_table):
    return make_table(cutters=5, cuts=CUTS)


@pytest.fixture(scope="module")
def model(plain):
    return tw.WearModel.fit(mixed(plain).of(TRAINING))


@pytest.fixture(scope="module")
def one_operation(plain):
    return tw.WearModel.fit(plain.of(TRAINING))


@pytest.fixture(scope="module")
def tool(plain):
    return plain.of(["t00"]).with_wear_where(False)


def named(table, operations):
    return replace(table, labels=table.labels.assign(operation=operations))


def renamed(table, names):
    return named(table, table.labels["operation"].map(lambda name: names.get(name, name)))


def until(table, cut):
    return replace(table, labels=table.labels.query(f"cut <= {cut}"), summaries=table.summaries.query(f"cut <= {cut}"))


@pytest.mark.parametrize("mix", [name for name in MIXES if "unnamed" not in MIXES[name]])
def test_a_mix_gives_the_wear_of_one_operation_and_no_fault(plain, one_operation, tool, mix):
    table = mixed(plain, **MIXES[mix])

    found = tw.WearModel.fit(table.of(TRAINING)).assess(table.of(["t00"]).with_wear_where(False))

    assert (found.rows["wear_um"] - one_operation.predict(tool)["wear_um"]).abs().mean() < 2
    assert found.faults == []


def test_the_same_signals_without_their_operations_raise_alarms(one_operation, tool):
    table = with_operations(tool, IRREGULAR)

    assert alarms(one_operation, replace(table, labels=tool.labels))


@pytest.mark.parametrize("factor", [2.2, 0.45])
@pytest.mark.parametrize("after", [ROUGH, SEMI, FINISH])
def test_a_step_is_an_alarm_within_and_across_operations(model, tool, factor, after):
    table = with_operations(tool, np.r_[IRREGULAR[:19], SEMI, after, IRREGULAR[21:]])

    assert alarms(model, scaled(table, factor, 21)) == list(range(21, CUTS + 1))


def test_a_feed_that_goes_with_the_operation_excuses_no_step(plain, tool):
    def fed(table):
        feed = table.labels["operation"].map({"rough": 0.3, "semi": 0.2, "finish": 0.1})
        return replace(table, labels=table.labels.assign(feed=feed))

    model = tw.WearModel.fit(fed(mixed(plain)).of(TRAINING))
    table = fed(with_operations(tool, np.repeat([SEMI, FINISH], CUTS // 2)))

    assert alarms(model, table) == []
    assert alarms(model, scaled(table, 2.2, 31))[0] == 31


def test_a_frozen_logger_is_found_across_a_change_of_operation(model, tool):
    table = with_operations(tool, np.arange(CUTS) % 3)
    table.summaries.iloc[20] = table.summaries.iloc[19]

    assert [fault.cut for fault in model.assess(table).faults if fault.kind == "frozen"] == [21]


def test_an_operation_that_training_never_saw_is_inspected_until_it_is_measured(plain, model, tool):
    known = with_operations(tool, np.repeat([SEMI, ROUGH, SEMI, ROUGH], [8, 6, 4, CUTS - 18]))
    table = renamed(known, {"rough": "slot"})
    measured = replace(table, labels=table.labels.assign(wear_um=plain.labels["wear_um"].iloc[[19]]))

    rows = model.predict(table)

    assert list(rows["verdict"][:22]) == ["keep"] * 8 + ["inspect"] * 6 + ["keep"] * 4 + ["inspect"] * 4
    assert "operation is slot, but the model was trained on finish, rough, semi" in rows["reason"][8]
    assert (rows["wear_um"] - model.predict(known)["wear_um"]).abs().mean() < 6
    assert list(model.predict(measured)["verdict"][18:22]) == ["inspect", "keep", "keep", "keep"]
    assert alarms(model, table) == []
    assert alarms(model, scaled(table, 2.2, 19))[0] == 19


def test_a_tool_that_begins_with_an_unknown_operation_is_not_heard_until_a_known_one(model, tool):
    table = renamed(with_operations(tool, np.repeat([ROUGH, SEMI], [5, CUTS - 5])), {"rough": "slot"})

    rows = model.predict(table)

    assert list(rows["verdict"][:8]) == ["inspect"] * 5 + ["keep"] * 3
    assert "operation slot, which the model does not know" in rows["reason"][4]


def test_a_model_that_was_told_of_no_operation_doubts_a_tool_once_it_shows_two(one_operation, tool):
    table = with_operations(tool, np.repeat([SEMI, FINISH, SEMI], [8, 4, CUTS - 12]))

    assert list(one_operation.predict(table)["verdict"][:16]) == ["keep"] * 8 + ["inspect"] * 8
    assert alarms(one_operation, table) == []
    pd.testing.assert_frame_equal(one_operation.predict(named(tool, "semi")), one_operation.predict(tool))


def test_a_cut_that_names_none_is_of_the_last_operation_or_else_not_heard(model, tool):
    table = with_operations(tool, np.repeat([SEMI, ROUGH], [10, CUTS - 10]))
    table = named(table, table.labels["operation"].mask(np.isin(np.arange(CUTS), [0, 5, 10])))

    rows = model.predict(table)

    assert list(np.flatnonzero(rows["verdict"][:20] != "keep")) == [0, 10]
    assert "Cut 11 names no operation" in rows["reason"][10]
    assert alarms(model, table) == []
    assert "keep" not in set(model.predict(tool)["verdict"])


def test_operations_that_are_written_only_where_they_change(plain):
    table = mixed(plain, batch=0.2)
    names = table.labels["operation"]
    sparse = named(table, names.where(names != names.groupby("cutter").shift()))

    pd.testing.assert_frame_equal(
        Operations.fit(sparse).levelled(sparse).summaries, Operations.fit(table).levelled(table).summaries
    )


def test_operations_that_no_training_tool_mixes_are_compared_on_new_tools(plain, tool):
    model = tw.WearModel.fit(with_operations(plain, np.repeat([0, 0, 1, 2, 1], CUTS)).of(TRAINING))
    table = with_operations(tool, IRREGULAR)

    assert model.envelope.levelled(table).summaries.to_numpy() == pytest.approx(tool.summaries.to_numpy(), rel=0.1)
    assert alarms(model, table) == []


def test_a_training_cutter_without_operations_costs_only_its_own_signals(plain):
    table = mixed(plain)
    table = named(table, table.labels["operation"].drop("t04"))

    rows = tw.evaluate_tracker(table.of(TRAINING)).predictions.query("cutter < 't04'")

    errors = rows[["wear_um", "no_sensor_um"]].sub(rows["measured_um"], axis=0).abs().mean()
    assert errors["wear_um"] < 0.6 * errors["no_sensor_um"]


@given(st.lists(st.sampled_from(["rough", "semi", "slot", "bore", None]), min_size=CUTS, max_size=CUTS), st.data())
def test_no_cut_is_levelled_by_a_later_one(model, tool, names, data):
    table, cut = named(with_operations(tool, IRREGULAR), names), data.draw(st.integers(1, CUTS))
    operations = data.draw(st.sampled_from([model.envelope.operations, Operations()]))

    early, whole = operations.levelled(until(table, cut)), until(operations.levelled(table), cut)

    pd.testing.assert_frame_equal(early.summaries, whole.summaries)
    pd.testing.assert_frame_equal(early.labels, whole.labels)


def test_a_silent_sensor_stays_silent_whatever_the_offset(plain, tool):
    table = mixed(plain)
    shift = table.labels["operation"].map({"rough": 0, "semi": 3, "finish": 8})
    table = replace(table, summaries=table.summaries.add(shift, axis=0))
    silent = replace(table, summaries=0 * table.summaries)

    assert (Operations.fit(table).levelled(silent).summaries == 0).all(axis=None)


def test_numbers_are_names_however_they_are_written(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "summary.csv").write_text("cut,force_std\n1,1\n2,2\n3,3\n4,4\n5,5\n")
    (tmp_path / "toolwear.toml").write_text('wear_unit = "um"\nstage_limits = [100, 250]\nwear_limit = 250\n')
    (tmp_path / "conditions.csv").write_text("cutter,cut,Operation\na,1,10\na,2,010\na,3,20.0\na,4,\na,5,3B\n")

    read = tw.load_table(tw.open_folder(tmp_path)).labels

    assert list(operation_names(read)) == ["10", "10", "20", "", "3b"]
    assert list(operation_names(pd.DataFrame({"operation": [10, 20, np.nan]}))) == ["10", "20", ""]


def test_a_saved_model_answers_a_request_as_it_does_a_table(plain, tool, tmp_path):
    tw.WearModel.fit(renamed(mixed(plain), {"rough": "10", "semi": "20", "finish": "30"}).of(TRAINING)).save(tmp_path)
    model, table = tw.WearModel.load(tmp_path), until(with_operations(tool, IRREGULAR), 20)
    table = named(table, np.where(np.arange(20) % 5 == 1, np.nan, 10 * (IRREGULAR[:20] + 1)))
    *earlier, new = (
        {"cut": key[1], "summary": table.summaries.loc[key].to_dict()}
        | ({} if np.isnan(number) else {"conditions": {"operation": int(number)}})
        for key, number in table.labels["operation"].items()
    )

    row = answer(model, Request(**new, earlier=earlier))

    assert (row["verdict"], row["wear_um"]) == ("keep", pytest.approx(model.predict(table)["wear_um"].iloc[-1]))


@pytest.mark.system
def test_real_cutters_keep_their_error_under_a_mix(real_data):
    table = tw.load_table(tw.open_folder(real_data / "phm2010-summary"))

    alone, found = held_out_figures(table), held_out_figures(mixed(table, **MIXES["offsets as well"]))

    assert found["error, µm"] <= 1.2 * alone["error, µm"]
    assert (found["alarms, %"], found["× 3, %"]) == (0, 100)
