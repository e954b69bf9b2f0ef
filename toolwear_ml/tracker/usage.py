"""What is known without a sensor: a cutter's age and the conditions it has cut under."""

from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.operations import OPERATION
from toolwear_ml.tracker.constants import CONSTANTS
from toolwear_ml.tracker.stored import Array, Stored


class Condition(Stored):
    """A numeric condition, or with `category` whether a text condition has that value."""

    name: str
    category: str | None = None
    centre: float
    spread: float
    lowest: float
    highest: float

    def scaled(self, labels: pd.DataFrame) -> pd.Series:
        values = _numbers(labels[self.name], self.category).groupby("cutter").ffill()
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
            known = values.notna().groupby("cutter").any()
            if not known.all():
                raise InputError(
                    f"conditions.csv: the model needs {name}, and {known.idxmin()} has no usable value "
                    "for it. Add that cutter's row."
                )

    def ages(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Return the `age` at each cut, and the `pace` (age a cut) to expect from there on."""
        cuts = _cut_numbers(labels)
        age = cuts / self.span
        if self.in_minutes:
            logged = _minutes(labels).clip(lower=0) / self.span
            logged_at = cuts.where(logged.notna()).groupby("cutter").ffill().fillna(0)
            age = logged.groupby("cutter").ffill().fillna(0) + (cuts - logged_at) * self.age_per_cut
            age = age.groupby("cutter").cummax()
        prior = CONSTANTS.pace_prior_cuts
        return pd.DataFrame({"age": age, "pace": (age + prior * self.age_per_cut) / (cuts + prior)})

    def exposure(self, labels: pd.DataFrame) -> Array:
        """Return each scaled condition, averaged over the cutter's cuts so far: `(cuts, conditions)`."""
        scaled = self._scaled(labels)
        count = scaled.notna().astype(float).groupby("cutter").cumsum().clip(lower=1)
        return (scaled.fillna(0).groupby("cutter").cumsum() / count).to_numpy(float)

    def departure(self, labels: pd.DataFrame) -> Array:
        """Return how far a cut's conditions are from its cutter's usual ones, which moves signals but not wear."""
        return np.nan_to_num(self._scaled(labels).to_numpy(float) - self.exposure(labels))

    def unfamiliar(self, labels: pd.DataFrame) -> Array:
        """Return 1 from the first cut with a text value that training never saw, or a number far out of range."""
        strange = pd.Series(False, labels.index)
        for item in self.conditions:
            column = labels[item.name]
            if item.category is None:
                numbers = _numbers(column, None)
                strange |= (
                    numbers - numbers.clip(item.lowest, item.highest)
                ).abs() > CONSTANTS.unfamiliar_spreads * item.spread
            else:
                seen = [other.category for other in self.conditions if other.name == item.name]
                strange |= column.notna() & ~column.astype(str).isin(seen)
        return strange.groupby("cutter").cummax().to_numpy(float)

    def _scaled(self, labels: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(dict(enumerate(item.scaled(labels) for item in self.conditions)), labels.index)


def with_shared_conditions(labels: pd.DataFrame) -> pd.DataFrame:
    """Drop the conditions that some cutter lacks: a model that used them would refuse that cutter."""
    return labels.loc[:, labels.notna().groupby("cutter").any().all() | labels.columns.isin(["wear_um", OPERATION])]


def _cut_numbers(labels: pd.DataFrame) -> pd.Series:
    return pd.Series(labels.index.get_level_values("cut"), labels.index, dtype=float)


def _minutes(labels: pd.DataFrame) -> pd.Series:
    return _numbers(labels.get("minutes", pd.Series(np.nan, labels.index)), None)


def _numbers(column: pd.Series, category: str | None) -> pd.Series:
    if category is not None:
        return (column.astype(str) == category).astype(float).where(column.notna())
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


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
