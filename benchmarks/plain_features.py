"""The baseline for `toolwear run --until features`: what a user would write, on every core.

It is told where each cut's in-cut stretch lies, and so is spared the cleaning.
"""

import json
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pywt
from pyts.image import GramianAngularField

CHANNELS = ["Fx", "Fy", "Fz", "Vx", "Vy", "Vz", "AE"]
SCALES = pywt.central_frequency("morl") / np.geomspace(0.45, 3 / 250, 64)


def windows_of(signals: np.ndarray, length: int, most: int) -> np.ndarray:
    slots = signals.shape[1] // length
    first, count = (signals.shape[1] - slots * length) // 2, min(most, slots)
    starts = first + length * ((np.arange(count) + 0.5) * slots / count).astype(int)
    return np.stack([signals[:, start : start + length] for start in starts])


def summary_of(cut: pd.DataFrame) -> pd.DataFrame:
    packets = pywt.WaveletPacket(cut.to_numpy().T, "haar", maxlevel=3).get_level(3, "freq")
    energy = pd.DataFrame(
        {f"band{n}": (packet.data**2).sum(axis=1) for n, packet in enumerate(packets, 1)}, cut.columns
    )
    summary = cut.agg(["max", "min", "mean", "std", "skew", "kurt"]).T
    summary = summary.assign(peak=cut.abs().max(), mean_abs=cut.abs().mean(), rms=(cut**2).mean() ** 0.5)
    return summary.assign(range=summary["max"] - summary["min"]).join(energy.div(energy.sum(axis=1), axis=0))


def process(file: str, start: int, samples: int, out: str) -> None:
    cut = pd.read_csv(file, names=CHANNELS, dtype=np.float32).interpolate().iloc[start : start + samples]
    stem, signals = Path(out) / Path(file).stem, cut.to_numpy().T
    cut.to_parquet(f"{stem}.parquet")
    summary_of(cut).to_parquet(f"{stem}-summary.parquet")

    windows = windows_of(signals, 250, 14)
    parts = np.lib.stride_tricks.sliding_window_view(windows, 16, axis=-1)[:, :, ::4]
    deviation = np.abs(parts - parts.mean(-1, keepdims=True)).mean(-1)
    statistics = [parts.max(-1), parts.min(-1), parts.mean(-1), parts.sum(-1), deviation]
    statistics += [np.sqrt((parts**2).mean(-1)), parts.std(-1, ddof=1)]
    cwt = np.moveaxis(pywt.cwt(windows.astype(float), SCALES, "morl", method="fft", precision=18)[0], 0, 2)
    cwt = cwt.astype(np.float32)
    np.savez(f"{stem}-views.npz", time=np.stack(statistics, axis=2), fft=np.abs(np.fft.rfft(windows)), cwt=cwt)

    forces = windows_of(signals[:3], 2019, 95)
    images = np.empty((len(forces), 3, 256, 256), np.uint8)
    for number, window in enumerate(forces):
        images[number] = (GramianAngularField(256).transform(window) + 1) * 127.5 + 0.5
    np.save(f"{stem}-images.npy", images)


if __name__ == "__main__":
    plan, out = Path(sys.argv[1]), sys.argv[2]
    cuts = [(*cut, out) for cut in json.loads(plan.read_text())]
    process(*cuts[0])
    began = time.perf_counter()
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.starmap(process, cuts)
    plan.with_suffix(".seconds").write_text(str(time.perf_counter() - began))
