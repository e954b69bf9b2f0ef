"""The tracker's error and the verdict's alarms when real cutters are reshaped into tools that do several operations.

usage: python -m benchmarks.operations DATA...
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import toolwear_ml as tw
from benchmarks.alarms import SHAPES, scaled
from toolwear_ml.monitoring.inputs import channel_columns

NAMES = np.array(["rough", "semi", "finish"], dtype=object)
GAINS = np.array([1.9, 1.0, 0.45])
SEEDS = range(3)
MIXES = {
    "irregular": {},
    "levels differ by channel": {"by_channel": True},
    "offsets as well": {"by_channel": True, "offsets": True},
    "one is 3% of the cuts": {"shares": (0.6, 0.37, 0.03)},
    "batches of a fifth of a life": {"batch": 0.2},
    "one comes only late": {"late": True},
    "shares differ by cutter": {"shares": None},
    "a tenth name none": {"unnamed": 0.1},
}


def mixed(table, seed=0, shares=(0.4, 0.35, 0.25), batch=0, late=False, unnamed=0, **levels):
    """Return the table with a random operation for each cut, and the signals at that operation's level."""
    random, drawn = np.random.default_rng(seed), []
    for _, own in table.labels.groupby("cutter"):
        life = np.arange(len(own)) / len(own)
        chosen = random.choice(3, len(own), p=random.dirichlet([0.7] * 3) if shares is None else shares)
        if batch:
            chosen = np.cumsum(random.integers(1, 3, len(own) + 1))[(life / batch + random.random()).astype(int)] % 3
        drawn.append(np.where((life < 0.7) & (chosen == 0), 1, chosen) if late else chosen)
    table = with_operations(table, np.concatenate(drawn), seed, **levels)
    named = table.labels["operation"].mask(random.random(len(table.labels)) < unnamed)
    return replace(table, labels=table.labels.assign(operation=named))


def with_operations(table, numbers, seed=0, by_channel=False, offsets=False):
    """Return the table as if each cut had been of the operation with this number, 0 to 2."""
    random, summaries = np.random.default_rng(seed), table.summaries.copy()
    heard = np.asarray(numbers)[table.labels.index.get_indexer(summaries.index)]
    for channel, columns in channel_columns(table).items():
        gain = (random.permutation(GAINS) if by_channel else GAINS)[heard]
        for name in (name for name in columns if not any(word in name for word in SHAPES)):
            summaries[name] *= gain ** (2 if name.endswith("_var") else 1)
        if offsets and f"{channel}_mean" in columns:
            _shift(summaries, channel, random.uniform(-1, 1, 3)[heard] * table.summaries[f"{channel}_rms"].median())
    return replace(table, labels=table.labels.assign(operation=NAMES[numbers]), summaries=summaries)


def _shift(summaries, channel, offset):
    """Add an offset to the signal behind these statistics."""
    mean, rms, high, low, peak = (f"{channel}_{name}" for name in ("mean", "rms", "max", "min", "peak"))
    summaries[rms] = (summaries[rms] ** 2 + 2 * summaries[mean] * offset + offset**2).abs() ** 0.5
    for name in summaries.columns.intersection([mean, high, low]):
        summaries[name] += offset
    if peak in summaries:
        summaries[peak] = np.maximum(summaries[high], -summaries[low])


def held_out_figures(table):
    """Return the held-out error, the share of cuts under an alarm, and of tripled signals that raise one at once."""
    names, errors, alarmed, caught = table.labelled_cutters, [], [], []
    for name in names:
        model, own = tw.WearModel.fit(table.of(set(names) - {name})), table.of([name]).with_wear_where(False)
        estimates = model.tracker.predict(own).set_index(["cutter", "cut"])["wear_um"]
        errors += list((estimates - table.labels["wear_um"]).abs().dropna())
        alarmed += list(own.labels.index.get_level_values("cut").isin(alarms(model, own)))
        first = own.summaries.index[len(own.summaries) // 3][1]
        caught.append(first in alarms(model, scaled(own, 3, first)))
    return pd.Series(
        {"error, µm": np.mean(errors), "alarms, %": 100 * np.mean(alarmed), "× 3, %": 100 * np.mean(caught)}
    )


def alarms(model, table):
    return [fault.cut for fault in model.assess(table).faults if fault.kind == "alarm"]


if __name__ == "__main__":
    for path in sys.argv[1:]:
        table = tw.load_table(tw.open_folder(path))
        table = table.of(table.labelled_cutters)
        figures = {"one operation": held_out_figures(table)} | {
            name: sum(held_out_figures(mixed(table, seed, **mix)) for seed in SEEDS) / len(SEEDS)
            for name, mix in MIXES.items()
        }
        print(pd.DataFrame(figures).T.rename_axis(Path(path).name).to_markdown(floatfmt=".1f"), end="\n\n")
