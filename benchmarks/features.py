"""One full-size SIMULATED PHM cutter to features, and one of its cuts to a verdict. Needs 15 GB of free disk.

`python -m benchmarks.features [CUTS [ROUNDS]]` takes the median of 3 rounds on 315 cuts.
"""

import json
import os
import shutil
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from benchmarks import plain_features
from benchmarks.commands import gigabytes, measured, toolwear
from toolwear_assets.deployment import open_home
from toolwear_assets.results.cuts import CLEANED, FEATURES, IMAGES, CutStore
from toolwear_assets.results.sources import Source, cut_keys, sources_of
from toolwear_ml import views
from toolwear_ml.data.folder import DataFolder, open_folder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.table import load_cut, load_table, with_summaries
from toolwear_ml.serving.model import WearModel
from toolwear_ml.settings import Settings
from toolwear_ml.simulation import simulate

SAMPLES, RATE_HZ = 220_000, 50_000


def require_equal(cuts: CutStore, source: Source, out: Path) -> None:
    stem, close = out / Path(source.path).stem, np.testing.assert_allclose
    windows, plain = torch.from_numpy(cuts.items(FEATURES, source)), np.load(f"{stem}-views.npz")
    close(cuts.cleaned(source).values.T, pd.read_parquet(f"{stem}.parquet"))
    close(views.window_statistics(windows), plain["time"], atol=1e-2)
    close(views.fft(windows), plain["fft"], atol=1e-2)
    close(views.cwt(windows, plain_features.SCALES), plain["cwt"], atol=2e-2)
    images = views.gasf_of_vectors(torch.from_numpy(cuts.items(IMAGES, source)))
    close((images + 1) * 127.5, np.load(f"{stem}-images.npy"), atol=0.6)
    ours = cuts.summaries([source])[source.key]
    for (channel, name), value in pd.read_parquet(f"{stem}-summary.parquet").stack().items():
        close(ours[f"{channel}_{'kurtosis' if name == 'kurt' else name}"], value, rtol=5e-3, atol=5e-3)


def seconds_to_a_verdict(folder: DataFolder, cuts: CutStore, sources: list[Source]) -> float:
    """Warm, with the earlier cuts' summaries at hand, as a served model has them."""
    summaries, table = cuts.summaries(sources), read_tables(folder.without_wear())
    with TemporaryDirectory() as others:
        simulate(others, cutters=3, cuts=len(sources), samples=3000, seed=1)
        model = WearModel.fit(load_table(open_folder(others)))
    timings = []
    for source in sources[-11:]:
        start = time.perf_counter()
        known = {key: summary for key, summary in summaries.items() if key < source.key}
        known[source.key] = model.summarise(load_cut(source.path, folder.rig.channels))
        model.predict(with_summaries(replace(table, labels=table.labels[: len(known)]), known))
        timings.append(time.perf_counter() - start)
    return statistics.median(timings)


def start_afresh(output: Path, data: Path) -> None:
    """Each side starts with an empty folder, nothing left to write, and the cuts in the page cache."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    os.sync()
    for file in data.rglob("*.csv"):
        file.read_bytes()


def main(count: int = 315, rounds: int = 3) -> None:
    with TemporaryDirectory() as scratch:
        data, home, out, plan = (Path(scratch) / name for name in ("data", "home", "plain", "plan.json"))
        simulate(data, cutters=1, cuts=count, samples=SAMPLES)
        run = ("run", data, "--preset", "paper", "--until", "features", "--home", home)
        toolwear(*run)

        folder = open_folder(data)
        cuts = CutStore(open_home(home).store, folder.rig, Settings.resolve({"preset": "paper"}))
        sources = sources_of(cuts.store, folder, cut_keys(folder))
        stretches = [(source.path, cuts.entry(CLEANED, source).facts) for source in sources]
        plan.write_text(json.dumps([(path, facts["start"], facts["samples"]) for path, facts in stretches]))
        costs, plain_seconds = [], []
        for _ in range(rounds):
            start_afresh(home, data)
            costs.append(toolwear(*run))
            start_afresh(out, data)
            measured("-m", "benchmarks.plain_features", plan, out)
            plain_seconds.append(float(plan.with_suffix(".seconds").read_text()))
        ours, plain = sorted(costs, key=lambda cost: cost.seconds)[rounds // 2], statistics.median(plain_seconds)
        for source in sources[:: max(count // 4, 1)]:
            require_equal(cuts, source, out)
        os.sync()
        verdict = seconds_to_a_verdict(folder, cuts, sources)

        print(f"SIMULATED: {count} cuts of {SAMPLES:,} × 7, on {os.cpu_count()} cores; outputs checked equal")
        print(f"Rounds: toolwear {[round(cost.seconds, 1) for cost in costs]}, baseline {np.round(plain_seconds, 1)}")
        print("| work | toolwear | baseline | ratio |\n|---|---|---|---|")
        print(f"| to features, seconds | {ours.seconds:.1f} | {plain:.1f} | {plain / ours.seconds:.1f}× |")
        print(
            f"| its disk, GB | {gigabytes(home):.2f} | {gigabytes(out):.2f} | {gigabytes(out) / gigabytes(home):.1f}× |"
        )
        print(f"| its peak memory, GB | {ours.peak_gb:.2f} | | |")
        print(
            f"| file to verdict, seconds | {verdict:.3f} | {SAMPLES / RATE_HZ} | {SAMPLES / RATE_HZ / verdict:.0f}× |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
