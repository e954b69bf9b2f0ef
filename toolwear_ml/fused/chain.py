"""A sequence of torch's layers on one-pixel-high images, run as one node of autograd."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from toolwear_ml.fused.adam import Adam
from toolwear_ml.fused.layers import Block, Layer, Neighbours, Norm, Patches, Pool, Product

# Upsampling shows two of a convolution's three taps the same sample. Their weights are added, and nothing is upsampled.
_EVEN_PLACES = torch.tensor([[1, 0, 0], [0, 1, 1]])
_ALL_PLACES = torch.tensor([[1, 0, 0], [0, 0, 0], [0, 1, 1], [1, 1, 0], [0, 0, 0], [0, 0, 1]])
"""A row for each sample that is read, first for an even place and then for the odd one after it."""


class Chain(nn.Module):
    """Computes what `layers` do, from weights that `adam` steps. Each call's gradient is taken before the next call.

    Going back finds either the weights' gradients or, if the input wants one, the input's alone. With a batch norm,
    only the second half of the items get theirs, as a GAN's generator needs no other.
    """

    def __init__(self, layers: nn.Sequential, adam: Adam) -> None:
        super().__init__()
        self.dtype, self.ends_in_tanh = adam.dtype, isinstance(layers[-1], nn.Tanh)
        self.steps = list(_translated(layers[:-1] if self.ends_in_tanh else layers, adam))
        last: Any = layers[-2 if self.ends_in_tanh else -1]
        self.outputs, self.is_flat = len(last.weight), isinstance(last, nn.Linear)
        self.first_norm = next((place for place, each in enumerate(self.steps) if isinstance(each, Norm)), None)
        self.first_weights = next(place for place, each in enumerate(self.steps) if isinstance(each, Product))
        self._wants_gradient = torch.zeros(0, requires_grad=True)

    def forward(self, images: Tensor) -> Tensor:
        made = _Run.apply(self, images.to(self.dtype), self._wants_gradient)
        return made.tanh() if self.ends_in_tanh else made


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, chain: Chain, images: Tensor, _: Tensor) -> Tensor:
        signals = Block(images.detach()[:, :, 0].mT.contiguous())
        with torch.autocast("cpu", enabled=False):
            for step in chain.steps:
                signals = step.forward(signals)
        context.chain, context.shape = chain, signals.shape
        if chain.is_flat:
            return signals.rows.clone()
        return signals.tensor.view(len(images), 1, -1, chain.outputs).clone().permute(0, 3, 1, 2)

    @staticmethod
    def backward(context: Any, given: Tensor) -> tuple[None, Tensor | None, None]:
        chain, gradient = context.chain, Block(given.movedim(1, -1).contiguous().view(context.shape))
        if not context.needs_input_grad[1]:
            for place in range(len(chain.steps) - 1, chain.first_weights - 1, -1):
                passed = chain.steps[place].backward(gradient) if place > chain.first_weights else gradient
                chain.steps[place].learn(gradient)
                gradient = passed
            return None, None, None
        for place in reversed(range(len(chain.steps))):
            gradient = chain.steps[place].backward(gradient)
            if place == chain.first_norm:
                gradient = gradient.last(len(given) - len(given) // 2)
        whole = nn.functional.pad(gradient.tensor, (0, 0, 0, 0, len(given) - gradient.shape[0], 0))
        return None, whole.mT[:, :, None], None


def _translated(layers: Any, adam: Adam) -> Iterator[Layer]:
    """An activation or an upsampling becomes part of the layer that follows it."""
    slope, upsampled, channels, before = 1.0, False, 0, None
    for layer in layers:
        match layer:
            case nn.LeakyReLU():
                slope = layer.negative_slope
            case nn.ReLU():
                slope = 1 if isinstance(before, nn.MaxPool2d) else 0
            case nn.Upsample():
                upsampled = True
            case nn.MaxPool2d():
                yield Pool()
            case nn.BatchNorm2d():
                yield Norm(layer, slope, adam)
            case nn.Conv2d():
                yield from _convolution(layer, slope, upsampled, adam)
                upsampled, channels = False, layer.out_channels
            case nn.Linear():
                yield from [Patches(1, 1, slope)] if slope != 1 else []
                weight = layer.weight.unflatten(1, (channels, -1)).permute(2, 1, 0)
                yield Product(weight, layer.bias, adam, flat=True)
                channels = layer.out_features
            case nn.Flatten():
                pass
            case _:
                raise TypeError(f"{layer} has no fused form")
        slope, before = 1 if hasattr(layer, "weight") else slope, layer


def _convolution(layer: Any, slope: float, upsampled: bool, adam: Adam) -> Iterator[Layer]:
    """The taps are spread out on the narrower side: before the product, or after it."""
    weight, stride = layer.weight[:, :, 0], layer.stride[1]
    if stride == 1 and (upsampled or layer.out_channels < layer.in_channels):
        yield from [Patches(1, 1, slope)] if slope != 1 else []
        yield Product(weight.permute(2, 0, 1), None, adam, transposed=True, merging=_ALL_PLACES if upsampled else None)
        yield Neighbours(3, layer.bias, 2 if upsampled else 1, adam)
    elif upsampled:
        yield Patches(2, 1, slope)
        yield Product(weight.permute(2, 1, 0), layer.bias, adam, merging=_EVEN_PLACES)
    else:
        yield Patches(3, stride, slope)
        yield Product(weight.mT, layer.bias, adam, transposed=True, axes=2)
