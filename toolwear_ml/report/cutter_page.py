"""One cutter's page: its state, its chart, its faults, and what was said of it when."""

from typing import Any

import pandas as pd

from toolwear_ml.report.chart import wear_chart
from toolwear_ml.report.fleet_page import live_template
from toolwear_ml.report.status import CutterStatus, RigStatus

_MOST_SPANS = 100


def cutter_html(status: CutterStatus, of: RigStatus, rows: pd.DataFrame | None, history: pd.DataFrame | None) -> str:
    """`rows` are its verdicts now, with `measured_um`. `history` has those on record, in the order they were given.

    Either is None if it cannot be read.
    """
    chart = None
    if rows is not None and of.rig:
        measured = rows.set_index("cut")["measured_um"].dropna()
        chart = wear_chart(rows, measured, status.faults, status.latest.get("cut", 0), of.rig.wear_limit_um)
    return live_template("cutter.html").render(
        status=status,
        of=of,
        simulated=of.simulated,
        chart=chart,
        spans=None if history is None else _spans(history),
        most_spans=_MOST_SPANS,
        fleet="../" * (of.folder + status.page).count("/") + "fleet.html",
    )


def _spans(history: pd.DataFrame) -> list[dict[str, Any]]:
    """Gather rising cuts of one tool that one version gave one verdict. Return each span's last row, newest first."""
    keys = history[["tool", "verdict", "model_version"]]
    starts = (keys != keys.shift()).any(axis=1) | (history["cut"] <= history["cut"].shift())
    firsts = history.loc[starts, ["cut", "scored_at"]].add_prefix("first_").reset_index(drop=True)
    lasts = history[starts.shift(-1, fill_value=True)].reset_index(drop=True)
    return lasts.join(firsts).iloc[::-1].head(_MOST_SPANS).to_dict("records")
