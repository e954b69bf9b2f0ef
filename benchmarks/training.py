"""Training at the `paper` preset's sizes beside plain PyTorch, on simulated signals.

toolwear's times are of whole calls: they include moving the items to the device, expanding their views and
capturing the CUDA graph. The baselines are handed ready-made views: the GASF one on the device, the others
through a DataLoader. Neither GAN scores its checkpoints. On a CPU the GAN and the view CNNs take as many steps as a
default training does.
"""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
import torch

from benchmarks import plain_training as plain
from benchmarks.timing import interleaved, print_table, torch_hardware
from toolwear_ml import checkpoints, training, views
from toolwear_ml.balance import adversarial
from toolwear_ml.balance.paper_gan import PaperGan
from toolwear_ml.classifiers.networks import build_network, fit_network
from toolwear_ml.recipes import VIEWS
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

PAPER = Settings.resolve({"preset": "paper"})
ON_GPU = plain.DEVICE.type == "cuda"
STAGES, VIEW_BATCH, ROUNDS = 3, 64, 3
FIRST_TOLERANCE, LATER_TOLERANCE = 0.02, 0.1
"""The second is absolute: on a GPU the baseline GAN's own mean loss moves by 0.05 between runs."""

Fit = Callable[[int], dict[int, float]]
"""Trains from the same start for so many steps, and gives the loss that is reported at each report step."""


def simulated(count: int, channels: int, length: int) -> Samples:
    """Noisy tones whose pitch rises with the stage. A third of the labels are drawn afresh, to keep the loss up."""
    random = np.random.default_rng(0)
    stages = random.integers(STAGES, size=count)
    angles = 0.1 * (1 + stages[:, None, None]) * np.arange(length) + random.uniform(0, 2 * np.pi, (count, channels, 1))
    labels = np.where(random.random(count) < 1 / 3, random.integers(STAGES, size=count), stages)
    return Samples(
        (np.sin(angles) + random.normal(0, 0.5, angles.shape)).astype(np.float32), pd.DataFrame({"stage": labels})
    )


def classifier_fits(kind: str, samples: Samples, batch: int, ready_on_device: bool = False) -> tuple[Fit, Fit]:
    _, channels, length = samples.values.shape
    start, items = build_network(kind, channels, length, STAGES, PAPER), torch.from_numpy(samples.values)
    start.fit_scales(items.to(plain.DEVICE))
    if kind == "gasf":
        network, ready = plain.gasf_cnn(STAGES), views.gasf_of_vectors(items)
    else:
        network = plain.one_dimensional(start.get_submodule("layers").children())
        ready = torch.cat(
            [start.prepare(part.to(plain.DEVICE))[0][:, :, 0].contiguous().cpu() for part in items.split(64)]
        )
    network = plain.with_weights_of(start, network)
    tensors = [each.to(plain.DEVICE) if ready_on_device else each for each in (ready, torch.tensor(samples.stages))]

    def baseline(steps: int) -> dict[int, float]:
        torch.manual_seed(0)
        order = checkpoints.batches("plain", [], len(samples), batch, steps, plain.DEVICE)
        batches = (
            ([each[chosen] for each in tensors] for _, chosen in order)
            if ready_on_device
            else plain.loader(tensors, batch, steps)
        )
        losses = plain.fit_classifier(copy.deepcopy(network), batches, steps)
        ends = [step for step in range(1, steps + 1) if training.is_report_step(step, steps)]
        return {end: float(np.mean(losses[last:end])) for last, end in zip([0, *ends], ends, strict=False)}

    def tuned(steps: int) -> dict[int, float]:
        losses = {}

        def report(step: int, loss: torch.Tensor, accuracy: torch.Tensor) -> None:
            losses[step] = loss.item()

        fit_network(copy.deepcopy(start), samples, batch=batch, steps=steps, weighted=False, seed=0, report=report)
        return losses

    return baseline, tuned


def gan_fits(samples: Samples) -> tuple[Fit, Fit, Fit]:
    """The third is the baseline on toolwear's own noise. It is not timed, and gives the losses to compare."""
    windows = torch.from_numpy(samples.values)

    def fresh() -> PaperGan:
        torch.manual_seed(0)
        return PaperGan(windows, windows)

    start = fresh()
    scaled = (windows - start.middle.cpu()) / start.reach.cpu()
    networks = [
        plain.with_weights_of(each, plain.one_dimensional(each.layers))
        for each in (start.generator, start.discriminator)
    ]

    def same_noise(count: int, channels: int, length: int) -> torch.Tensor:
        return start.generating.noise(count, length, channels).mT.float()

    def baseline(noise: Callable[..., torch.Tensor], steps: int) -> dict[int, float]:
        torch.manual_seed(0)
        batches = plain.loader([scaled], adversarial.BATCH, steps)
        generator, discriminator = copy.deepcopy(networks)
        losses = plain.fit_gan(
            generator, discriminator, batches, partial(noise, adversarial.BATCH, *start.generator.noise_shape)
        )
        return {step: loss for step, loss in enumerate(losses, 1) if training.is_report_step(step, steps)}

    def tuned(steps: int) -> dict[int, float]:
        gan, losses = fresh(), {}

        def monitor(name: str, step: int, steps: int, figures: Mapping[str, float]) -> None:
            losses[step] = figures["discriminator_loss"]

        with training.seeded(0):
            adversarial.train(gan, len(windows), steps, lambda gan: 0.0, "gan", monitor)
        return losses

    return partial(baseline, partial(torch.randn, device=plain.DEVICE)), tuned, partial(baseline, same_noise)


def compare(work: str, fits: tuple[Fit, ...], steps: int, unit: str = "steps", each_step: int = 1) -> list[str]:
    timed, compared = fits[:2], (fits[2:] or fits[:1]) + fits[1:2]
    first, curves = [fit(1)[1] for fit in compared], {fit: fit(steps) for fit in fits[2:]}

    def run(fit: Fit) -> None:
        curves[fit] = fit(steps)

    slow, fast = interleaved(*(partial(run, fit) for fit in timed), rounds=ROUNDS)
    later = [float(np.mean(list(curves[fit].values()))) for fit in compared]
    if not (math.isclose(*first, rel_tol=FIRST_TOLERANCE) and math.isclose(*later, abs_tol=LATER_TOLERANCE)):
        raise SystemExit(f"{work}: the losses differ: first {first}, mean {later}")
    rates = [f"{steps * each_step / seconds:,.0f} {unit}/s" for seconds in (slow, fast)]
    losses = [f"{theirs:.3f} / {ours:.3f}" for theirs, ours in (first, later)]
    return [work, f"{steps:,}", *rates, f"{slow / fast:.1f}×", *losses]


def rows() -> Iterator[list[str]]:
    vectors, batch = simulated(2000 if ON_GPU else 200, 3, PAPER.image_size), PAPER.image_batch
    fits = classifier_fits("gasf", vectors, batch, ready_on_device=True)
    yield compare("GASF CNN, batch 100 at 256²", fits, 200 if ON_GPU else 3, "images", batch)
    windows = simulated(4096 if ON_GPU else 256, 7, PAPER.window_samples)
    yield compare("GAN, batch 32", gan_fits(windows), 1000 if ON_GPU else Settings().gan_steps)
    for view in VIEWS:
        steps = (500 if view == "cwt" else 2000) if ON_GPU else Settings().view_steps
        yield compare(f"{view} CNN, batch 64", classifier_fits(view, windows, VIEW_BATCH), steps)


if __name__ == "__main__":
    print_table(
        f"Training on simulated signals, median of {ROUNDS}. Losses are baseline / toolwear. {torch_hardware()}.",
        ["work", "steps", "baseline", "toolwear", "speed-up", "first loss", "mean loss"],
        rows(),
    )
