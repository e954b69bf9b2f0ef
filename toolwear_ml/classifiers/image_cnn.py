"""The GASF paper's networks: TensorFlow's CIFAR-10 one, and the same with kernels tuned to a tooth's cycle."""

import math

import torch
from torch import Tensor, nn

from toolwear_ml import views
from toolwear_ml.classifiers.base import Network
from toolwear_ml.classifiers.image_layers import (
    FactoredConvolution,
    Pooling,
    ResponseNorm,
    SpectralConvolution,
    same_padding,
)
from toolwear_ml.layers import Standardise

_LARGE_SIZE = 128
"""From this side on, a batch's maps outgrow a CPU's cache, and passes over memory cost as much as the arithmetic."""
_LARGE_MAPS = 64
"""The same, for the plain network, whose first maps are as large as its images."""
_FILTERS, _IMAGES_IN_CACHE = 64, 11
_MOST_FACTORED_CHANNELS = 12
"""The factored convolution's cost grows with the square of the channels, and passes the plain one's here."""


def _convolution(inputs: int, side: int, kernel: int, stride: int, factored: bool = False) -> tuple[nn.Sequential, int]:
    kind = SpectralConvolution if inputs == _FILTERS and stride == 1 else nn.Conv2d
    before, after, side = same_padding(side, kernel, stride)
    if factored:
        return nn.Sequential(FactoredConvolution(inputs, _FILTERS, kernel, stride)), side
    uneven = [nn.ZeroPad2d((0, 1, 0, 1))] if after > before else []
    return nn.Sequential(*uneven, kind(inputs, _FILTERS, kernel, stride, before)), side


def _pooling(side: int) -> tuple[nn.Module, int]:
    before, _, side = same_padding(side, 3, 2)
    return Pooling(before), side


class ImageCNN(Network):
    """PAA vectors to stage logits, through their images.

    `kind` is `cifar` (plain network, GASF), `gasf` (tuned, GASF) or `mtf` (tuned, Markov transition field).
    With `magnitude`, each vector's level and spread join the first dense layer's output.
    """

    def __init__(self, kind: str, channels: int, size: int, stages: int, magnitude: bool = False) -> None:
        super().__init__(stages)
        self.kind = kind
        first_kernel, first_stride, second_kernel = (5, 1, 5) if kind == "cifar" else (16, 4, 8)
        self.large = size >= _LARGE_SIZE or size // first_stride >= _LARGE_MAPS
        self.factored = self.large and kind == "gasf" and channels <= _MOST_FACTORED_CHANNELS
        first, side = _convolution(channels, size, first_kernel, first_stride, self.factored)
        first_pool, side = _pooling(side)
        second, side = _convolution(_FILTERS, side, second_kernel, 1)
        second_pool, side = _pooling(side)
        self.layers = nn.Sequential(
            # Pooling before the ReLU gives the same maps and gradients for a quarter of the work.
            *(first, nn.Sequential(first_pool, nn.ReLU()), ResponseNorm(_FILTERS, self.large)),
            *(second.append(nn.ReLU()), ResponseNorm(_FILTERS, self.large), second_pool, nn.Flatten()),
            nn.Linear(_FILTERS * side * side, 384),
        )
        self.magnitude_scale = Standardise(2 * channels) if magnitude else None
        self.magnitude_layer = nn.Linear(2 * channels, 384) if magnitude else None
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(384, 192), nn.ReLU(), nn.Linear(192, stages))

    def fit_scales(self, vectors: Tensor) -> None:
        if self.magnitude_scale:
            self.magnitude_scale.fit(_magnitudes(vectors))

    def prepare(self, vectors: Tensor) -> tuple[Tensor, ...]:
        if self.factored:
            images = torch.cat(views.gasf_factors(vectors), dim=2)
        else:
            images = views.mtf_of_vectors(vectors) if self.kind == "mtf" else views.gasf_of_vectors(vectors)
        # A missing or flat channel is blanked, since its image would look like a valid one.
        images.masked_fill_(~(vectors.amax(-1) > vectors.amin(-1))[..., None, None], 0)
        images = images.contiguous(memory_format=torch.channels_last)
        return (images, self.magnitude_scale(_magnitudes(vectors))[..., 0]) if self.magnitude_scale else (images,)

    def forward(self, images: Tensor, magnitudes: Tensor | None = None) -> Tensor:
        if self.large and images.is_cpu:
            maps = torch.cat(
                [self.layers[:-1](part) for part in images.chunk(math.ceil(max(len(images), 1) / _IMAGES_IN_CACHE))]
            )
            features = self.layers[-1](maps)
        else:
            features = self.layers(images)
        return self.head(features + self.magnitude_layer(magnitudes) if self.magnitude_layer else features)


def _magnitudes(vectors: Tensor) -> Tensor:
    spread = vectors.std(-1, keepdim=True)
    return torch.cat([vectors.mean(-1, keepdim=True), spread.masked_fill(spread == 0, torch.nan).log()], dim=1)
