"""Layers on signals `(n, positions, channels)`, each with its own gradient, and buffers that every step reuses."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from toolwear_ml.fused import loops, shared
from toolwear_ml.fused.adam import Adam
from toolwear_ml.fused.loops import bits, ordered

_NO_BIAS, _UNCHANGED = np.zeros(0, np.float32), np.float32(1)


class Block:
    """One piece of memory as torch's products and the compiled loops each want it."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.rows, self.bits = tensor, tensor.flatten(0, 1), bits(tensor)
        self.shape = self.bits.shape

    def last(self, count: int) -> "Block":
        return self if count == self.shape[0] else Block(self.tensor[-count:])


class Layer(ABC):
    def __init__(self) -> None:
        self._blocks: dict[tuple[object, ...], Block] = {}

    @abstractmethod
    def forward(self, signals: Block) -> Block: ...

    @abstractmethod
    def backward(self, gradient: Block) -> Block:
        """Return the gradient of the last `forward`'s signals: of as many items, from the end, as `gradient` has."""

    def learn(self, gradient: Block) -> None:  # noqa: B027
        """Leave the weights' gradients for Adam. It comes after any `backward` of the same gradient."""

    def _block(self, name: str, like: Block, *shape: int) -> Block:
        if (key := (name, shape)) not in self._blocks:
            self._blocks[key] = Block(like.tensor.new_empty(shape))
        return self._blocks[key]


class Patches(Layer):
    """The leaky ReLU of the signals, with each place's `taps` neighbours side by side."""

    def __init__(self, taps: int, stride: int, slope: float) -> None:
        super().__init__()
        self.taps, self.stride, self.slope = taps, stride, np.float32(slope)

    def forward(self, signals: Block) -> Block:
        self.signals, (count, length, channels) = signals, signals.shape
        patches = self._block("patches", signals, count, math.ceil(length / self.stride), self.taps * channels)
        shared.unfold(signals.bits, self.stride, 1, self.slope, patches.bits)
        return patches

    def backward(self, gradient: Block) -> Block:
        signals = self.signals.bits[-gradient.shape[0] :]
        passed = self._block("passed", gradient, *signals.shape)
        shared.fold(gradient.bits, self.stride, 1, _NO_BIAS, signals, self.slope, passed.bits)
        return passed


class Neighbours(Layer):
    """The transpose of `Patches`: each place sums what its neighbours have for it, and the bias."""

    def __init__(self, taps: int, bias: Tensor, repeats: int, adam: Adam) -> None:
        super().__init__()
        self.taps, self.repeats, self.bias = taps, repeats, adam.add(bias)
        self._bias = self.bias.exact.numpy()

    def forward(self, signals: Block) -> Block:
        sums = self._block("sums", signals, *signals.shape[:2], len(self._bias) * self.repeats)
        shared.fold(signals.bits, 1, -1, self._bias, sums.bits, _UNCHANGED, sums.bits)
        return sums

    def backward(self, gradient: Block) -> Block:
        count, length, channels = gradient.shape
        passed = self._block("passed", gradient, count, length, self.taps * channels)
        shared.unfold(gradient.bits, 1, -1, _UNCHANGED, passed.bits)
        return passed

    def learn(self, gradient: Block) -> None:
        loops.column_sums(gradient.bits, self.bias.gradient_bits)


class Product(Layer):
    """Each place times a matrix: `weight`, as `(inputs, outputs)` or, if `transposed`, as `(outputs, inputs)`.

    The last `axes` of the weight make the matrix's second. With `merging`, the matrix is that times the weight's
    first axis. With `flat`, an item is one place.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        adam: Adam,
        *,
        transposed: bool = False,
        axes: int = 1,
        merging: Tensor | None = None,
        flat: bool = False,
    ) -> None:
        super().__init__()
        self.weight, self.bias = adam.add(weight), None if bias is None else adam.add(bias)
        self.merging, self.flat, self.transposed = None if merging is None else merging.to(adam.dtype), flat, transposed
        held, found = self.weight.rounded, self.weight.gradient
        if merging is not None:
            self._unmerged = held.flatten(1), found.flatten(1)
            held, found = (held.new_empty(len(merging), *weight.shape[1:]) for _ in range(2))
            self._merged = held.flatten(1), found.flatten(1)
        held, self._found = (each.view(-1, math.prod(each.shape[-axes:])) for each in (held, found))
        self._matrix = held.T if transposed else held
        self._back, self._bias = self._matrix.T, self.bias.rounded if self.bias else None

    def forward(self, signals: Block) -> Block:
        self.shape, self.rows = signals.shape, signals.tensor.flatten(1) if self.flat else signals.rows
        if self.merging is not None:
            torch.mm(self.merging, self._unmerged[0], out=self._merged[0])
        made = self._block("made", signals, self.shape[0], 1 if self.flat else self.shape[1], self._matrix.shape[1])
        if self._bias is None:
            torch.mm(self.rows, self._matrix, out=made.rows)
        else:
            torch.addmm(self._bias, self.rows, self._matrix, out=made.rows)
        return made

    def backward(self, gradient: Block) -> Block:
        passed = self._block("passed", gradient, gradient.shape[0], *self.shape[1:])
        torch.mm(gradient.rows, self._back, out=passed.tensor.flatten(1) if self.flat else passed.rows)
        return passed

    def learn(self, gradient: Block) -> None:
        left, right = (gradient.rows, self.rows) if self.transposed else (self.rows, gradient.rows)
        torch.mm(left.T, right, out=self._found)
        if self.merging is not None:
            torch.mm(self.merging.T, self._merged[1], out=self._unmerged[1])
        if self.bias:
            loops.column_sums(gradient.bits, self.bias.gradient_bits)


class Pool(Layer):
    """Max pooling by two, and a ReLU."""

    def forward(self, signals: Block) -> Block:
        self.signals, (count, length, channels) = ordered(signals.bits), signals.shape
        pooled = self._block("pooled", signals, count, length // 2, channels)
        shared.pool(self.signals, ordered(pooled.bits))
        return pooled

    def backward(self, gradient: Block) -> Block:
        signals = self.signals[-gradient.shape[0] :]
        passed = self._block("passed", gradient, *signals.shape)
        shared.unpool(gradient.bits, signals, passed.bits)
        return passed


class Norm(Layer):
    """A leaky ReLU, and `norm` by the batch's own statistics. Its gradient needs that of every item."""

    def __init__(self, norm: nn.BatchNorm2d, slope: float, adam: Adam) -> None:
        super().__init__()
        self.gain, self.shift = adam.add(norm.weight), adam.add(norm.bias)
        self.slope, self.least = np.float32(slope), norm.eps
        self._gain, self._shift = self.gain.exact.numpy(), self.shift.exact.numpy()

    def forward(self, signals: Block) -> Block:
        self.signals, made = signals.bits, self._block("made", signals, *signals.shape)
        self.moments = loops.normalise(self.signals, self.slope, self._gain, self._shift, self.least, made.bits)
        return made

    def backward(self, gradient: Block) -> Block:
        passed = self._block("passed", gradient, *gradient.shape)
        self._own = loops.denormalise(gradient.bits, self.signals, self.slope, self._gain, self.moments, passed.bits)
        return passed

    def learn(self, gradient: Block) -> None:
        for weights, found in zip((self.gain, self.shift), torch.from_numpy(self._own), strict=True):
            weights.gradient.copy_(found)
