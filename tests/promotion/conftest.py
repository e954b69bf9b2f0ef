import pandas as pd
import pytest

from toolwear_ml.rig import Rig


@pytest.fixture(scope="session")
def rig():
    return Rig(channels=("x", "y"), sample_rate_hz=1000, stage_limits_um=(100, 200), wear_limit_um=200)


@pytest.fixture(scope="session")
def make_labels():
    def make(**wear_um):
        series = {name: pd.Series(wear, range(1, len(wear) + 1), float) for name, wear in wear_um.items()}
        return pd.concat(series, names=["cutter", "cut"]).to_frame("wear_um")

    return make
