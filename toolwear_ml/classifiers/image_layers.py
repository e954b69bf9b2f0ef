"""The image networks' layers, in forms that compute the usual functions with fewer passes over memory."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import pad

_ALIGNMENT = 8
"""A GPU's matrix units want rows in multiples of this."""
_RESPONSE_WEIGHT = 0.001 / 9


def same_padding(side: int, kernel: int, stride: int) -> tuple[int, int, int]:
    """TensorFlow's `same` rule: the padding before and after, and the side that results."""
    result = math.ceil(side / stride)
    padding = max((result - 1) * stride + kernel - side, 0)
    return padding // 2, padding - padding // 2, result


def _is_a_cpu_step(maps: Tensor) -> bool:
    """Prediction takes no gradient, and so never imports the compiled layers."""
    return maps.is_cpu and maps.requires_grad and maps.dtype in (torch.bfloat16, torch.float32)


class Pooling(nn.MaxPool2d):
    """3 × 3 max pooling of stride two, for maps that have a ReLU before or after it."""

    def __init__(self, before: int) -> None:
        super().__init__(3, 2, before, ceil_mode=before == 0)

    def forward(self, maps: Tensor) -> Tensor:
        if not _is_a_cpu_step(maps):
            return super().forward(maps)
        from toolwear_ml.fused.maps import RectifiedPool

        return RectifiedPool.apply(maps, self.padding)


class FactoredConvolution(nn.Conv2d):
    """A `same` convolution of the images `left.mT @ right`, which it never forms.

    It takes `(n, channels, 2 × rank, size)`: `left`, then `right`. One product runs every row of every kernel
    along `right`, and a second sums those rows along `left`.
    """

    bias: nn.Parameter

    def forward(self, factors: Tensor) -> Tensor:
        kernel, stride = self.kernel_size[0], self.stride[0]
        before, after, side = same_padding(factors.shape[-1], kernel, stride)
        patches = pad(factors, (before, after)).unfold(-1, kernel, stride).permute(0, 3, 2, 1, 4)
        # Columns of ones carry the bias through both products, which saves two passes over the maps.
        left, right = (pad(half.flatten(2), (0, _ALIGNMENT), value=1) for half in patches.chunk(2, dim=2))
        weights = self.weight.repeat(1, factors.shape[2] // 2, 1, 1)
        apart = torch.eye(weights.shape[1], device=weights.device)
        blocks = (weights[:, :, :, None] * apart[:, None, :, None]).flatten(3).flatten(1, 2)
        bias = self.bias[:, None, None].expand(-1, _ALIGNMENT, _ALIGNMENT) / _ALIGNMENT**2
        blocks = torch.cat([pad(blocks, (0, _ALIGNMENT)), pad(bias, (blocks.shape[2], 0))], dim=1)
        rows = nn.functional.linear(right, blocks.flatten(0, 1)).view(len(factors), -1, left.shape[2])
        return _SumAlong.apply(left.to(rows.dtype), rows).unflatten(2, (side, -1)).movedim(-1, 1)


class _SumAlong(torch.autograd.Function):
    """`left @ rows.mT`, whose gradient for `rows` comes laid out as they are. Autograd's would be copied."""

    @staticmethod
    def forward(context: Any, left: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(left)
        return left @ rows.mT

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient.mT @ context.saved_tensors[0]


class SpectralConvolution(nn.Conv2d):
    """Of stride one. A CPU's training step multiplies Fourier transforms: of whole maps if small, else of columns.

    It is given maps with any uneven padding, one row and one column at the end, already added.
    """

    bias: nn.Parameter

    def forward(self, maps: Tensor) -> Tensor:
        if not _is_a_cpu_step(maps):
            return super().forward(maps)
        kernel, before = self.kernel_size[0], int(self.padding[0])
        side = maps.shape[2] + 2 * before - kernel + 1
        axes, convolve = (2, self._whole) if side <= kernel else (1, self._by_columns)
        made = convolve(maps[:, :, :side], *_fourier_matrices(side, kernel, before, axes, maps.dtype))
        return (made.contiguous() + self.bias).movedim(-1, 1)

    def _whole(self, maps: Tensor, of_maps: Tensor, of_kernels: Tensor, back: Tensor) -> Tensor:
        count, inputs, side, _ = maps.shape
        spectra = (of_maps @ maps[..., :side].permute(2, 3, 0, 1).reshape(side**2, -1)).view(-1, count, inputs)
        filters = of_kernels @ self.weight.permute(2, 3, 0, 1).reshape(of_kernels.shape[1], -1)
        products = spectra @ filters.view(len(spectra), -1, inputs).mT
        return (back @ products.flatten(1)).view(side, side, count, -1).permute(2, 0, 1, 3)

    def _by_columns(self, maps: Tensor, of_maps: Tensor, of_kernels: Tensor, back: Tensor) -> Tensor:
        (count, inputs, side, width), (products, kernel) = maps.shape, of_kernels.shape
        spectra = (of_maps @ maps.permute(2, 0, 3, 1).reshape(side, -1)).view(products, -1, inputs)
        spectra = spectra.transpose(0, 1).reshape(count, 1, width, -1).movedim(-1, 1)
        filters = (of_kernels @ self.weight.permute(2, 0, 3, 1).reshape(kernel, -1)).view(-1, 1, kernel, inputs)
        padding = (0, int(self.padding[1]))
        rows = nn.functional.conv2d(spectra, filters.movedim(-1, 1), padding=padding, groups=products)
        rows = rows.movedim(1, -1).reshape(count * side, products, -1).transpose(0, 1).reshape(products, -1)
        return (back @ rows).view(side, count, side, -1).transpose(0, 1)


@cache
def _fourier_matrices(side: int, kernel: int, before: int, axes: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Return real matrices for which `back @ ((of_maps @ map) * (of_kernels @ kernel))` convolves along those axes.

    Of two conjugate frequencies one is kept, and its complex product is Gauss's three real ones.
    """

    def grid(size: int) -> NDArray[np.int64]:
        return np.indices((size,) * axes).reshape(axes, -1).T

    period = side + max(before, kernel - 1 - before)
    own, conjugate = (each % period @ period ** np.arange(axes) for each in (grid(period), -grid(period)))
    kept, is_pair = grid(period)[own <= conjugate], (own < conjugate)[own <= conjugate]
    maps = np.exp(-2j * np.pi / period * kept @ grid(side).T)
    kernels = np.exp(2j * np.pi / period * kept @ (grid(kernel) - before).T)
    back = maps.conj() * (1 + is_pair[:, None]) / period**axes
    matrices = (
        np.vstack([maps.real + maps.imag, maps.real[is_pair], maps.imag[is_pair]]),
        np.vstack([kernels.real, (kernels.imag - kernels.real)[is_pair], (kernels.real + kernels.imag)[is_pair]]),
        np.vstack([back.real - back.imag, -back.imag[is_pair], -back.real[is_pair]]).T,
    )
    return tuple(torch.tensor(each).to(dtype).contiguous() for each in matrices)


class ResponseNorm(nn.Module):
    """Local response normalisation as one banded product, many times faster than torch's pooling form.

    For `large` maps its gradient is a closed form, which takes half the passes of autograd's.
    """

    band: Tensor

    def __init__(self, channels: int, large: bool = False) -> None:
        super().__init__()
        self.large = large
        band = torch.ones(channels, channels).triu(-4).tril(4) * _RESPONSE_WEIGHT
        self.register_buffer("band", band, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        if _is_a_cpu_step(maps):
            from toolwear_ml.fused.maps import Normalise

            return Normalise.apply(maps.movedim(1, -1), _RESPONSE_WEIGHT).movedim(-1, 1)
        pixels, band = maps.movedim(1, -1), self.band.to(maps.dtype)
        # On a GPU, autocast would raise the roots, and so every later pass, to float32.
        with torch.autocast(maps.device.type, enabled=False):
            return (_Normalise.apply(pixels, band) if self.large else _normalise(pixels, band)[0]).movedim(-1, 1)


def _normalise(pixels: Tensor, band: Tensor) -> tuple[Tensor, Tensor]:
    inverse_root = (1 + (pixels * pixels) @ band).rsqrt()
    return pixels * inverse_root * inverse_root.sqrt(), inverse_root


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pixels: Tensor, band: Tensor) -> Tensor:
        normalised, inverse_root = _normalise(pixels, band)
        context.save_for_backward(pixels, band, inverse_root)
        return normalised

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        pixels, band, inverse_root = context.saved_tensors
        direct = inverse_root.sqrt().mul_(inverse_root).mul_(gradient)
        through_neighbours = (direct * pixels).mul_(inverse_root).mul_(inverse_root) @ band
        return direct.addcmul_(pixels, through_neighbours, value=-1.5), None
