"""Each tool's life, from `changes.csv` and from any wear that was measured."""

from dataclasses import replace

import numpy as np
import pandas as pd

from toolwear_ml.lives.measured import cut_history, true_lives
from toolwear_ml.records import CutTable

WORN, MEASURED = "worn", "measured past the limit"
BROKE, GOOD, RUNNING, PARTIAL = "broke", "still good", "running", "partly recorded"
# A pocket's first tool that lasts under this share of the shortest life with a recorded start was in use before.
_PARTIAL_SHARE = 0.6
_LEAST_LATE_START = 20
_FEWEST_ENDED = 2


def tool_lives(table: CutTable) -> pd.DataFrame:
    """Return a row a tool: its `fate`, and the `cut` at which its life `ended` or else is censored.

    A tool whose numbering starts further on than any tool was recorded for has no known age, and no row.
    """
    cuts = table.labels.index.to_frame(index=False).groupby("cutter")["cut"]
    first, last = cuts.min(), cuts.max()
    rows = {}
    for name in first.index[first <= max((last - first).max() + 1, _LEAST_LATE_START)]:
        tool = table.tools.named(name)
        if tool.removal and tool.is_out_at(cuts.get_group(name)):
            fate = tool.removal.reason if tool.removal.reason in (WORN, BROKE) else GOOD
            rows[name] = tool.age_at(tool.removal.cut), fate
        else:
            rows[name] = last[name], RUNNING
    rows |= {name: (cut, MEASURED) for name, cut in _limit_passed(table).items() if name in rows}
    lives = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="cutter"), ["cut", "fate"]).astype({"cut": int})
    lives["ended"] = lives["fate"].isin([WORN, MEASURED])
    lives.loc[_partly_recorded(lives, table), ["fate", "ended"]] = PARTIAL, False
    return lives


def teaches_lives(table: CutTable) -> bool:
    """Return whether `changes.csv` has a worn tool, and two lives have ended: one to learn from, one to score."""
    names = table.labels.index.unique("cutter")
    if not any((removal := table.tools.named(name).removal) and removal.reason == WORN for name in names):
        return False
    return bool(tool_lives(table)["ended"].sum() >= _FEWEST_ENDED)


def worn_tools_needed(table: CutTable) -> int:
    """Return how many more tools must come out worn before lives teach, where they do not yet."""
    return max(_FEWEST_ENDED - int(tool_lives(table)["ended"].sum()), 1) if len(table.labels) else _FEWEST_ENDED


def settled(table: CutTable) -> CutTable:
    """Return the table that shows what is usual. Of lives, it leaves out the unmeasured tools that run or broke."""
    if not teaches_lives(table):
        return table
    fates = tool_lives(table)["fate"]
    return table.of({*table.labelled_cutters, *fates.index[~fates.isin([RUNNING, BROKE])]})


def _limit_passed(table: CutTable) -> pd.Series:
    """Return the last cut within the limit of each tool that was measured past it."""
    wear_um = table.labels["wear_um"]
    if (past := wear_um[wear_um > (table.rig.wear_limit_um or np.inf)].index.unique("cutter")).empty:
        return pd.Series()
    history = cut_history(replace(table, labels=table.labels[["wear_um"]]).of(past))
    return true_lives(history, table.rig.limit_um)["cut"].clip(lower=0)


def _partly_recorded(lives: pd.DataFrame, table: CutTable) -> pd.Series:
    tools = [table.tools.named(name) for name in lives.index]
    has_start = pd.Series([tool.after is not None for tool in tools], lives.index, bool)
    in_pocket = has_start.groupby([tool.cutter for tool in tools]).transform("any").astype(bool)
    shortest = lives.loc[lives["ended"] & has_start, "cut"].min()
    return lives["ended"] & in_pocket & ~has_start & (lives["cut"] < _PARTIAL_SHARE * shortest)
