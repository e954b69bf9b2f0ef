"""The GAN paper's classifier (its Table 4), on one view of a window."""

import math

import torch
from torch import Tensor, nn

from toolwear_ml.classifiers.base import Network
from toolwear_ml.layers import Standardise, as_rows, row_convolution
from toolwear_ml.plugins import Plugin
from toolwear_ml.settings import Settings
from toolwear_ml.views.named import VIEW_BY_NAME, plugged_view


class ViewCNN(Network):
    """Raw windows `(n, channels, samples)` to stage logits."""

    def __init__(self, view: str | Plugin, channels: int, samples: int, stages: int, settings: Settings) -> None:
        super().__init__(stages)
        self.view = plugged_view(view) if isinstance(view, Plugin) else VIEW_BY_NAME[view]
        self.settings = settings
        self.window_scale = Standardise(channels)
        _, features, length = self._expand(torch.zeros(1, channels, samples)).shape
        self.view_scale = Standardise(features)

        first = 2 ** (math.ceil(math.log2(2 * channels)) + 1)
        blocks: list[nn.Module] = []
        # Pooling before the ReLU gives the same maps and gradients for half the work.
        for width in (first, 2 * first, 4 * first, 4 * first):
            blocks += [row_convolution(features, width), nn.MaxPool2d((1, 2)), nn.ReLU()]
            features, length = width, length // 2
        self.layers = nn.Sequential(
            *blocks, nn.Flatten(), nn.Linear(features * length, 512), nn.ReLU(), nn.Linear(512, stages)
        )

    def fit_scales(self, windows: Tensor) -> None:
        self.window_scale.fit(windows)
        self.view_scale.fit(self._expand(windows[:: math.ceil(len(windows) / 256)]))

    def prepare(self, windows: Tensor) -> tuple[Tensor]:
        return (as_rows(self.view_scale(self._expand(windows))),)

    def forward(self, prepared: Tensor) -> Tensor:
        return self.layers(prepared)

    def _expand(self, windows: Tensor) -> Tensor:
        return self.view(self.window_scale(windows), self.settings)
