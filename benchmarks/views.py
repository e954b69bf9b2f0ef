"""`views.gasf` beside pyts and `views.cwt` beside PyWavelets, on simulated windows."""

from collections.abc import Callable

import numpy as np
import pywt
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmarks.timing import interleaved, print_table, torch_hardware
from toolwear_ml import training, views

ROUNDS, FEWEST_ROUNDS = 21, 3
TOLERANCE = 1e-3


def simulated(*shape: int) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    tone = np.sin(0.07 * np.arange(shape[-1]) + random.uniform(0, 2 * np.pi, (*shape[:-1], 1)))
    return (tone + random.normal(0, 0.5, shape)).astype(np.float32)


def compare(
    work: str,
    baseline: Callable[[], NDArray],
    view: Callable[[], Tensor],
    rounds: int = ROUNDS,
    inexact: Callable[[], object] | None = None,
) -> list[str]:
    """`inexact` is a second baseline, which is quicker and whose output differs."""

    def tuned() -> None:
        if view().is_cuda:
            torch.cuda.synchronize()

    expected = baseline()
    error = np.abs(view().numpy(force=True) - expected).max() / np.abs(expected).max()
    if not error < TOLERANCE:
        raise SystemExit(f"{work}: the outputs differ by {error:.1e} of the largest value")
    slow, fast, *other = interleaved(baseline, tuned, *filter(None, [inexact]), rounds=rounds)
    figures = [f"{1e3 * slow:.1f} ms", f"{1e3 * fast:.2f} ms", f"{slow / fast:.1f}×", f"{error:.0e}"]
    return [work, *figures, f"{other[0] / fast:.1f}×" if other else ""]


def gasf_row() -> list[str]:
    from pyts.image import GramianAngularField

    windows, field = simulated(95, 3, 2000), GramianAngularField(256)
    tensor = torch.from_numpy(windows).to(training.best_device())
    return compare(
        "`views.gasf`, 95 × 3 windows, 2,000 → 256, against warm pyts",
        lambda: field.transform(windows.reshape(-1, 2000)).reshape(95, 3, 256, 256),
        lambda: views.gasf(tensor, 256),
    )


def cwt_row(scales: NDArray, which: str, count: int) -> list[str]:
    windows = simulated(count, 7, 250)
    tensor = torch.from_numpy(windows).to(training.best_device())
    wide, precision = windows.astype(float), views.cwt_precision(scales)
    return compare(
        f"`views.cwt`, {count:,} × 7 windows of 250, {which}, against PyWavelets' FFT method at precision {precision}",
        lambda: np.moveaxis(pywt.cwt(wide, scales, "morl", method="fft", precision=precision)[0], 0, -2),
        lambda: views.cwt(tensor, scales),
        ROUNDS if count < 100 else FEWEST_ROUNDS,
        lambda: pywt.cwt(windows, scales, "morl", method="fft"),
    )


if __name__ == "__main__":
    print_table(
        f"Views of simulated windows, median of {ROUNDS}, or of {FEWEST_ROUNDS} for hundreds. "
        f"The baselines run on the CPU. {torch_hardware()}.",
        ["work", "baseline", "toolwear", "speed-up", "largest error", "speed-up over PyWavelets' defaults in float32"],
        [
            gasf_row(),
            *(
                cwt_row(views.scales_below_nyquist(64, 250), "the `paper` preset's 64 scales", count)
                for count in (1, 14, 128, 1000)
            ),
            cwt_row(views.scales_below_nyquist(16, 250), "the `quick` preset's 16 scales", 128),
            cwt_row(np.arange(2, 66), "scales 2 to 65", 14),
        ],
    )
