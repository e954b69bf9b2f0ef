from dataclasses import replace

import numpy as np
import pytest

from toolwear_ml.balance.quality import judge
from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.data.table import map_cuts
from toolwear_ml.samples import Samples
from toolwear_ml.signals.windows import Windowing

NAMES = ("initial", "uniform", "failure")


def noisy(values, share):
    noise = np.random.default_rng(0).standard_normal(values.shape, np.float32)
    return values + share * values.std(axis=2, keepdims=True) * noise


COLLAPSES = {
    "one window": lambda fresh: np.resize(fresh[:1], fresh.shape),
    "five windows with noise": lambda fresh: noisy(np.resize(fresh[:5], fresh.shape), 0.02),
}
COPIES = {
    "exact": lambda real, fresh: real,
    "noisy": lambda real, fresh: noisy(real, 0.1),
    "rescaled and shifted": lambda real, fresh: 1.2 * np.roll(real, 9, axis=2) + 1,
    "one in four": lambda real, fresh: np.where(np.arange(len(real))[:, None, None] % 4, fresh, real),
}


@pytest.fixture(scope="module")
def recorded(real_data):
    def windows(name):
        folder = open_folder(real_data / name)
        cuts = dict(map_cuts(folder, lambda key, cut: Windowing(250, 4)(cut)))
        samples = Samples.of_cuts(cuts, read_labels(folder)["wear_um"], folder.rig)
        return samples[samples.stages == 0]

    return {name: windows(name) for name in ("nuaa", "nasa")}


@pytest.fixture(params=["tones", "nuaa", "nasa"])
def halves(request, milled):
    """Training windows, and as many fresh ones from the same cuts."""
    samples = milled((120,)) if request.param == "tones" else request.getfixturevalue("recorded")[request.param]
    even = np.arange(0, len(samples) - 1, 2)
    return samples[even], samples[even + 1]


def test_fresh_windows_pass(halves):
    [quality] = judge(*halves, NAMES)
    assert not quality.collapsed
    assert not quality.copying
    assert quality.diversity == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("collapse", COLLAPSES)
def test_collapse_is_caught(halves, collapse):
    real, fresh = halves
    [quality] = judge(real, replace(fresh, values=COLLAPSES[collapse](fresh.values)), NAMES)
    assert quality.collapsed
    assert not quality.copying


@pytest.mark.parametrize("copy", COPIES)
def test_copying_is_caught(halves, copy):
    real, fresh = halves
    [quality] = judge(real, replace(fresh, values=COPIES[copy](real.values, fresh.values)), NAMES)
    assert quality.copying
    assert not quality.collapsed


def test_each_stage_is_judged_apart(milled):
    real = milled((30, 60, 30))
    synthetic = milled((30, 0, 0), seed=1) + real[real.stages == 2]
    assert [(q.stage, q.copying) for q in judge(real, synthetic, NAMES)] == [("initial", False), ("failure", True)]
