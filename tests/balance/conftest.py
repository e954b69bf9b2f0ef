import numpy as np
import pandas as pd
import pytest

from toolwear_ml.rig import Rig
from toolwear_ml.samples import Samples


@pytest.fixture
def rig():
    return Rig(channels=("a", "b", "c"), sample_rate_hz=1000, stage_limits_um=(66, 165), wear_limit_um=165)


@pytest.fixture
def milled():
    """Makes noisy tones that grow with the stage, in channels of very different units."""

    def make(counts, channels=3, length=64, seed=0):
        random = np.random.default_rng(seed)
        stages = np.repeat(np.arange(len(counts)), counts)
        size = (len(stages), channels, 1)
        tone = np.sin(0.7 * np.arange(length) + random.uniform(0, 2 * np.pi, size))
        swing = (1 + stages[:, None, None]) * random.uniform(0.8, 1.2, size)
        values = 5 + swing * (tone + 0.5 * random.standard_normal(tone.shape))
        values *= 100.0 ** (np.arange(channels)[:, None] % 3 - 1)
        number = np.arange(len(stages))
        rows = pd.DataFrame({"cutter": np.where(number % 2, "odd", "even"), "cut": number, "stage": stages})
        return Samples(values.astype(np.float32), rows)

    return make
