"""The tracker on damaged copies of a data folder: `python benchmarks/tracker_stress.py DATA [TRIALS [SEED]]`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.records import CutTable


def invented_signals(table: CutTable, rng: Generator, kind: str) -> CutTable:
    """Amplitudes that know nothing of wear."""
    index = table.summaries.index
    cutter, _ = index.get_level_values("cutter").factorize()
    life = table.summaries.groupby("cutter").size().median()
    columns = {}
    for channel in table.rig.channels:
        steps, gains = pd.Series(rng.normal(size=len(index)), index), rng.normal(size=cutter.max() + 1)
        aged = 0.03 * steps + 0.15 * gains[cutter] + 0.5 * index.get_level_values("cut").to_numpy() / life
        walk = 0.5 * steps.groupby("cutter").cumsum() / np.sqrt(life)
        logs = {"noise": 0.2 * steps, "walk": walk, "age": aged, "age and walk": aged + 0.3 * walk}[kind]
        for statistic in ("std", "range", "rms"):
            columns[f"{channel}_{statistic}"] = np.exp(logs + rng.normal(0, 0.02, len(index)))
    return replace(table, summaries=pd.DataFrame(columns))


def gains_on_real_signals(table: CutTable, rng: Generator) -> CutTable:
    cutter, _ = table.summaries.index.get_level_values("cutter").factorize()
    summaries = table.summaries.copy()
    for channel in table.rig.channels:
        columns = [name for name in summaries if name.startswith(f"{channel}_")]
        summaries[columns] = summaries[columns].mul(rng.lognormal(0, 0.15, cutter.max() + 1)[cutter], axis=0)
    return replace(table, summaries=summaries)


def half_the_channels(table: CutTable, rng: Generator) -> CutTable:
    kept = rng.choice(table.rig.channels, -(-len(table.rig.channels) // 2), replace=False).tolist()
    columns = [name for name in table.summaries if name.startswith(tuple(f"{channel}_" for channel in kept))]
    return replace(
        table, rig=table.rig.model_copy(update={"channels": tuple(kept)}), summaries=table.summaries[columns]
    )


def five_labels_a_cutter(table: CutTable, rng: Generator) -> CutTable:
    kept = table.labels["wear_um"].dropna().sample(frac=1, random_state=rng).groupby("cutter").head(5)
    return replace(table, labels=table.labels.assign(wear_um=kept))


def two_thirds_of_the_cutters(table: CutTable, rng: Generator) -> CutTable:
    cutters = table.labelled_cutters
    return table.of(rng.choice(cutters, max(2, 2 * len(cutters) // 3), replace=False))


DAMAGE: dict[str, Callable[[CutTable, Generator], CutTable]] = {
    "signals are noise": partial(invented_signals, kind="noise"),
    "signals are random walks": partial(invented_signals, kind="walk"),
    "signals follow age, with a gain for each cutter": partial(invented_signals, kind="age"),
    "the same, and they wander": partial(invented_signals, kind="age and walk"),
    "real signals, with a gain for each cutter": gains_on_real_signals,
    "half the channels": half_the_channels,
    "five labels a cutter": five_labels_a_cutter,
    "two thirds of the cutters": two_thirds_of_the_cutters,
}


def main(folder: str, trials: str = "8", seed: str = "0") -> None:
    table = load_table(open_folder(Path(folder)))
    print("error over the no-sensor error: mean (worst), and coverage")
    for name, damage in DAMAGE.items():
        seeds = map(np.random.default_rng, range(int(seed), int(seed) + int(trials)))
        runs = pd.DataFrame([evaluate_tracker(damage(table, rng)).metrics for rng in seeds])
        ratios = runs["mae_um"] / runs["no_sensor_mae_um"]
        print(f"{name:50}{ratios.mean():.2f} ({ratios.max():.2f}), {runs['coverage'].mean():.0%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
