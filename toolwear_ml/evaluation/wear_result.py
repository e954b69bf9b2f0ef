"""What a tracker evaluation found, as data and in words."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Self

import pandas as pd

from toolwear_ml.evaluation.life_result import LifeFigures
from toolwear_ml.evaluation.wear_scores import wear_scores
from toolwear_ml.evaluation.wording import figure_table, formatted, percent, sensors_in_words
from toolwear_ml.rig import Rig

METHODS = {"": "tracker", "no_sensor_": "no sensor", "forest_": "random forest"}
RULES = {
    "rule": "the tracker's verdict",
    "fixed": "fixed interval, same risk",
    "hindsight": "fixed interval, in hindsight",
}
# How the names of the figures of life begin, after any baseline's prefix.
OF_LIFE = ("cuts_left", "minutes_left", "alpha_lambda", *RULES)
_FAR_BELOW, _ENOUGH_CUTTERS = 0.25, 10
# Of n + 1 cutters that are alike, each is as likely as any other to be the one with the largest error.
_FEW_CUTTERS = (
    " With only {} cutters, trust that interval little: a cutter's cuts err together, and about one new cutter in {} "
    "will be further off than any of these."
)
_EARLY_LIFE_UNMEASURED = (
    " Wear was almost never measured early in a cutter's life, so these figures hold only for worn cutters. Before "
    "that, the tracker assumes that wear rises from an unworn edge. Measure a few young cutters to check it."
)
_NONE_MEASURED = "No wear was measured, so it gives no micrometres."
_ONE_MEASURED = "Its micrometres rest on one measured cutter, and cannot be scored until there is a second."


@dataclass(frozen=True, eq=False)
class TrackerEvaluation:
    """`predictions` adds `measured_um`, `true_*_left` and the baselines' estimates to `Tracker.predict`'s.

    `drivers` is how far each channel moves the estimate on average, in µm. Where the tracker learnt from tool changes,
    `lives` has the figures of cuts left, and those of wear need two measured cutters.
    """

    rig: Rig
    inspect_every: int | None
    risk: float
    predictions: pd.DataFrame
    metrics: dict[str, float]
    drivers: dict[str, float]

    def __repr__(self) -> str:
        return f"<TrackerEvaluation: {self.lives.error_in_words() if self.lives else self._error_in_words()}>"

    @property
    def scores_wear(self) -> bool:
        return "mae_um" in self.metrics

    @property
    def lives(self) -> LifeFigures | None:
        return LifeFigures(self.predictions, self.metrics, self.rig.simulated) if "lives" in self.metrics else None

    def to_json(self) -> str:
        columns = self.predictions.astype(object).where(self.predictions.notna(), None).to_dict("list")
        return json.dumps(vars(self) | {"rig": self.rig.model_dump(), "predictions": columns}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        predictions = pd.DataFrame(fields["predictions"])
        blank = predictions.columns[predictions.isna().all()]
        predictions = predictions.astype(dict.fromkeys(blank, float))
        return cls(**fields | {"rig": Rig(**fields["rig"]), "predictions": predictions})

    def by_cutter(self) -> pd.DataFrame:
        """Return the figures of each cutter's wear."""
        cutters = self.predictions.groupby("cutter") if self.scores_wear else []
        scores = {cutter: wear_scores(cuts) for cutter, cuts in cutters if cuts["measured_um"].notna().any()}
        return pd.DataFrame.from_dict(scores, orient="index")

    def answer(self) -> str:
        """Return how good it is on a cutter that it has not seen."""
        if not self.lives:
            return self._wear_answer()
        unscored = _ONE_MEASURED if self.metrics["measured_cutters"] else _NONE_MEASURED
        return f"{self.lives.answer()} {self._wear_answer() if self.scores_wear else unscored}"

    def _wear_answer(self) -> str:
        metrics, cutters = self.metrics, int(self.metrics["cutters"])
        interval = f"Its 90% interval is {metrics['width_um']:.0f} µm wide and {self.coverage_in_words()}"
        few = _FEW_CUTTERS.format(cutters, cutters + 1) if cutters < _ENOUGH_CUTTERS else ""
        early = "" if metrics.get("early_life_measured", True) else _EARLY_LIFE_UNMEASURED
        return f"{self._error_in_words()} {interval}{few}{early}"

    def coverage_in_words(self) -> str:
        """Return how often the interval held, and on how many cutters it did far worse. It starts with a verb."""
        metrics, low = self.metrics, self._far_below("coverage")
        hidden = f" That share counts cuts and not cutters, and is far lower on {low}." if low else ""
        return (
            f"held the measured wear on {percent(metrics['coverage'])} of {metrics['cuts']:,.0f} cuts "
            f"from {metrics['cutters']:.0f} cutters.{hidden}"
        )

    def late_coverage_in_words(self) -> str:
        share, low = percent(self.metrics["late_coverage"]), self._far_below("late_coverage")
        hidden = f" of all such cuts, but far less on {low}" if low else ""
        return f"In the last quarter of each cutter's cuts the interval covers {share}{hidden}."

    def _far_below(self, figure: str) -> str | None:
        shares = self.by_cutter()[figure]
        if (low := shares[shares < self.metrics[figure] - _FAR_BELOW]).empty:
            return None
        return f"{len(low)} of the {len(shares)}: {'down to ' if len(low) > 1 else ''}{percent(low.min())}"

    def _error_in_words(self) -> str:
        metrics = self.metrics
        error, blind = metrics["mae_um"], metrics["no_sensor_mae_um"]
        cutter = "simulated cutter" if self.rig.simulated else "cutter"
        inspected = f", inspected at one cut in {self.inspect_every}" if self.inspect_every else ""
        return (
            f"On a {cutter} that it has not seen{inspected}, the tracker's wear is off by {error:.1f} µm "
            f"on average, against {blind:.1f} µm with no sensor: {sensors_in_words(error, blind)}."
        )

    def method_table(self) -> pd.DataFrame:
        """Formatted, like the other tables, for the terminal and the report alike."""
        columns = {
            "mae_um": ("wear error, µm", ".1f"),
            "stage_macro_f1": ("stage macro-F1", ".2f"),
            "cuts_left_mae": ("cuts left, error", ".1f"),
            "alpha_lambda": ("within 20%", ".0%"),
            "minutes_left_mae": ("minutes left, error", ".1f"),
            "phm_score": ("PHM 2010 score", ".3g"),
        }
        shown = {key: column for key, column in columns.items() if not (self.lives and key.startswith(OF_LIFE))}
        return figure_table(self.metrics, METHODS, shown)

    def interval_table(self) -> pd.DataFrame:
        columns = {
            "coverage": ("90% interval covers", ".0%"),
            "width_um": ("width, µm", ".0f"),
            "interval_score_um": ("interval score, µm", ".0f"),
        }
        return figure_table(self.metrics, METHODS, columns)

    def rule_table(self) -> pd.DataFrame:
        columns = {
            "_life_used": ("tool life used", ".0%"),
            "_cuts_past_limit": ("cuts past the limit", ".0f"),
            "_cutters_past_limit": ("cutters past the limit", ".0f"),
        }
        if self.metrics["censored_cutters"]:
            columns["_censored_stopped_early"] = ("censored cutters stopped early", ".0f")
        return figure_table(self.metrics, RULES, columns)

    def cutter_table(self) -> pd.DataFrame:
        columns = {
            "cuts": ("measured cuts", ".0f"),
            **{f"{prefix}mae_um": (f"{name}, µm", ".1f") for prefix, name in METHODS.items()},
            "width_um": ("interval, µm", ".0f"),
            "coverage": ("covered", ".0%"),
            "late_coverage": ("covered late", ".0%"),
        }
        scores = self.by_cutter()
        return pd.DataFrame(
            {title: scores[key].map(partial(formatted, form=form)) for key, (title, form) in columns.items()}
        )

    def describe(self) -> str:
        parts = [
            *(["SIMULATED cutters: these figures say nothing about a real machine."] if self.rig.simulated else []),
            self.answer(),
            *(self.lives.describe(self.risk) if self.lives else []),
            *(self._describe_wear() if self.scores_wear else []),
        ]
        return "\n\n".join(parts)

    def _describe_wear(self) -> list[str]:
        metrics = self.metrics
        tables = [table.to_string() for table in (self.method_table(), self.interval_table(), self.cutter_table())]
        if self.lives:
            return [*tables, self.late_coverage_in_words()]
        passing = metrics["cutters"] - metrics["censored_cutters"]
        return [
            *tables,
            f"{self.late_coverage_in_words()} "
            f"Cutters that pass the limit of {self.rig.limit_um:g} µm: {passing:.0f}; "
            f"censored, and left out of the errors of life: {metrics['censored_cutters']:.0f}.",
            *([f"Replacing at a risk of {self.risk * 100:g}%:\n{self.rule_table().to_string()}"] if passing else []),
        ]
