"""How near each GAN's windows come to those of cutters that it has never seen. See docs/papers.md."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import conv1d

from toolwear_ml.balance.frechet import FeatureSpace, frechet_distance
from toolwear_ml.balance.gaps import complete_windows
from toolwear_ml.balance.synthesis import Synthesiser
from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.data.table import map_cuts
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import deal
from toolwear_ml.rig import Rig
from toolwear_ml.samples import UNMEASURED, Samples
from toolwear_ml.settings import Settings
from toolwear_ml.signals.windows import Windowing

FOLDS, DRAWN = 4, 512
KINDS = ("gan", "cgan")
DEFAULTS = Settings.resolve({})


def random_filter_space(windows: Tensor, space: FeatureSpace) -> Callable[[Tensor], Tensor]:
    """A second yardstick that no network trains on or is chosen by: mean and peak of random filters."""
    channels = windows.shape[1]
    kernels = torch.randn(4, 2 * channels, 1, 7, generator=torch.Generator().manual_seed(0))

    def responses(some: Tensor) -> Tensor:
        scaled = space.channels(some)
        swing = scaled - scaled.mean(dim=2, keepdim=True)
        filtered = [conv1d(swing, bank, dilation=2**n, groups=channels).relu() for n, bank in enumerate(kernels)]
        pooled = [pool(response, dim=2) for response in filtered for pool in (torch.mean, torch.amax)]
        return (torch.cat(pooled, dim=1) + 0.01).log()

    known = responses(windows)
    return lambda some: (responses(some) - known.mean(dim=0)) / known.std(dim=0).clamp(min=0.1)


def score_fold(
    samples: Samples,
    held_out: tuple[str, ...],
    labels: pd.DataFrame,
    rig: Rig,
    settings: Settings,
    kinds: tuple[str, ...] = KINDS,
) -> Iterator[dict[str, Any]]:
    """A row for each source of windows and each minority stage that the held-out cutters reach."""
    is_held_out = samples.rows["cutter"].isin(held_out).to_numpy()
    seen, unseen = samples[~is_held_out], samples[is_held_out]
    stages = [stage for stage in seen.shortfall() if stage in unseen.stages]
    if not stages:
        return
    windows, targets = complete_windows(seen), complete_windows(unseen)
    space = FeatureSpace(windows)
    yardsticks: dict[str, Callable[[Tensor], Tensor]] = {
        "frechet": space,
        "random_filters": random_filter_space(windows, space),
    }

    def row(source: str, stage: int, made: Tensor, seconds: float) -> dict[str, Any]:
        wanted = targets[unseen.stages == stage]
        distances = {name: frechet_distance(view(made), view(wanted)) for name, view in yardsticks.items()}
        cell = {"held_out": " ".join(held_out), "stage": rig.stage_names[stage]}
        return {**cell, "source": source, **distances, "seconds": seconds}

    for stage in stages:
        yield row("real", stage, windows[seen.stages == stage], 0)
    for kind in kinds:
        started = time.process_time()
        synthesiser = Synthesiser(kind, seen, labels, rig, settings)
        seconds = time.process_time() - started
        for stage in stages:
            made = np.nan_to_num(synthesiser.imitate(unseen.rows, labels, stage, DRAWN))
            yield row(kind, stage, torch.from_numpy(made), seconds)


def summary(scores: pd.DataFrame) -> str:
    cells = scores.pivot_table("frechet", ["held_out", "stage"], "source", sort=False)
    means = scores.groupby("source", sort=False)[["frechet", "random_filters", "seconds"]].mean()
    means.loc["cgan / gan"] = means.loc["cgan"] / means.loc["gan"]
    return f"{cells.round(1)}\n\n{means.round(2)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a data folder")
    parser.add_argument("--steps", type=int, default=DEFAULTS.gan_steps, help="gan_steps; 0 is no limit")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to average")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    # The first optimiser imports half of torch, which is no part of either GAN's time.
    torch.optim.Adam([torch.zeros(1)])
    try:
        folder = open_folder(arguments.data)
        labels = read_labels(folder)
        runs = [Settings.resolve({"gan_steps": arguments.steps, "seed": seed}) for seed in range(arguments.seeds)]
    except InputError as error:
        parser.error(str(error))
    windowing = Windowing.of(DEFAULTS)
    cuts = dict(map_cuts(folder, lambda key, cut: windowing(cut)))
    if not cuts:
        parser.error(f"{folder.root} has no waveforms for a GAN to learn from.")
    samples = Samples.of_cuts(cuts, labels["wear_um"], folder.rig)
    samples = samples[samples.stages != UNMEASURED]
    folds = deal(samples.rows["cutter"].unique(), FOLDS)
    rows = [
        row
        for settings in runs
        for held_out in (folds if len(folds) > 1 else [])
        for row in score_fold(samples, held_out, labels, folder.rig, settings)
    ]
    if not rows:
        parser.error("No held-out cutter reaches a minority stage. It takes two cutters with measured wear.")
    print(summary(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
