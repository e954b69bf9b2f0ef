"""Whole-cut statistics of each channel: the row that the wear tracker sees."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from toolwear_ml.plugins import Plugin, by_name
from toolwear_ml.records import CleanedCut, CutTable

_BANDS = tuple(f"band{number}" for number in range(1, 9))
STATISTICS = ("max", "min", "peak", "mean_abs", "range", "mean", "std", "rms", "skew", "kurtosis", *_BANDS)


def _haar_packet_filters() -> NDArray[np.float64]:
    """Level-3 Haar packets are the Walsh functions of 8 samples; more sign changes is a higher band."""
    pair = np.array([[1.0, 1.0], [1.0, -1.0]])
    walsh = np.kron(pair, np.kron(pair, pair))
    return walsh[np.argsort(np.count_nonzero(np.diff(walsh), axis=1))]


_PACKET_FILTERS = _haar_packet_filters()


def added_features() -> tuple[Plugin, ...]:
    return tuple(by_name("feature", STATISTICS).values())


def features_in(table: CutTable) -> tuple[Plugin, ...]:
    """Return the installed features that the table has a column of."""
    channels = table.rig.channels
    return tuple(each for each in added_features() if any(f"{own}_{each.name}" in table.summaries for own in channels))


def summarise(
    cleaned: CleanedCut, features: Iterable[Plugin] = (), sample_rate_hz: float | None = None
) -> dict[str, float]:
    """Return `<channel>_<name>` for `STATISTICS` and `features`, over the samples present; NaN for a bad channel."""
    summary: dict[str, float] = {}
    added = {plugin: plugin.load() for plugin in features}
    for channel, row in zip(cleaned.channels, cleaned.values, strict=True):
        signal = row.astype(np.float64)
        missing = np.isnan(row)
        present = signal[~missing] if missing.any() else signal
        found = _amplitudes(present) | _band_shares(signal) if len(present) else {}
        summary |= {f"{channel}_{name}": float(found.get(name, np.nan)) for name in STATISTICS}
        for plugin, feature in added.items():
            with plugin.blamed():
                value = float(feature(present.copy(), sample_rate_hz)) if len(present) else np.nan
            summary[f"{channel}_{plugin.name}"] = value if np.isfinite(value) else np.nan
    return summary


def _amplitudes(samples: NDArray[np.float64]) -> dict[str, float]:
    high, low, mean = samples.max(), samples.min(), samples.mean()
    centred = samples - mean
    squares = centred * centred
    variance = squares.mean()
    # A channel clipped throughout is flat yet valid, so its shape is neutral rather than unknown.
    flat = high == low
    return {
        "max": high,
        "min": low,
        "peak": max(high, -low),
        "mean_abs": np.abs(samples).mean(),
        "range": high - low,
        "mean": mean,
        "std": np.sqrt(variance),
        "rms": np.sqrt(variance + mean**2),
        "skew": 0.0 if flat else np.einsum("i,i", squares, centred) / len(samples) / variance**1.5,
        "kurtosis": 0.0 if flat else np.einsum("i,i", squares, squares) / len(samples) / variance**2 - 3,
    }


def _band_shares(signal: NDArray[np.float64]) -> dict[str, float]:
    """Each band's share of the energy, the mean included, over the groups of 8 samples without a gap."""
    packets = _PACKET_FILTERS @ signal[: len(signal) // 8 * 8].reshape(-1, 8).T
    whole = ~np.isnan(packets[0])
    if not whole.all():
        packets = packets[:, whole]
    energy = np.einsum("ij,ij->i", packets, packets)
    return dict(zip(_BANDS, energy / energy.sum(), strict=True)) if energy.any() else {}
