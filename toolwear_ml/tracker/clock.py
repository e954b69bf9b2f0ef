"""What is known without a sensor: a cutter's age and the conditions it has cut under."""

from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.tracker.stored import Array, Stored

AGE_TERMS = 4
BENDS = 8
_RUN_IN = 0.01
_CONDITION_MARGIN = 0.5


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
        margin = _CONDITION_MARGIN * self.spread
        return (values.clip(self.lowest - margin, self.highest + margin) - self.centre) / self.spread


class Clock(Stored):
    """Ages are in minutes where every training cutter has them, else in cuts; `span` makes them about 0 to 1."""

    in_minutes: bool
    span: float
    oldest: float
    age_per_cut: float
    conditions: tuple[Condition, ...]

    @classmethod
    def fit(cls, labels: pd.DataFrame) -> Self:
        cuts = _cut_numbers(labels).groupby("cutter").max().clip(lower=1)
        minutes = _minutes(labels).groupby("cutter").max()
        in_minutes = bool(minutes.notna().all() and minutes.median() > 0)
        lives = minutes if in_minutes else cuts
        span = float(lives.median())
        names = labels.columns.difference(["wear_um", "minutes"], sort=False)
        # A condition that some training cutter lacks would make the model refuse cutters like that one.
        names = [name for name in names if labels[name].notna().groupby("cutter").any().all()]
        return cls(
            in_minutes=in_minutes,
            span=span,
            oldest=lives.max() / span,
            age_per_cut=lives.sum() / cuts.sum() / span,
            conditions=tuple(condition for name in names for condition in _varying(labels[name])),
        )

    def require_inputs(self, labels: pd.DataFrame) -> None:
        needed = [*(["minutes"] if self.in_minutes else []), *(item.name for item in self.conditions)]
        if missing := [name for name in dict.fromkeys(needed) if name not in labels]:
            raise InputError(
                f"conditions.csv: the model was trained with {', '.join(missing)}, which these cuts lack. "
                "Add the column to the conditions.csv beside the cutter's folder."
            )
        for name in needed:
            is_text = any(item.name == name and item.category is not None for item in self.conditions)
            known = (
                (labels[name] if is_text else _numbers(labels[name], None)).notna().groupby("cutter").any()
            )
            if not known.all():
                raise InputError(
                    f"conditions.csv: the model needs {name}, and {known.idxmin()} has no usable value for it. "
                    "Add that cutter's row."
                )

    def ages(self, labels: pd.DataFrame) -> pd.DataFrame:
        """`age` at each cut, and the `pace` (age a cut) to expect from there on."""
        cuts = _cut_numbers(labels)
        age = cuts / self.span
        if self.in_minutes:
            logged = _minutes(labels).clip(lower=0) / self.span
            logged_at = cuts.where(logged.notna()).groupby("cutter").ffill().fillna(0)
            age = logged.groupby("cutter").ffill().fillna(0) + (cuts - logged_at) * self.age_per_cut
            age = age.groupby("cutter").cummax()
        return pd.DataFrame({"age": age, "pace": (age + 2 * self.age_per_cut) / (cuts + 2)})

    def exposure(self, labels: pd.DataFrame) -> Array:
        """Each scaled condition, averaged over the cutter's cuts so far: `(cuts, conditions)`."""
        if not self.conditions:
            return np.zeros((len(labels), 0))
        scaled = pd.concat([item.scaled(labels) for item in self.conditions], axis=1, ignore_index=True)
        count = scaled.notna().groupby("cutter").cumsum().clip(lower=1)
        return (scaled.fillna(0).groupby("cutter").cumsum() / count).to_numpy()

    def terms(self, age: Array, exposure: Array) -> Array:
        """Run-in, steady wear and late acceleration; local bends; the conditions' effect on the rate of wear."""
        age = np.minimum(age, self.oldest)[..., None]
        share = age / self.oldest
        bends = np.tanh(BENDS * share - np.arange(BENDS) - 0.5)
        curve = [np.log(age + _RUN_IN), np.sqrt(age), age, share**3, bends]
        return np.concatenate([*curve, exposure * np.sqrt(age)], axis=-1)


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
