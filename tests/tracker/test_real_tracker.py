from functools import cache

import numpy as np
import pytest

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.evaluation.wear import evaluate_tracker


@cache
def evaluated(folder, every):
    return evaluate_tracker(loaded(folder), every)


@cache
def loaded(folder):
    return load_table(open_folder(folder))


@pytest.mark.parametrize(
    ("name", "every", "most_um"),
    [
        ("phm2010-summary", None, 11),
        ("phm2010-summary", 50, 6),
        ("nuaa", None, 30),
        ("nasa", None, 75),
        ("nasa", 4, 50),
    ],
)
def test_error_and_coverage_on_cutters_that_it_has_not_seen(real_data, name, every, most_um):
    metrics = evaluated(real_data / name, every).metrics
    assert metrics["mae_um"] <= most_um
    assert metrics["mae_um"] <= 1.05 * metrics["no_sensor_mae_um"]
    assert 0.85 <= metrics["coverage"] <= 0.95


def test_the_drift_of_c1_does_not_read_as_wear(real_data):
    folder = real_data / "phm2010-summary"
    rms = loaded(folder).summaries.loc["c1", "Fx_rms"]
    assert rms.loc[226:256].max() > 3 * rms.loc[225]
    wear = evaluated(folder, None).predictions.query("cutter == 'c1'").set_index("cut")["wear_um"]
    bridge = np.interp(np.arange(226, 257), [220, 270], wear[[220, 270]])
    assert (wear.loc[226:256] - bridge).max() < 10
