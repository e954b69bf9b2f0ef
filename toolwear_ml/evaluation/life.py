"""The life tracker on tools that it has not seen, beside its baselines."""

from collections.abc import Callable

import pandas as pd

from toolwear_ml.evaluation.age_alone import cuts_left_by_age
from toolwear_ml.evaluation.folds import TooLittleToLearn, life_groups
from toolwear_ml.evaluation.life_result import scores_of
from toolwear_ml.evaluation.lives import fixed_interval, rule_outcome
from toolwear_ml.lives import LifeTracker
from toolwear_ml.lives.history import BROKE, GOOD, PARTIAL, RUNNING, tool_lives
from toolwear_ml.records import CutTable

_CENSORED = {"broke": BROKE, "removed_good": GOOD, "running": RUNNING, "partly_recorded": PARTIAL}


def held_out_lives(
    table: CutTable, shown: CutTable, risk: float, progress: Callable[[str], None] | None
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return each tool's predictions by a tracker that never saw it, and their figures.

    `shown` is the table as a held-out tool's own inspections reveal it.
    """
    lives, folds = tool_lives(table), []
    intervals: dict[str, float] = {}
    heard = lives[lives.index.isin(table.summaries.index.unique("cutter"))]
    groups = life_groups(heard, table.labelled_cutters)
    for number, held_out in enumerate(groups, 1):
        if progress:
            progress(f"Holding out the life of {', '.join(held_out)} ({number} of {len(groups)})")
        training, running = table.of(table.labels.index.unique("cutter").drop(list(held_out))), shown.of(held_out)
        rows = LifeTracker.fit(training).predict(running, risk).drop(columns="reason")
        blind = LifeTracker.fit(training.without_signals()).predict(running)["cuts_left"]
        others = tool_lives(training)
        folds.append(rows.assign(no_sensor_cuts_left=blind).join(cuts_left_by_age(others, rows["cut"])))
        intervals |= dict.fromkeys(held_out, fixed_interval(_as_passed(others), risk))
    if not heard["ended"].any():
        raise TooLittleToLearn("No worn tool has a usable cut to score. `toolwear check` says what is wrong with them.")
    rows = pd.concat(folds).sort_values(["cutter", "cut"], ignore_index=True)
    own = lives.reindex(rows["cutter"]).reset_index()
    left = (own["cut"] - rows["cut"]).where(lambda cuts: cuts >= 0).astype(float)
    rows = rows.assign(
        fate=own["fate"], true_cuts_left=left.where(own["ended"]), least_cuts_left=left.where(~own["ended"])
    )
    censored = rows.dropna(subset="least_cuts_left")
    return rows, {
        **scores_of(rows),
        **_rule_scores(rows, _as_passed(heard), pd.Series(intervals)),
        "censored_coverage": (censored["cuts_left_high"] >= censored["least_cuts_left"]).mean(),
        "scored_cuts": rows["true_cuts_left"].count(),
        "lives": lives["ended"].sum(),
        **{name: (lives["fate"] == fate).sum() for name, fate in _CENSORED.items()},
        "unknown_age": table.labels.index.unique("cutter").size - len(lives),
    }


def _as_passed(lives: pd.DataFrame) -> pd.DataFrame:
    return lives.assign(age=lives["cut"], passed=lives["ended"])


def _rule_scores(rows: pd.DataFrame, lives: pd.DataFrame, intervals: pd.Series) -> dict[str, float]:
    """No cut follows a removal, so a rule that has not stopped a worn tool by then counts as too late."""

    def first(*verdicts: str) -> pd.Series:
        return rows[rows["verdict"].isin(verdicts)].groupby("cutter")["cut"].min().reindex(lives.index)

    stops = {"rule": first("replace"), "warning": first("inspect", "replace"), "fixed": intervals}
    return {
        f"{name}_{key}": value
        for name, cuts in stops.items()
        for key, value in rule_outcome(cuts.fillna(lives["cut"] + 1), lives).items()
        if key != "cuts_past_limit"
    }
