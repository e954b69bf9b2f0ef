import numpy as np
import pandas as pd
import pytest

from toolwear_ml.errors import InputError
from toolwear_ml.promotion.decision import Record, decide, label_versions


@pytest.fixture
def record(rig):
    def make(errors, versions=None, cuts=(1, 2, 3), **rig_changes):
        rows = [(name, cut, 100 + error, 100.0) for name, error in errors.items() for cut in cuts]
        predictions = pd.DataFrame(rows, columns=["cutter", "cut", "wear_um", "measured_um"])
        labels = dict.fromkeys(errors, "first") | (versions or {})
        return Record(rig.model_copy(update=rig_changes), predictions, labels)

    return make


@pytest.mark.parametrize(("error", "promote"), [(5, True), (-10, True), (10.5, True), (10.51, False)])
def test_the_margin_bounds_how_much_worse_a_candidate_may_be(record, error, promote):
    decision = decide(record({"a": error}), record({"a": 10}), 0.05)
    assert decision.promote is promote
    assert (decision.candidate_mae_um, decision.champion_mae_um) == pytest.approx((abs(error), 10))
    assert f"{abs(error):.2f} µm against the champion's 10.00 µm" in decision.reason


def test_only_shared_cutters_with_unchanged_labels_count(record):
    champion = record({"a": 10, "relabelled": 1, "removed": 1})
    decision = decide(record({"a": 9, "relabelled": 90, "new": 90}, {"relabelled": "second"}), champion, 0)
    assert (decision.promote, decision.cutters, decision.candidate_mae_um) == (True, ["a"], 9)


def test_only_measured_cuts_that_both_scored_count(record):
    candidate, champion = record({"a": 0}, cuts=(2, 3, 4)), record({"a": 10})
    candidate.predictions["wear_um"] += [20, 0, 0]
    candidate.predictions.loc[1, "measured_um"] = np.nan
    decision = decide(candidate, champion, 0.05)
    assert (decision.promote, decision.candidate_mae_um) == (False, 20)


def test_with_nothing_to_compare_the_candidate_is_promoted(record):
    for champion, cause in [
        (None, "no champion"),
        (record({"a": 1}, channels=("x", "z")), "another rig"),
        (record({"a": 1}, sample_rate_hz=500), "another rig"),
        (record({"b": 1}), "no cutter"),
        (record({}), "no cutter"),
        (record({"a": 1}, {"a": "second"}), "no cutter"),
    ]:
        decision = decide(record({"a": 50}), champion, 0)
        assert (decision.promote, decision.cutters, decision.champion_mae_um) == (True, [], None)
        assert cause in decision.reason


@pytest.mark.parametrize("change", [{"channels": ("y", "x")}, {"sample_rate_hz": None}, {"wear_limit_um": 9}])
def test_the_same_sensors_are_the_same_rig(record, change):
    assert not decide(record({"a": 50}, **change), record({"a": 1}), 0).promote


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
