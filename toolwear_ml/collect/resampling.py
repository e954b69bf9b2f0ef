"""Evenly spaced rows from values that are sent only when they change."""

from collections.abc import Callable, Iterator, Sequence

from toolwear_ml.collect.feed import Observation, number
from toolwear_ml.collect.records import Cut

# The times of this century are exact to about a microsecond as floats.
_TOLERANCE_S = 2e-6


def header(channels: Sequence[str]) -> str:
    return ",".join(["time_s", *channels]) + "\n"


def row(index: int, cells: Sequence[str], rate_hz: float) -> str:
    return ",".join([f"{index / rate_hz:.10g}", *cells]) + "\n"


def rows_until(
    cut: Cut, start: float, until: float, values: Sequence[Observation | None], rate_hz: float
) -> Iterator[str]:
    """Lengthen the cut by the time from `start` to `until`, in which `values` hold, and yield its new rows."""
    origin = start - cut.seconds
    cut.seconds, cut.end = cut.seconds + max(0, until - start), until
    if cut.rows / rate_hz >= cut.seconds - _TOLERANCE_S:
        return
    signals = [_signal(value) for value in values]
    while cut.rows / rate_hz < cut.seconds - _TOLERANCE_S:
        yield row(cut.rows, [signal(origin + cut.rows / rate_hz) for signal in signals], rate_hz)
        cut.rows += 1


def _signal(observation: Observation | None) -> Callable[[float], str]:
    """Return a cell for each time. A time series' last sample holds for as long again as the series, and no longer."""
    if not (observation and observation.value and observation.rate_hz):
        cell = _cell(observation.value if observation else None)
        return lambda _: cell
    samples, first, rate_hz = observation.value.split(), observation.time, observation.rate_hz

    def at(time: float) -> str:
        index = max(0, int((time - first + _TOLERANCE_S) * rate_hz))
        return _cell(samples[min(index, len(samples) - 1)] if index < 2 * len(samples) else None)

    return at


def _cell(text: str | None) -> str:
    value = number(text)
    return "nan" if value is None else f"{value:.9g}"
