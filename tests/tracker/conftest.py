from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.tracker import Tracker

RIG = Rig(
    channels=("force", "vibration", "current"),
    sample_rate_hz=1000,
    stage_limits_um=(70, 160),
    wear_limit_um=160,
)


def _make_table(cutters=8, cuts=40, seed=0, signals="wear", conditions=False):
    """Wear is 40 + 150 × rate × age^0.9 at a rate for each cutter. Signals: `wear`, `noise` or `walk`."""
    rng, labels, summaries = np.random.default_rng(seed), {}, {}
    index = pd.RangeIndex(1, cuts + 1, name="cut")
    for number in range(cutters):
        hard = conditions and number % 2
        rate = np.exp(rng.normal(0, 0.2)) * (1.6 if hard else 1)
        wear = 40 + 150 * rate * (index.to_numpy() / cuts) ** 0.9 + rng.normal(0, 1.5, cuts)
        known = {
            "minutes": 2.0 * index,
            "material": "steel" if hard else "iron",
            "feed": 0.1 + number % 3 / 10,
        }
        labels[f"t{number:02}"] = pd.DataFrame({"wear_um": wear} | (known if conditions else {}), index)
        columns = {}
        for channel in RIG.channels:
            noise = rng.normal(0, 0.03, cuts)
            std = np.exp({"wear": wear / 150 + noise, "noise": 5 * noise, "walk": 3 * noise.cumsum()}[signals])
            mean = 0.5 * std
            statistics = {"std": std, "range": 6 * std, "mean": mean, "rms": np.hypot(std, mean)}
            columns |= {f"{channel}_{name}": values for name, values in statistics.items()}
        summaries[f"t{number:02}"] = pd.DataFrame(columns, index)
    return CutTable(RIG, pd.concat(labels, names=["cutter"]), pd.concat(summaries, names=["cutter"]))


def _measured_at(table, cuts):
    shown = table.labels.index.get_level_values("cut").isin(cuts)
    return replace(table, labels=table.labels.assign(wear_um=table.labels["wear_um"].where(shown)))


def _with_gains(table, seed, logs=None):
    """Return each channel times a gain for each cutter; with `logs`, these stand in for the signals."""
    rng, summaries = np.random.default_rng(seed), table.summaries.copy()
    cutter, _ = summaries.index.get_level_values("cutter").factorize()
    for channel in table.rig.channels:
        own = summaries.filter(like=channel)
        if logs is not None:
            own = (0 * own).add(np.exp(logs + rng.normal(0, 0.03, len(own))), axis=0)
        summaries[own.columns] = own.mul(rng.lognormal(0, 0.3, cutter.max() + 1)[cutter], axis=0)
    return replace(table, summaries=summaries)


@pytest.fixture(scope="session")
def with_gains():
    return _with_gains


@pytest.fixture(scope="session")
def make_table():
    return _make_table


@pytest.fixture(scope="session")
def measured_at():
    return _measured_at


@pytest.fixture(scope="session")
def table():
    return _make_table(conditions=True)


@pytest.fixture(scope="session")
def tracker(table):
    return Tracker.fit(table.of(table.labelled_cutters[1:]))


@pytest.fixture(scope="session")
def running(table):
    return table.of(["t00"])


@pytest.fixture(scope="session")
def unmeasured(running):
    return _measured_at(running, [])
