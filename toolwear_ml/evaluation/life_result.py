"""What an evaluation found of tools' lives, in words and tables."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from toolwear_ml.evaluation.wear_scores import life_scores
from toolwear_ml.evaluation.wording import figure_table, formatted, percent, sensors_in_words

METHODS = {
    "": "tracker",
    "no_sensor_": "no sensor",
    "survival_": "age alone: Kaplan–Meier",
    "median_life_": "age alone: median worn life",
}
_RULES = {"rule": "first replace", "warning": "first inspect or replace", "fixed": "fixed interval, same risk"}
_CENSORED = {
    "broke": "broke",
    "removed_good": "came out still good",
    "running": "still running",
    "partly_recorded": "began before recording did",
}
_ENOUGH_LIVES = 10


def scores_of(predictions: pd.DataFrame) -> dict[str, float]:
    """Return the errors and the interval's figures, over the cuts of the tools whose life ended."""
    cuts = predictions.dropna(subset="true_cuts_left")
    return life_scores(cuts, METHODS) | {"cuts_left_width": (cuts["cuts_left_high"] - cuts["cuts_left_low"]).mean()}


@dataclass(frozen=True, eq=False)
class LifeFigures:
    """The part of a `TrackerEvaluation` that is scored against tools' lives."""

    predictions: pd.DataFrame
    metrics: dict[str, float]
    simulated: bool

    def by_cutter(self) -> pd.DataFrame:
        """Return a row for each tool whose life ended."""
        tools = self.predictions.dropna(subset="true_cuts_left").groupby("cutter")
        life = (self.predictions["cut"] + self.predictions["true_cuts_left"]).groupby(self.predictions["cutter"]).max()
        scores = {name: {"life": life[name], **scores_of(cuts)} for name, cuts in tools}
        return pd.DataFrame.from_dict(scores, orient="index")

    def error_in_words(self) -> str:
        error, blind, by_age = (self.metrics[f"{name}cuts_left_mae"] for name in ("", "no_sensor_", "survival_"))
        return (
            f"On a {'simulated ' * self.simulated}tool that it has not seen, cuts left is off by {error:.1f} on "
            f"average, against {by_age:.1f} from age alone and {blind:.1f} with no sensor: "
            f"{sensors_in_words(error, blind)}."
        )

    def answer(self) -> str:
        metrics = self.metrics
        few = " So few lives make these figures rough." if metrics["lives"] < _ENOUGH_LIVES else ""
        return (
            f"{self.error_in_words()} The 90% interval of cuts left is {metrics['cuts_left_width']:.0f} cuts wide and "
            f"held the true count on {percent(metrics['cuts_left_coverage'])} of {metrics['scored_cuts']:,.0f} cuts "
            f"from {metrics['lives']:.0f} worn tools.{few}"
        )

    def censoring_in_words(self) -> str:
        metrics = self.metrics
        counts = ", ".join(f"{metrics[key]:.0f} {words}" for key, words in _CENSORED.items() if metrics[key])
        said = [f"Lives that ended in wear: {metrics['lives']:.0f}. Censored: {counts or 'none'}."]
        if "censored_coverage" in metrics:
            said.append(
                "A censored tool lasts at least as long as it ran, and the interval allowed for that on "
                f"{percent(metrics['censored_coverage'])} of such tools' cuts."
            )
        if metrics["unknown_age"]:
            said.append(
                f"Left out, since their cut numbers start too high to be an age: {metrics['unknown_age']:.0f}. "
                "A row in changes.csv for the cut before such a tool's first says that it went in new."
            )
        return " ".join(said)

    def method_table(self) -> pd.DataFrame:
        columns = {"cuts_left_mae": ("cuts left, error", ".1f"), "alpha_lambda": ("within 20%", ".0%")}
        return figure_table(self.metrics, METHODS, columns)

    def cutter_table(self) -> pd.DataFrame:
        columns = {
            "life": ("life, cuts", ".0f"),
            "cuts_left_mae": ("tracker", ".1f"),
            "no_sensor_cuts_left_mae": ("no sensor", ".1f"),
            "survival_cuts_left_mae": ("Kaplan–Meier", ".1f"),
            "cuts_left_width": ("interval, cuts", ".0f"),
            "cuts_left_coverage": ("covered", ".0%"),
        }
        scores = self.by_cutter()
        return pd.DataFrame(
            {title: scores[key].map(partial(formatted, form=form)) for key, (title, form) in columns.items()}
        )

    def rule_table(self) -> pd.DataFrame:
        columns = {"_life_used": ("tool life used", ".0%"), "_cutters_past_limit": ("worn tools missed", ".0f")}
        if any(self.metrics[key] for key in _CENSORED):
            columns["_censored_stopped_early"] = ("censored tools stopped early", ".0f")
        return figure_table(self.metrics, _RULES, columns)

    def describe(self, risk: float) -> list[str]:
        return [
            self.method_table().to_string(),
            self.cutter_table().to_string(),
            self.censoring_in_words(),
            f"Stopping a tool, at a risk of {risk * 100:g}%:\n{self.rule_table().to_string()}",
        ]
