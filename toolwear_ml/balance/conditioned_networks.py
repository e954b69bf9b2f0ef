"""The conditioned GAN's networks. Both work on windows that are standardised by channel."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from toolwear_ml.balance.frechet import power_spectrum
from toolwear_ml.layers import as_rows

_LATENT, _HIDDEN, _FILTERS = 32, 128, 32
_SHARED_SOURCES, _BUMPS = 4, 16
_CONTROLS = (1, 1, 1, 1, 1, _BUMPS, _SHARED_SOURCES)
_MOST_CONTROL = 6
_SLOPE = 0.2


def shape_of(signals: Tensor) -> Tensor:
    """Without level or size. A flat signal stays flat."""
    swing = signals - signals.mean(dim=2, keepdim=True)
    return swing * (swing.square().mean(dim=2, keepdim=True) + 1e-4).rsqrt()


def log_spectrum(windows: Tensor) -> Tensor:
    return (power_spectrum(shape_of(windows)) + 1e-5).log()


class ConditionedGenerator(nn.Module):
    """Conditions `(n, conditions)` to windows `(n, channels, length)`, by filtering fresh noise.

    The network sets each channel's level, size, spectrum and distortion. Phases come from the noise,
    so it has nowhere to keep a training window. `windows` give it its starting point and its range.
    """

    low: Tensor
    high: Tensor
    log_swing: Tensor
    repeats: Tensor

    def __init__(self, windows: Tensor, conditions: int) -> None:
        super().__init__()
        _, channels, self.length = windows.shape
        self.register_buffer("low", windows.amin(dim=(0, 2))[:, None])
        self.register_buffer("high", windows.amax(dim=(0, 2))[:, None])
        self.register_buffer("log_swing", (windows.std(dim=2) + 0.01).log().mean(dim=0)[:, None])
        self.register_buffer("repeats", _repeated_share(windows)[:, None])
        self.has_steps = bool(self.repeats.any())

        self.style = _perceptron(_LATENT + conditions)
        self.head = nn.Linear(_HIDDEN + _LATENT + conditions, channels * sum(_CONTROLS))
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)
        self.log_gain = nn.Parameter(log_spectrum(windows).mean(dim=0) / 2)
        self.bumps = nn.Parameter(_triangles(self.length // 2).repeat(channels, 1, 1))
        self.mixing = nn.Parameter(0.3 * torch.randn(channels, _SHARED_SOURCES))
        # Lets one channel lock onto another's phase, as the harmonics of a passing tooth do.
        coupled = nn.Conv2d(_FILTERS, channels, (1, 5), padding=(0, 2))
        nn.init.zeros_(coupled.weight)
        self.coupling = nn.Sequential(
            nn.Conv2d(channels, _FILTERS, (1, 5), padding=(0, 2)), nn.LeakyReLU(_SLOPE), coupled
        )

    def forward(self, conditions: Tensor) -> Tensor:
        code = torch.cat([torch.randn(len(conditions), _LATENT, device=conditions.device), conditions], dim=1)
        controls = self.head(torch.cat([self.style(code), code], dim=1)).unflatten(1, (-1, sum(_CONTROLS)))
        controls = _MOST_CONTROL * (controls / _MOST_CONTROL).tanh()
        level, log_swing, skew, tails, squash, tilt, mixing = controls.split(_CONTROLS, dim=2)

        shape = self._filtered_noise(tilt, mixing)
        shape = shape + (skew + 0.3 * tails * shape) * shape.abs() + squash * (2 * shape).tanh()
        shape = self._held(shape + 0.3 * self.coupling(as_rows(shape))[:, :, 0])
        return (level + (self.log_swing + log_swing).exp() * shape_of(shape)).clamp(self.low, self.high)

    def _filtered_noise(self, tilt: Tensor, mixing: Tensor) -> Tensor:
        channels, bins = self.log_gain.shape
        noise = torch.randn(len(tilt), channels + _SHARED_SOURCES, 2 * bins, device=tilt.device)
        mixed = noise[:, :channels] + 2 * (self.mixing + mixing) @ noise[:, channels:]
        real, imaginary = mixed.chunk(2, dim=2)
        gain = (self.log_gain + torch.einsum("nck,ckb->ncb", tilt, self.bumps)).exp()
        # Little but the noise's phase is kept, so that a tone has a steady strength.
        gain = gain * (real.square() + imaginary.square() + 0.1).rsqrt()
        return shape_of(torch.fft.irfft(pad(torch.complex(real * gain, imaginary * gain), (1, 0)), self.length))

    def _held(self, shape: Tensor) -> Tensor:
        """A controller's channels are refreshed more slowly than they are logged, and so move in steps."""
        if not self.has_steps:
            return shape
        refreshed = torch.rand_like(shape) >= self.repeats
        latest = (refreshed * torch.arange(self.length, device=shape.device)).cummax(dim=2).values
        if not shape.is_cuda:
            return shape.gather(2, latest)
        # On CUDA the gradient of `gather` is not repeatable, and that of indexing is.
        starts = torch.arange(0, shape.numel(), self.length, device=shape.device).view(len(shape), -1, 1)
        return shape.flatten()[starts + latest]


class ConditionedDiscriminator(nn.Module):
    """A window's waveform, signal features and conditions to one logit, high for real."""

    def __init__(self, channels: int, features: int, conditions: int) -> None:
        super().__init__()
        self.waveform = nn.Sequential(
            nn.Conv2d(channels, _FILTERS, (1, 8), (1, 2)),
            nn.LeakyReLU(_SLOPE),
            nn.Conv2d(_FILTERS, _FILTERS, (1, 5), (1, 2)),
            nn.LeakyReLU(_SLOPE),
        )
        self.verdict = nn.Sequential(_perceptron(_FILTERS + features + conditions), nn.Linear(_HIDDEN, 1))

    def forward(self, windows: Tensor, features: Tensor, conditions: Tensor) -> Tensor:
        waveform = 3 * self.waveform(as_rows(shape_of(windows))).mean(dim=(2, 3))
        return self.verdict(torch.cat([waveform, features, conditions], dim=1))[:, 0]


def _perceptron(inputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, _HIDDEN), nn.LeakyReLU(_SLOPE), nn.Linear(_HIDDEN, _HIDDEN), nn.LeakyReLU(_SLOPE)
    )


def _triangles(bins: int) -> Tensor:
    """Overlapping bands `(_BUMPS, bins)` that narrow towards low frequencies."""
    place = ((torch.arange(bins) + 0.5) / bins) ** (2 / 3) * (_BUMPS - 1)
    return (1 - (place - torch.arange(_BUMPS)[:, None]).abs()).clamp(min=0)


def _repeated_share(windows: Tensor) -> Tensor:
    """For each channel, how often a sample equals the one before, if that is usual in windows that move."""
    shares = (windows.diff(dim=2) == 0).float().mean(dim=2)
    usual = shares.masked_fill(shares == 1, torch.nan).nanmedian(dim=0).values
    return torch.where(usual > 0.5, usual, 0)
