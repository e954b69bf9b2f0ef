"""The tracker on each data folder, on random subsets of its cutters, and on damaged copies of it."""

import argparse
import runpy
import time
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
    """Return amplitudes that know nothing of wear."""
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
    return table.of(rng.choice(cutters, max(2, round(2 * len(cutters) / 3)), replace=False))


DAMAGE: dict[str, Callable[[CutTable, Generator], CutTable]] = {
    "signals are noise": partial(invented_signals, kind="noise"),
    "signals are random walks": partial(invented_signals, kind="walk"),
    "signals follow age, with a gain for each cutter": partial(invented_signals, kind="age"),
    "the same, and they wander": partial(invented_signals, kind="age and walk"),
    "real signals, with a gain for each cutter": gains_on_real_signals,
    "half the channels": half_the_channels,
    "five labels a cutter": five_labels_a_cutter,
}


Rival = Callable[[CutTable], pd.Series]

SHOWN = {
    "wear": ["mae_um", "no_sensor_mae_um", "forest_mae_um", "ratio", "stage_macro_f1", "sensor_share", "seconds"],
    "interval": [
        *(f"{model}{name}" for model in ("", "no_sensor_") for name in ("coverage", "width_um", "interval_score_um")),
        "late_coverage",
    ],
    "cuts left": [f"{model}{name}" for model in ("", "no_sensor_") for name in ("cuts_left_mae", "alpha_lambda")],
    "replacing": [
        "cutters",
        "censored_cutters",
        *(f"{rule}_{name}" for rule in ("rule", "fixed") for name in ("life_used", "cutters_past_limit")),
    ],
}


def figures(table: CutTable, rival: Rival | None = None, inspect_every: int | None = None) -> dict[str, float]:
    """Return the evaluation's metrics, and the `ratio` of its error to the rival's, or else to the no-sensor one."""
    start = time.perf_counter()
    metrics = evaluate_tracker(table, inspect_every).metrics | {"seconds": time.perf_counter() - start}
    return metrics | {"ratio": metrics["mae_um"] / (rival(table).iloc[-1] if rival else metrics["no_sensor_mae_um"])}


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def show(title: str, frame: pd.DataFrame) -> None:
    print(f"\n{title}\n{frame.round(3).to_string()}", flush=True)


def whole_sets(tables: dict[str, CutTable], inspections: dict[str, int], rival: Rival | None) -> None:
    found = pd.DataFrame({name: figures(table, rival) for name, table in tables.items()}).T
    for title, columns in SHOWN.items():
        show(title, found.reindex(columns=columns))
    print(f"\ngeometric mean of the ratios: {geometric_mean(found['ratio']):.3f}")
    if inspections:
        found = pd.DataFrame({f"{name}:{n}": figures(tables[name], None, n) for name, n in inspections.items()}).T
        show("with inspections", found[["mae_um", "no_sensor_mae_um", "forest_mae_um", "coverage", "width_um"]])


def trials(
    tables: dict[str, CutTable], change: Callable[[CutTable, Generator], CutTable], seeds: range, rival: Rival | None
) -> pd.DataFrame:
    found = {}
    for name, table in tables.items():
        runs = pd.DataFrame([figures(change(table, np.random.default_rng(seed)), rival) for seed in seeds])
        ratios = runs["ratio"]
        found[name] = {"ratio": geometric_mean(ratios), "worst": ratios.max(), "coverage": runs["coverage"].mean()}
    return pd.DataFrame(found).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="DATA, or DATA:N to inspect one cut in N as well")
    parser.add_argument("--subsets", type=int, default=4, help="random two-thirds of the cutters")
    parser.add_argument("--damaged", type=int, default=2, help="trials of each kind of damage")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--rival", help="a script whose held_out_errors(table) ends with the error to compare with")
    options = parser.parse_args()
    folders = [(Path(path), every) for path, _, every in (each.partition(":") for each in options.folders)]
    tables = {path.name: load_table(open_folder(path)) for path, _ in folders}
    tables = {name: table.of(table.labelled_cutters) for name, table in tables.items()}
    rival = runpy.run_path(options.rival)["held_out_errors"] if options.rival else None

    whole_sets(tables, {path.name: int(every) for path, every in folders if every}, rival)
    if seeds := range(options.seed, options.seed + options.subsets):
        show("two thirds of the cutters", found := trials(tables, two_thirds_of_the_cutters, seeds, rival))
        print(f"\ngeometric mean of the ratios: {geometric_mean(found['ratio']):.3f}")
    if seeds := range(options.seed, options.seed + options.damaged):
        for name, damage in DAMAGE.items():
            show(f"{name}, against no sensor", trials(tables, damage, seeds, None))


if __name__ == "__main__":
    main()
