"""What is fixed about a machine, its sensors and its wear limits."""

import math
from typing import Self

from pydantic import BaseModel, ConfigDict

from toolwear_ml.errors import InputError

_STAGE_NAMES = {
    2: ("usable", "failure"),
    3: ("initial", "uniform", "failure"),
    4: ("initial", "uniform", "severe", "failure"),
}
_SLOW_HZ = 50


def is_slow(sample_rate_hz: float | None) -> bool:
    """Return whether signals at this rate are a controller's levels, such as load, rather than waveforms."""
    return sample_rate_hz is not None and sample_rate_hz <= _SLOW_HZ


class Rig(BaseModel):
    """A rig on which no wear is measured need have no limits.

    `split_cuts` is True where files are long recordings, and False where each is one cut whatever air it holds.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: tuple[str, ...]
    sample_rate_hz: float | None
    stage_limits_um: tuple[float, ...] = ()
    wear_limit_um: float | None = None
    spindle_rpm: float | None = None
    simulated: bool = False
    split_cuts: bool | None = None

    @property
    def brief(self) -> str:
        limit = f", limit {self.wear_limit_um:g} µm" if self.wear_limit_um else ""
        return f"{len(self.channels)} channels{limit}{', SIMULATED' if self.simulated else ''}"

    @property
    def limit_um(self) -> float:
        """The wear limit, for whatever deals in measured wear."""
        if self.wear_limit_um is None:
            raise InputError(
                "Measured wear needs limits. Give wear_unit, stage_limits and wear_limit in toolwear.toml."
            )
        return self.wear_limit_um

    @property
    def stage_names(self) -> tuple[str, ...]:
        count = len(self.stage_limits_um) + 1
        return _STAGE_NAMES.get(count) or tuple(f"stage {number + 1}" for number in range(count))

    def has_channels_of(self, other: Self) -> bool:
        return set(self.channels) == set(other.channels)

    def has_rate_of(self, other: Self) -> bool:
        """A summary need not state its sample rate, and an unknown rate is not another one."""
        ours, theirs = self.sample_rate_hz, other.sample_rate_hz
        return not ours or not theirs or math.isclose(ours, theirs, rel_tol=1e-3)

    def require_same(self, other: Self) -> None:
        """Refuse cuts from `other` for a model that was trained on this rig."""
        remedy = "Use cuts from the rig that it was trained on, or train a model for this one."
        if not other.has_channels_of(self):
            raise InputError(
                f"These cuts have the channels {', '.join(other.channels)}, "
                f"but the model was trained on {', '.join(self.channels)}. {remedy}"
            )
        if not other.has_rate_of(self):
            theirs, ours = other.sample_rate_hz, self.sample_rate_hz
            raise InputError(
                f"These cuts have a sample rate of {theirs:g} Hz, but the model was trained at {ours:g} Hz. {remedy}"
            )
