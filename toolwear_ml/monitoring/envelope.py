"""What a model was trained on, and the cuts that lie clearly outside it."""

from collections.abc import Iterator
from typing import Self

import pandas as pd
from pydantic import BaseModel, ConfigDict

from toolwear_ml.monitoring.inputs import conditions
from toolwear_ml.monitoring.likeness import Likeness
from toolwear_ml.monitoring.steps import step_limits
from toolwear_ml.operations import OPERATION, Operations
from toolwear_ml.records import CutTable, Fault

_MARGIN_OF_VALUE = 0.15
_MARGIN_OF_RANGE = 0.25
_MOST_NAMED, _MOST_KINDS = 6, 20
_REMEDY = "Trust the estimate less, and measure this cutter's wear so that the next model learns from it."


class Envelope(BaseModel):
    """`ranges` holds the numeric cutting conditions, and `choices` those that are text.

    `steps` is the change of log size from one cut to the next that each channel seldom exceeds.
    Signals are compared at the common level of the `operations`, which a model of an earlier version lacks.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    signals: Likeness
    ranges: dict[str, tuple[float, float]]
    choices: dict[str, list[str]]
    steps: dict[str, float] = {}
    operations: Operations | None = None

    @classmethod
    def fit(cls, table: CutTable) -> Self:
        """Give it the training cutters alone."""
        operations = Operations.fit(table)
        table = operations.levelled(table)
        known = _conditions(table).drop(columns=OPERATION, errors="ignore").dropna(axis="columns", how="all")
        numbers = known.select_dtypes("number")
        return cls(
            signals=Likeness.fit(table),
            ranges={str(name): (values.min(), values.max()) for name, values in numbers.items()},
            choices={
                str(name): sorted(set(map(str, values.dropna())))
                for name, values in known.drop(columns=numbers.columns).items()
            },
            steps=step_limits(table),
            operations=operations,
        )

    def levelled(self, table: CutTable) -> CutTable:
        """Return the table as the monitors compare it: as if all its cuts were of one operation."""
        return self.operations.levelled(table) if self.operations else table

    def faults(self, table: CutTable) -> list[Fault]:
        """A fault for each unfamiliar channel and condition of each usable cut, in the table's order."""
        if not len(table.summaries):
            return []
        levelled = self.levelled(table)
        faults = [*self._new_operations(table), *(self.signals.faults(levelled) if len(levelled.summaries) else [])]
        for name, values in _conditions(table).items():
            for (cutter, cut), cause in self._new_values(str(name), values.dropna()):
                faults.append(Fault("unfamiliar", f"{cause}. {_REMEDY}", cutter, int(cut)))
        return sorted(faults, key=lambda fault: (fault.cutter, fault.cut))

    @property
    def varying(self) -> list[str]:
        """The conditions that differed in training, other than texts such as a serial number that are mostly new."""
        texts = [name for name, known in self.choices.items() if 1 < len(known) <= _MOST_KINDS]
        numbers = [name for name, (low, high) in self.ranges.items() if low < high]
        return [name for name in texts + numbers if not (self.operations and name in self.operations.implied)]

    def _new_operations(self, table: CutTable) -> Iterator[Fault]:
        if self.operations is None or OPERATION not in table.labels:
            return
        trained = _named(sorted(filter(None, self.operations.levels))) or "cuts that name none"
        for (cutter, cut), name in self.operations.unknown(table.labels).items():
            message = f"The operation is {name}, but the model was trained on {trained}. {_REMEDY}"
            yield Fault("unfamiliar", message, cutter, int(cut))

    def _new_values(self, name: str, values: pd.Series) -> Iterator[tuple[tuple[str, int], str]]:
        if name in self.ranges:
            low, high = self.ranges[name]
            below, above = (max(_MARGIN_OF_VALUE * abs(end), _MARGIN_OF_RANGE * (high - low)) for end in (low, high))
            familiar = pd.to_numeric(values, errors="coerce").between(low - below, high + above)
            trained = f"{low:g}" if low == high else f"{low:g} to {high:g}"
        elif 0 < len(self.choices.get(name, ())) <= _MOST_KINDS:
            familiar, trained = values.astype(str).isin(self.choices[name]), _named(self.choices[name])
        else:
            return
        for key, value in values[~familiar].items():
            shown = f"{value:g}" if isinstance(value, float) else value
            yield key, f"{name} is {shown}, but the model was trained on {trained}"


class OpenEnvelope(Envelope):
    """That of no training: nothing is unfamiliar, and each tool's own cuts tell the levels of its operations."""

    numbers: list[str]

    @classmethod
    def of(cls, table: CutTable) -> Self:
        numbers = conditions(table).drop(columns=OPERATION, errors="ignore").select_dtypes("number")
        signals = Likeness(sizes={}, examples=[], tolerances=[])
        return cls(signals=signals, ranges={}, choices={}, operations=Operations(), numbers=list(map(str, numbers)))

    def faults(self, table: CutTable) -> list[Fault]:
        return []

    @property
    def varying(self) -> list[str]:
        """Any condition that is a number. A text may be a serial number, which would excuse every step."""
        return self.numbers


def _named(known: list[str]) -> str:
    return ", ".join(known) if len(known) <= _MOST_NAMED else f"{len(known)} others"


def _conditions(table: CutTable) -> pd.DataFrame:
    known = conditions(table)
    if table.rig.spindle_rpm and "spindle_rpm" not in known:
        return known.assign(spindle_rpm=table.rig.spindle_rpm)
    return known
