from functools import cache

import numpy as np
import pytest

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.evaluation.wear import evaluate_tracker

pytestmark = pytest.mark.system


@cache
def evaluated(folder, every):
    return evaluate_tracker(loaded(folder), every)


@cache
def loaded(folder):
    return load_table(open_folder(folder))


@pytest.mark.parametrize(
    ("name", "most_um"),
    [("phm2010-summary", 10.5), ("nuaa", 30), ("nasa", 60), ("ksf", 28), ("matwi", 60), ("vicomtech-sparse", 50)],
)
def test_error_and_coverage_on_cutters_that_it_has_not_seen(real_data, name, most_um):
    metrics = evaluated(real_data / name, None).metrics
    assert metrics["mae_um"] <= most_um
    assert metrics["mae_um"] <= 1.1 * metrics["no_sensor_mae_um"]
    assert 0.85 <= metrics["coverage"] <= 0.95


@pytest.mark.parametrize(("name", "every", "most_um"), [("phm2010-summary", 50, 5.9), ("nasa", 4, 45)])
def test_error_between_inspections(real_data, name, every, most_um):
    assert evaluated(real_data / name, every).metrics["mae_um"] <= most_um


def test_the_drift_of_c1_does_not_read_as_wear(real_data):
    folder = real_data / "phm2010-summary"
    rms = loaded(folder).summaries.loc["c1", "Fx_rms"]
    assert rms.loc[226:256].max() > 3 * rms.loc[225]
    wear = evaluated(folder, None).predictions.query("cutter == 'c1'").set_index("cut")["wear_um"]
    bridge = np.interp(np.arange(226, 257), [220, 270], wear[[220, 270]])
    assert (wear.loc[226:256] - bridge).max() < 10
