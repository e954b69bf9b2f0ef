"""The GASF paper's networks: TensorFlow's CIFAR-10 one, and the same with kernels tuned to a tooth's cycle."""

import math

import torch
from torch import Tensor, nn

from toolwear_ml import views
from toolwear_ml.classifiers.base import Network
from toolwear_ml.layers import Standardise


class ResponseNorm(nn.Module):
    """Local response normalisation as one banded product, many times faster than torch's pooling form."""

    band: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        band = torch.ones(channels, channels).triu(-4).tril(4) * (0.001 / 9)
        self.register_buffer("band", band, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        pixels = maps.movedim(1, -1)
        inverse_root = (1 + (pixels * pixels) @ self.band).rsqrt()
        return (pixels * inverse_root * inverse_root.sqrt()).movedim(-1, 1)


def _same(side: int, kernel: int, stride: int) -> tuple[int, int, int]:
    """TensorFlow's `same` rule: the padding before and after, and the side that results."""
    result = math.ceil(side / stride)
    padding = max((result - 1) * stride + kernel - side, 0)
    return padding // 2, padding - padding // 2, result


def _convolution(inputs: int, side: int, kernel: int, stride: int) -> tuple[nn.Module, int]:
    before, after, side = _same(side, kernel, stride)
    uneven = [nn.ZeroPad2d((0, 1, 0, 1))] if after > before else []
    return nn.Sequential(*uneven, nn.Conv2d(inputs, 64, kernel, stride, before), nn.ReLU()), side


def _pooling(side: int) -> tuple[nn.Module, int]:
    before, _, side = _same(side, 3, 2)
    return nn.MaxPool2d(3, 2, before, ceil_mode=before == 0), side


class ImageCNN(Network):
    """PAA vectors to stage logits, through their images.

    `kind` is `cifar` (plain network, GASF), `gasf` (tuned, GASF) or `mtf` (tuned, Markov transition field).
    With `magnitude`, each vector's level and spread join the first dense layer's output.
    """

    def __init__(self, kind: str, channels: int, size: int, stages: int, magnitude: bool = False) -> None:
        super().__init__(stages)
        self.kind = kind
        first_kernel, first_stride, second_kernel = (5, 1, 5) if kind == "cifar" else (16, 4, 8)
        first, side = _convolution(channels, size, first_kernel, first_stride)
        first_pool, side = _pooling(side)
        second, side = _convolution(64, side, second_kernel, 1)
        second_pool, side = _pooling(side)
        self.layers = nn.Sequential(
            *(first, first_pool, ResponseNorm(64), second, ResponseNorm(64), second_pool, nn.Flatten()),
            nn.Linear(64 * side * side, 384),
        )
        self.magnitude_scale = Standardise(2 * channels) if magnitude else None
        self.magnitude_layer = nn.Linear(2 * channels, 384) if magnitude else None
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(384, 192), nn.ReLU(), nn.Linear(192, stages))

    def fit_scales(self, vectors: Tensor) -> None:
        if self.magnitude_scale:
            self.magnitude_scale.fit(_magnitudes(vectors))

    def prepare(self, vectors: Tensor) -> tuple[Tensor, ...]:
        images = views.mtf_of_vectors(vectors) if self.kind == "mtf" else views.gasf_of_vectors(vectors)
        # A missing or flat channel is blanked, since its image would look like a valid one.
        images[~(vectors.amax(-1) > vectors.amin(-1))] = 0
        images = images.contiguous(memory_format=torch.channels_last)
        return (images, self.magnitude_scale(_magnitudes(vectors))[..., 0]) if self.magnitude_scale else (images,)

    def forward(self, images: Tensor, magnitudes: Tensor | None = None) -> Tensor:
        features = self.layers(images)
        return self.head(features + self.magnitude_layer(magnitudes) if self.magnitude_layer else features)


def _magnitudes(vectors: Tensor) -> Tensor:
    spread = vectors.std(-1, keepdim=True)
    return torch.cat([vectors.mean(-1, keepdim=True), spread.masked_fill(spread == 0, torch.nan).log()], dim=1)
