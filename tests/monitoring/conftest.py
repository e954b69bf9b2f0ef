import numpy as np
import pandas as pd
import pytest

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.tools import cut_index

# A new tool's mean and std, and how many times each has grown by the end of its life.
CHANNELS = {"force": (20, 10, 3, 3), "shake": (0, 0.1, 1, 2), "load": (5, 0.05, 1.6, 1)}


@pytest.fixture(scope="session")
def rig():
    return Rig(channels=tuple(CHANNELS), sample_rate_hz=1000, stage_limits_um=(100, 200), wear_limit_um=200)


@pytest.fixture(scope="session")
def make_table(rig):
    def make(cutters="a", cuts=80, seed=0, **conditions):
        random = np.random.default_rng(seed)
        index = cut_index([(cutter, cut) for cutter in cutters for cut in range(1, cuts + 1)])
        life, columns = np.tile(np.linspace(0, 1, cuts), len(cutters)), {}
        for name, (mean, std, mean_growth, std_growth) in CHANNELS.items():
            columns[f"{name}_mean"] = mean * mean_growth**life + random.normal(0, 0.01 * std, len(life))
            columns[f"{name}_std"] = std * std_growth**life * random.normal(1, 0.01, len(life))
        labels = pd.DataFrame({"wear_um": 50 + 150 * life, **conditions}, index)
        return CutTable(rig, labels, pd.DataFrame(columns, index))

    return make


@pytest.fixture(scope="session")
def real_tables(real_data):
    return {name: load_table(open_folder(real_data / name)) for name in ("phm2010-summary", "nuaa", "nasa")}
