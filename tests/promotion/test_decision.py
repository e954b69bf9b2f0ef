from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.errors import InputError
from toolwear_ml.promotion.decision import Record, decide, label_versions


@pytest.fixture(scope="module")
def record(rig):
    """Each cutter wears along a line of its own over 20 cuts, and is estimated with the error given."""

    def make(errors, no_sensor=100, **rig_changes):
        rows = [
            (name, cut, wear + error, wear, wear + no_sensor)
            for name, error in errors.items()
            for cut in range(1, 21)
            for wear in [10 * cut + sum(name.encode()) / 100]
        ]
        predictions = pd.DataFrame(rows, columns=["cutter", "cut", "wear_um", "measured_um", "no_sensor_um"])
        return Record(rig.model_copy(update=rig_changes), predictions)

    return make


def with_rows(record, query):
    return replace(record, predictions=record.predictions.query(query))


def with_columns(record, **columns):
    return replace(record, predictions=record.predictions.assign(**columns))


def refusal(*arguments, **options):
    decision = decide(*arguments, **options)
    assert not decision.promote, decision.reason
    return decision.reason


@pytest.mark.parametrize(("error", "promote"), [(5, True), (-10, True), (10.5, True), (10.51, False)])
def test_the_margin_bounds_how_much_worse_a_candidate_may_be(record, error, promote):
    decision = decide(record({"a": error}), record({"a": 10}), 0.05)
    assert decision.promote is promote
    assert (decision.candidate_mae_um, decision.champion_mae_um) == pytest.approx((abs(error), 10))
    assert f"{abs(error):.2f} µm against the champion's 10.00 µm" in decision.reason


def test_both_models_are_scored_against_todays_labels(record):
    corrected = with_columns(record({"a": 0}), measured_um=lambda rows: rows["measured_um"] + 3)
    decision = decide(corrected, record({"a": -1}), 0)
    assert (decision.candidate_mae_um, decision.champion_mae_um) == pytest.approx((3, 4))


def test_rounded_labels_do_not_let_a_worse_model_past(record):
    rounded = with_columns(record({"a": 30, "b": 30}), measured_um=lambda rows: rows["measured_um"].round())
    assert "above the" in refusal(rounded, record({"a": 9, "b": 9}), 0.05)


def test_half_a_mount_is_refused_however_well_the_rest_is_fitted(record):
    champion = record(dict.fromkeys("abcdefghijklmnop", 10))
    reason = refusal(record(dict.fromkeys("abc", 1)), champion, 10)
    assert "lost 260 of the champion's 320 measurements" in reason
    assert "d, e, f, g, h and 8 more" in reason


@pytest.mark.parametrize("kept", ["cut <= 6", "cut <= 17", "cut % 2 == 0"], ids=["a third", "all but worn", "half"])
def test_wear_tables_that_were_cut_short_are_refused(record, kept):
    assert "it has lost" in refusal(with_rows(record({"a": 1, "b": 1}), kept), record({"a": 10, "b": 10}), 0.05)


def test_a_short_lived_cutter_counts_as_a_cutter(record):
    champion = with_rows(record({"a": 10, "b": 10}), "cutter == 'a' or cut == 1")
    assert "from b" in refusal(record({"a": 1}), champion, 0.05)


def test_what_cannot_be_compared_is_refused(record):
    champion = record({"a": 10})
    halved = with_columns(champion, **{name: champion.predictions[name] / 2 for name in ("wear_um", "measured_um")})

    assert "no measured cut in common" in refusal(record({"b": 1}), champion, 0.05)
    assert "no measured cut in common" in refusal(record({"a": 1}), record({}), 0.05)
    assert "other cutters under the same names" in refusal(halved, champion, 0.05)


@pytest.mark.parametrize("change", [{"channels": ("x", "z")}, {"sample_rate_hz": 500}])
def test_another_rig_is_refused(record, change):
    assert "another rig" in refusal(record({"a": 1}, **change), record({"a": 50}), 0.05)


def test_honest_changes_are_promoted(record):
    errors = dict.fromkeys("abcdef", 10)
    champion = record(errors)
    rows = champion.predictions
    honest = {
        "a cutter added": record(errors | {"new": 40}),
        "one of six cutters retired": record(dict.fromkeys("abcde", 10)),
        "a measurement deleted": with_rows(champion, "not (cutter == 'a' and cut == 20)"),
        "a measurement corrected": with_columns(champion, measured_um=rows["measured_um"].mask(rows.index == 3, 90)),
        "a table corrected": with_columns(champion, measured_um=rows["measured_um"] * (1 + (rows["cutter"] == "a"))),
        "tool changes": with_columns(champion, cutter=rows["cutter"].mask(rows["cut"] > 8, rows["cutter"] + " #2")),
        "folders renamed": with_columns(champion, cutter="T" + rows["cutter"]),
    }
    assert [name for name, candidate in honest.items() if not decide(candidate, champion, 0.05).promote] == []
    assert decide(champion, honest["a measurement deleted"], 0.05).promote


def test_a_model_that_is_clearly_worse_than_no_sensor_is_refused(record):
    assert "no sensor" in refusal(record({"a": 20}, no_sensor=10), record({"a": 30}), 0.05)
    assert decide(record({"a": 11}, no_sensor=10), record({"a": 30}), 0.05).promote


def test_a_first_model_ships_with_a_warning_and_gives_way_to_a_better_one(record):
    first = record({"a": 30}, no_sensor=10)
    decision = decide(first, None, 0.05)

    assert (decision.promote, "Be wary" in decision.reason) == (True, True)
    assert "wary" not in decide(record({"a": 5}, no_sensor=10), None, 0.05).reason
    assert decide(record({"a": 20}, no_sensor=10), first, 0.05).promote
    assert "no sensor" in refusal(record({"a": 31}, no_sensor=10), first, 0.05)


def champions(candidates, margin=0.05):
    shipped = [candidates[0]]
    for candidate in candidates[1:]:
        if decide(candidate, shipped[-1], margin, dict(enumerate(shipped[:-1], 1))).promote:
            shipped.append(candidate)
    return shipped


def test_slightly_worse_candidates_in_a_row_stop_at_the_margin(record):
    candidates = [record({"a": error}) for error in np.geomspace(8.9, 13.7, 27)]
    *earlier, last = champions(candidates)

    assert len(earlier) == 2
    assert "version 1's 8.90 µm" in refusal(candidates[3], last, 0.05, dict(enumerate(earlier, 1)))


@given(st.lists(st.floats(0.9, 1.1), max_size=5))
def test_no_champion_is_ever_past_the_margin_from_the_best_before_it(record, steps):
    shipped = champions([record({"a": error}) for error in 10 * np.cumprod([1, *steps])])
    errors = np.array([(each.measured["estimate"] - each.measured["truth"]).mean() for each in shipped])

    assert (errors <= 1.05 * np.minimum.accumulate(errors) + 1e-6).all()
    assert errors.min() == pytest.approx(10 * np.cumprod([1, *steps]).min())


def test_a_champion_that_has_already_drifted_gives_way_to_a_better_one(record):
    assert decide(record({"a": 12}), record({"a": 13}), 0.05, {"1": record({"a": 9})}).promote


def test_evidence_cannot_be_lost_one_cutter_at_a_time(record):
    shipped = champions([record(dict.fromkeys("abcdefghij"[:count], 10)) for count in range(10, 2, -1)])
    assert shipped[-1].measured["cutter"].nunique() == 8


def test_a_champion_that_was_lucky_on_its_few_cutters_is_asked_about_the_newer_ones(record):
    champion, candidate = record({"a": 5, "b": 5}), record(dict.fromkeys("abcd", 10))

    def erring_by(error):
        return lambda names: record(dict.fromkeys(names, error)).predictions.set_index(["cutter", "cut"])["wear_um"]

    decision = decide(candidate, champion, 0.05, {"1": champion}, ask_champion=erring_by(25))
    assert (decision.promote, decision.outgrown, decision.cutters) == (True, True, list("abcd"))
    assert decision.champion_mae_um == pytest.approx(15)
    assert "champion's 5.00 µm" in refusal(candidate, champion, 0.05, ask_champion=erring_by(14.9))
    assert refusal(record(dict.fromkeys("abc", 10)), champion, 0.05, ask_champion=erring_by(90))


def test_after_a_rollback_only_a_new_labelled_cutter_lets_a_candidate_past(record):
    champion, undone = record({"a": 10, "b": 10}), record({"a": 5, "b": 5, "c": 5})
    rows, held = undone.predictions, {"before_rollback": [champion, undone]}

    for candidate in (
        undone,
        with_columns(undone, measured_um=rows["measured_um"] + 0.1),
        with_columns(undone, cutter=rows["cutter"].replace("c", "renamed")),
        record({"a": 1, "b": 1}),
    ):
        assert "no new labelled cutter" in refusal(candidate, champion, 10, **held)
    assert decide(record(dict.fromkeys("abcd", 5)), champion, 0.05, **held).promote
    assert "above the" in refusal(record(dict.fromkeys("abcd", 50)), champion, 0.05, **held)


def test_a_rollback_among_simulated_models_does_not_hold_up_a_real_one(record):
    simulated = record({"a": 1}, simulated=True)
    assert decide(record({"a": 50}), simulated, 0, before_rollback=[simulated]).promote
    assert refusal(record({"a": 50}), simulated, 0, before_rollback=[simulated, record({"a": 50})])


@pytest.mark.parametrize("change", [{"channels": ("y", "x")}, {"sample_rate_hz": None}, {"wear_limit_um": 9}])
def test_the_same_sensors_are_the_same_rig(record, change):
    assert decide(record({"a": 1}, **change), record({"a": 50}), 0).promote


def test_real_cutters_outrank_simulated_ones(record):
    assert not decide(record({"a": 1}, simulated=True, channels=("z",)), record({"a": 50}), 0).promote
    assert decide(record({"a": 50}), record({"a": 1}, simulated=True), 0).promote
    assert not decide(record({"a": 50}, simulated=True), record({"a": 1}, simulated=True), 0).promote


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_non_finite_predictions_are_never_promoted(record, broken):
    for champion in (None, record({"a": 50}), record({"a": 50}, simulated=True)):
        assert not decide(record({"a": 1, "new": broken}), champion, 0).promote


def test_a_negative_margin_is_refused(record):
    with pytest.raises(InputError, match="margin"):
        decide(record({"a": 1}), None, -0.1)


def test_a_label_version_follows_measured_wear_alone(make_labels):
    versions = label_versions(make_labels(a=[10, 20], b=[10, 21], c=[np.nan, 10, 20], unmeasured=[np.nan]))
    assert list(versions) == ["a", "b", "c"]
    assert len(set(versions.values())) == 3
    longer = make_labels(a=[10, 20 + 1e-9, np.nan]).assign(depth_mm=2.0)
    assert label_versions(longer.iloc[::-1]) == {"a": versions["a"]}
