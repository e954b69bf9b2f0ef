"""Judging synthetic windows against the real ones that their GAN learnt from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from toolwear_ml import spill
from toolwear_ml.balance.frechet import FeatureSpace, frechet_distance
from toolwear_ml.balance.gaps import complete_windows
from toolwear_ml.samples import Samples

LEAST_DIVERSITY = 0.25
MOST_COPIED_SHARE = 0.1
_MOST_JUDGED = 256
_CANDIDATES, _COMPARED = 8, 4096
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Quality:
    """Of one stage's synthetic windows. Real ones have a `diversity` near 1 and a `copied_share` near 0."""

    stage: str
    count: int
    frechet: float
    best_step: int
    diversity: float
    copied_share: float
    collapsed: bool
    copying: bool


def judge(
    real: Samples, synthetic: Samples, stage_names: Sequence[str], best_steps: Mapping[int, int] | None = None
) -> list[Quality]:
    """A verdict on each stage of `synthetic`."""
    if not len(synthetic):
        return []
    originals, made = complete_windows(real), complete_windows(synthetic)
    space = FeatureSpace(_thinned(originals))
    verdicts = []
    for stage in map(int, np.unique(synthetic.stages)):
        wanted, got = _thinned(originals, real.stages == stage), _thinned(made, synthetic.stages == stage)
        diversity = _diversity(wanted, got, space)
        copied_share = _copied_share(originals, _some(got, _MOST_JUDGED))
        verdicts.append(
            Quality(
                stage=stage_names[stage],
                count=int((synthetic.stages == stage).sum()),
                frechet=frechet_distance(space(wanted), space(got)),
                best_step=(best_steps or {}).get(stage, 0),
                diversity=diversity,
                copied_share=copied_share,
                collapsed=diversity < LEAST_DIVERSITY,
                copying=copied_share > MOST_COPIED_SHARE,
            )
        )
    return verdicts


def _thinned(windows: Tensor, chosen: NDArray[np.bool_] | None = None) -> Tensor:
    return torch.from_numpy(spill.thinned(windows.numpy(), chosen))


def _some(windows: Tensor, count: int) -> Tensor:
    return windows[torch.randperm(len(windows), generator=torch.Generator().manual_seed(0))[:count]]


def _diversity(real: Tensor, synthetic: Tensor, space: FeatureSpace) -> float:
    """The typical gap between a window and its nearest fellow, synthetic over real, in sets of one size.

    Nearest fellows show a collapse onto a few windows, which the overall spread would hide.
    It is measured on waveforms and on features, and the worse counts.
    """
    count = min(len(real), len(synthetic), _MOST_JUDGED)
    if count < 2:
        return 1.0

    def gap(points: Tensor) -> float:
        points = points.flatten(1).double()
        return torch.cdist(points, points).fill_diagonal_(torch.inf).amin(dim=1).median().item() + _ROUNDING

    real, synthetic = _some(real, count), _some(synthetic, count)
    return min(gap(view(synthetic)) / gap(view(real)) for view in (space.channels, space))


def _copied_share(real: Tensor, synthetic: Tensor) -> float:
    """A copy lies less than half as far from a real window as any other real window does.

    Level, gain and a shift in time are ignored, so they do not disguise one.
    """
    swing = _thinned(real).std(dim=2).mean(dim=0)[:, None].clamp(min=torch.finfo().eps)

    def spectra(windows: Tensor) -> Tensor:
        shapes = (windows - windows.mean(dim=2, keepdim=True)) / swing
        return torch.fft.rfft(normalize(shapes.flatten(1)).view_as(shapes))

    mismatch, sources = _closest(synthetic, real, spectra)
    usual, _ = _closest(real[sources], real, spectra, skip=sources)
    return (mismatch < (usual / 4).clamp(min=_ROUNDING)).double().mean().item()


def _closest(
    windows: Tensor, known: Tensor, spectra: Callable[[Tensor], Tensor], skip: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """One minus the best correlation at any shift (half a squared distance), and which window gave it."""
    asked = spectra(windows)
    # Magnitudes ignore shifts, so they shortlist the few windows that are worth aligning.
    sizes, gaps = asked.abs().flatten(1), torch.empty(len(asked), len(known))
    for place, part in zip(gaps.split(_COMPARED, dim=1), known.split(_COMPARED), strict=True):
        place.copy_(torch.cdist(sizes, spectra(part).abs().flatten(1)))
    candidates = gaps.topk(min(_CANDIDATES, len(known)), largest=False).indices
    cross = torch.stack([(asked * spectra(known[column]).conj()).sum(dim=1) for column in candidates.T], dim=1)
    correlation = torch.fft.irfft(cross, known.shape[2]).amax(dim=2)
    if skip is not None:
        correlation = correlation.masked_fill(candidates == skip[:, None], 0)
    best, place = correlation.max(dim=1, keepdim=True)
    return 1 - best[:, 0], candidates.gather(1, place)[:, 0]
