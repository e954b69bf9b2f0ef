"""One window beside its three views."""

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from toolwear_ml import views
from toolwear_ml.data.rig import Rig
from toolwear_ml.report.pictures import png
from toolwear_ml.settings import Settings


def views_png(windows: NDArray[np.float32], rig: Rig, settings: Settings) -> bytes:
    middle = windows[len(windows) // 2]
    channel = int(np.isnan(middle[:, 0]).argmin())
    window = torch.from_numpy(middle[channel] - middle[channel].mean())[None, None]
    samples = window.shape[-1]
    figure = Figure(figsize=(8, 2.1))
    figure.subplots_adjust(0.06, 0.22, 0.99, 0.76, wspace=0.25)
    time, spectrum, scalogram = figure.subplots(1, 3)
    for name, values in zip(views.STATISTICS, views.window_statistics(window)[0, 0], strict=True):
        if name != "sum":
            time.plot(values, linewidth=0.9)
    time.set(title="window statistics", xlabel="position")
    spectrum.plot(np.fft.rfftfreq(samples, 1 / (rig.sample_rate_hz or 1)), views.fft(window)[0, 0], linewidth=0.9)
    spectrum.set(title="FFT", xlabel="Hz")
    scales = views.scales_below_nyquist(settings.cwt_scales, samples)
    scalogram.imshow(views.cwt(window, scales)[0, 0].abs(), aspect="auto")
    scalogram.set(title="CWT", xlabel="sample", yticks=[])
    figure.suptitle(rig.channels[channel] + (" (simulated)" if rig.simulated else ""), parse_math=False)
    return png(figure, dpi=75)
