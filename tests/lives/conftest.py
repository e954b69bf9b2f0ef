import numpy as np
import pandas as pd
import pytest

from toolwear_ml.lives import LifeTracker
from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.tools import Change, Tools

RIG = Rig(channels=("force", "current"), sample_rate_hz=None, stage_limits_um=(100, 200), wear_limit_um=200)


def _make_lives(lives=(30, 42, 36, 55, 48, 25), stopped=None, measured=(), signals=True, seed=0, **conditions):
    """Tool tN wears out after `lives[N]` cuts, unless `stopped[N]` gives an earlier cut and a reason, or None."""
    rng, labels, summaries, changes = np.random.default_rng(seed), {}, {}, []
    for number, life in enumerate(lives):
        name, (last, reason) = f"t{number}", (stopped or {}).get(number, (life, "worn"))
        index = pd.RangeIndex(1, last + 1, name="cut")
        share = index.to_numpy() / life
        own = {key: values[number] for key, values in conditions.items()}
        labels[name] = pd.DataFrame({"wear_um": 20 + 180 * share if number in measured else np.nan, **own}, index)
        sizes = {f"{channel}_std": np.exp(signals * share + rng.normal(0, 0.04, last)) for channel in RIG.channels}
        summaries[name] = pd.DataFrame(sizes, index)
        changes += [Change(name, last, reason)] if reason is not None else []
    frames = (pd.concat(each, names=["cutter"]).sort_index() for each in (labels, summaries))
    return CutTable(RIG, *frames, Tools(tuple(changes)))


@pytest.fixture(scope="session")
def make_lives():
    return _make_lives


@pytest.fixture(scope="session")
def life_tracker():
    return LifeTracker.fit(_make_lives())


@pytest.fixture(scope="session")
def new_tool():
    return _make_lives([33], {0: (33, None)}, seed=1)
