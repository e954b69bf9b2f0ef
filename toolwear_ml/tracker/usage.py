"""What is known without a sensor: a cutter's age and the conditions it has cut under."""

from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.operations import OPERATION
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.cuts import cutter_numbers
from toolwear_ml.tracker.stored import Array, Stored


class Condition(Stored):
    """A numeric condition, or with `category` whether a text condition has that value."""

    name: str
    category: str | None = None
    centre: float
    spread: float
    lowest: float
    highest: float

    def scaled(self, values: Array) -> Array:
        margin = CONSTANTS.condition_margin * self.spread
        return (values.clip(self.lowest - margin, self.highest + margin) - self.centre) / self.spread


class Usage(Stored):
    """Age is minutes where every training cutter has them, else cuts, divided by the median life `span`."""

    in_minutes: bool
    span: float
    oldest: float
    age_per_cut: float
    pace_spread: float
    oldest_cut: float | None
    conditions: tuple[Condition, ...]

    @classmethod
    def fit(cls, labels: pd.DataFrame) -> Self:
        labels = with_shared_conditions(labels)
        cuts = _cut_numbers(labels).groupby("cutter").max().clip(lower=1)
        minutes = _minutes(labels).groupby("cutter").max()
        in_minutes = bool(minutes.notna().all() and minutes.median() > 0)
        lives = minutes if in_minutes else cuts
        span = float(lives.median())
        names = labels.columns.drop(["wear_um", "minutes"], errors="ignore")
        return cls(
            in_minutes=in_minutes,
            span=span,
            oldest=lives.max() / span,
            age_per_cut=lives.sum() / cuts.sum() / span,
            pace_spread=np.log((lives / cuts)[lives > 0]).std(ddof=0),
            oldest_cut=cuts.max(),
            conditions=tuple(condition for name in names for condition in _varying(labels[name])),
        )

    def require_inputs(self, labels: pd.DataFrame) -> None:
        needed = [*(["minutes"] if self.in_minutes else []), *(item.name for item in self.conditions)]
        if missing := [name for name in dict.fromkeys(needed) if name not in labels]:
            raise InputError(
                f"conditions.csv: the model was trained with {', '.join(missing)}, which these cuts lack. "
                "Add the column to the conditions.csv beside the cutter's folder."
            )
        texts = {item.name for item in self.conditions if item.category is not None}
        for name in needed:
            values = labels[name] if name in texts else _numbers(labels[name], None)
            if values.hasnans and not (known := values.notna().groupby("cutter").any()).all():
                raise InputError(
                    f"conditions.csv: the model needs {name}, and {known.idxmin()} has no usable value "
                    "for it. Add that cutter's row."
                )

    def ages(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Return the `age` at each cut, and the `pace` (age a cut) to expect from there on."""
        cuts = labels.index.get_level_values("cut").to_numpy(float)
        age = cuts / self.span
        if self.in_minutes:
            cutter, logged = cutter_numbers(labels), np.maximum(_minutes(labels).to_numpy(), 0) / self.span
            known = pd.DataFrame(np.c_[logged, np.where(np.isnan(logged), np.nan, cuts)])
            logged, logged_at = np.nan_to_num(known.groupby(cutter).ffill().to_numpy()).T
            age = pd.Series(logged + (cuts - logged_at) * self.age_per_cut).groupby(cutter).cummax().to_numpy()
        prior = CONSTANTS.pace_prior_cuts
        return pd.DataFrame({"age": age, "pace": (age + prior * self.age_per_cut) / (cuts + prior)}, labels.index)

    def exposure(self, labels: pd.DataFrame) -> Array:
        """Return each scaled condition, averaged over the cutter's cuts so far: `(cuts, conditions)`."""
        if not (scaled := self._scaled(labels)).size:
            return scaled
        sums = pd.DataFrame(np.c_[np.nan_to_num(scaled), ~np.isnan(scaled)]).groupby(cutter_numbers(labels)).cumsum()
        total, count = np.hsplit(sums.to_numpy(), 2)
        return total / np.maximum(count, 1)

    def departure(self, labels: pd.DataFrame) -> Array:
        """Return how far a cut's conditions are from its cutter's usual ones, which moves signals but not wear."""
        return np.nan_to_num(self._scaled(labels) - self.exposure(labels))

    def unfamiliar(self, labels: pd.DataFrame) -> Array:
        """Return 1 from the first cut with a text value that training never saw, or a number far out of range."""
        strange = np.zeros(len(labels), bool)
        for item in self.conditions:
            column = labels[item.name]
            if item.category is None:
                numbers = _numbers(column, None).to_numpy()
                beyond = np.abs(numbers - numbers.clip(item.lowest, item.highest))
                strange |= beyond > CONSTANTS.unfamiliar_spreads * item.spread
            else:
                seen = [other.category for other in self.conditions if other.name == item.name]
                strange |= column.notna().to_numpy() & ~column.astype(str).isin(seen).to_numpy()
        return pd.Series(strange).groupby(cutter_numbers(labels)).cummax().to_numpy(float)

    def _scaled(self, labels: pd.DataFrame) -> Array:
        """Return `(cuts, conditions)`. A condition that is not given is as it last was."""
        scaled = np.empty((len(labels), len(self.conditions)))
        for number, item in enumerate(self.conditions):
            scaled[:, number] = item.scaled(_numbers(labels[item.name], item.category).to_numpy())
        has_gaps = np.isnan(scaled).any()
        return pd.DataFrame(scaled).groupby(cutter_numbers(labels)).ffill().to_numpy() if has_gaps else scaled


def with_shared_conditions(labels: pd.DataFrame) -> pd.DataFrame:
    """Drop the conditions that some cutter lacks: a model that used them would refuse that cutter."""
    return labels.loc[:, labels.notna().groupby("cutter").any().all() | labels.columns.isin(["wear_um", OPERATION])]


def _cut_numbers(labels: pd.DataFrame) -> pd.Series:
    return pd.Series(labels.index.get_level_values("cut"), labels.index, dtype=float)


def _minutes(labels: pd.DataFrame) -> pd.Series:
    return _numbers(labels.get("minutes", pd.Series(np.nan, labels.index)), None)


def _numbers(column: pd.Series, category: str | None) -> pd.Series:
    if category is not None:
        numbers = np.where(column.isna(), np.nan, column.astype(str).to_numpy() == category)
    else:
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), column.index)


def _varying(column: pd.Series) -> list[Condition]:
    numeric = pd.api.types.is_numeric_dtype(column)
    if not numeric and column.nunique() > CONSTANTS.most_categories:
        return []
    found = []
    for category in [None] if numeric else sorted(column.dropna().astype(str).unique()):
        values = _numbers(column, category).dropna()
        if values.nunique() > 1:
            found.append(
                Condition(
                    name=str(column.name),
                    category=category,
                    centre=values.mean(),
                    spread=values.std(ddof=0) if numeric else 0.5,
                    lowest=values.min(),
                    highest=values.max(),
                )
            )
    return found
