"""`saved/` holds what toolwear 0.2.0 made of `make_table`'s cutters but t00, and the wear that it gave for t00."""

import json
from pathlib import Path

import numpy as np
import pytest

from toolwear_ml import Tracker, WearModel

SAVED = Path(__file__).parent / "saved"
WEAR_UM = json.loads((SAVED / "wear_um.json").read_text())


def uninspected(table):
    return table.of(["t00"]).with_wear_where(False)


def test_a_saved_model_gives_the_same_wear_and_survives_being_saved_again(table, tmp_path):
    WearModel.load(SAVED).save(tmp_path)
    for folder in (SAVED, tmp_path):
        model = WearModel.load(folder)
        assert list(model.predict(uninspected(table))["wear_um"]) == pytest.approx(WEAR_UM["model"])
        assert model.tracker.oldest_cut is None


def test_a_tracker_that_read_the_classifier_gives_the_same_wear(make_table):
    table, tracker = make_table(signals="noise"), Tracker.from_json((SAVED / "classifier.json").read_text())
    stage = sum(1 / (1 + np.exp((limit - table.labels["wear_um"]) / 20)) for limit in (70, 160))
    rows = tracker.predict(uninspected(table), classifier_stage=stage)
    assert (tracker.uses_classifier, tracker.oldest_cut) == (True, 40)
    assert list(rows["wear_um"]) == pytest.approx(WEAR_UM["classifier"])


def test_a_tracker_that_counted_from_a_cutters_first_cuts_gives_the_same_wear(make_table, with_gains):
    tracker = Tracker.from_json((SAVED / "gains.json").read_text())
    rows = tracker.predict(uninspected(with_gains(make_table(cutters=24), seed=1)))
    assert list(rows["wear_um"]) == pytest.approx(WEAR_UM["gains"])


def test_a_saved_tracker_with_a_part_missing_is_refused():
    fields = json.loads((SAVED / "gains.json").read_text())
    del fields["fresh"]
    with pytest.raises(ValueError, match="no whole tracker"):
        Tracker.from_json(json.dumps(fields))
