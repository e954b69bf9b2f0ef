"""The Fréchet distance between sets of windows, over fixed signal features in place of Inception's."""

import torch
from torch import Tensor

from toolwear_ml.layers import Standardise

_BANDS = 8
_SILENCE = 1e-4
"""Variance, as a share of the channel's, below which a window counts as flat."""
_LEAST_SPREAD = 0.1
_CHUNK = 512


def signal_features(windows: Tensor) -> Tensor:
    """Standardised windows `(n, channels, length)` to `(n, 13 × channels)`.

    For each channel: mean, log deviation, skewness, log kurtosis, correlation with the next channel,
    and the log of the share of power in each of eight bands, which narrow towards low frequencies.
    """
    level = windows.mean(dim=2, keepdim=True)
    swing = windows - level
    variance = swing.square().mean(dim=2, keepdim=True) + _SILENCE
    shape = swing * variance.rsqrt()
    squared = shape.square()
    moments = [squared * shape, squared.square(), shape * shape.roll(-1, dims=1)]
    skewness, kurtosis, correlation = (moment.mean(dim=2, keepdim=True) for moment in moments)

    power = power_spectrum(swing)
    bins = power.shape[2]
    band_of_bin = (_BANDS * ((torch.arange(bins, device=windows.device) + 0.5) / bins) ** (2 / 3)).long()
    bands = power @ torch.eye(_BANDS, device=windows.device)[band_of_bin] + _SILENCE / _BANDS
    shares = (bands / bands.sum(dim=2, keepdim=True)).log()
    return torch.cat([level, variance.log() / 2, skewness, kurtosis.log1p(), correlation, shares], 2).flatten(1)


def power_spectrum(swing: Tensor) -> Tensor:
    """Hann-tapered, without the zero frequency, and summing to about the variance."""
    length = swing.shape[-1]
    taper = torch.hann_window(length, device=swing.device)
    spectrum = torch.fft.rfft(swing * taper * (2 / length / taper.square().sum()).sqrt())[..., 1:]
    return spectrum.real.square() + spectrum.imag.square()


class FeatureSpace:
    """Signal features in units of their spread over the training windows, so that each counts alike."""

    def __init__(self, training_windows: Tensor) -> None:
        self.channels = Standardise(training_windows.shape[1])
        self.channels.fit(training_windows)
        features = torch.cat([signal_features(self.channels(part)) for part in training_windows.split(_CHUNK)])
        self.centre = features.mean(dim=0)
        self.spread = features.std(dim=0, correction=0).clamp(min=_LEAST_SPREAD)

    def __call__(self, windows: Tensor) -> Tensor:
        # Filled in place: small results left between the chunks' temporaries would keep their memory from reuse.
        features = self.centre.new_empty(len(windows), len(self.centre))
        for place, part in zip(features.split(_CHUNK), windows.split(_CHUNK), strict=True):
            place.copy_(self.of_standardised(self.channels(part.to(place.device))))
        return features

    def of_standardised(self, windows: Tensor) -> Tensor:
        return (signal_features(windows) - self.centre) / self.spread


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two sets of features `(n, features)`. Squared, as FID is."""
    (mean_a, root_a), (mean_b, root_b) = _gaussian(first), _gaussian(second)
    overlap = torch.linalg.svdvals(root_a @ root_b.T).sum()
    distance = (mean_a - mean_b).square().sum() + root_a.square().sum() + root_b.square().sum() - 2 * overlap
    return max(distance.item(), 0.0)


def _gaussian(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and a root of the covariance, which exists even with fewer windows than features."""
    features = features.cpu().double()
    mean = features.mean(dim=0)
    return mean, torch.linalg.qr((features - mean) / max(len(features) - 1, 1) ** 0.5, mode="r").R
