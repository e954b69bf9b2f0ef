"""One cutter's page: its state, its chart, its faults, and what was said of it when."""

from typing import Any

import pandas as pd

from toolwear_ml.report.chart import cuts_left_chart, signals_chart, spark_values, wear_chart
from toolwear_ml.report.fleet_page import live_template
from toolwear_ml.report.status import CutterStatus, RigStatus

_MOST_SPANS = 100


def cutter_html(
    status: CutterStatus,
    of: RigStatus,
    rows: pd.DataFrame | None,
    history: pd.DataFrame | None,
    sizes: pd.DataFrame | None = None,
) -> str:
    """`rows` are its verdicts now, with `measured_um`. `history` has those on record, in the order they were given.

    Either is None if it cannot be read. `sizes` are its channels' `relative_sizes` by cut, where no wear is claimed.
    """
    charts, last_cut = {}, status.latest.get("cut", 0)
    if rows is not None and of.rig:
        measured = rows.set_index("cut")["measured_um"].dropna()
        if rows["wear_um"].isna().all():
            charts["cuts_left"] = cuts_left_chart(rows, status.faults, last_cut)
        charts["wear"] = wear_chart(rows, measured, status.faults, last_cut, of.rig.wear_limit_um)
    if sizes is not None:
        charts["signals"] = signals_chart(sizes, status.faults, last_cut)
    return live_template("cutter.html").render(
        status=status,
        of=of,
        simulated=of.simulated,
        charts={name: chart for name, chart in charts.items() if chart},
        channels={} if sizes is None else {name: spark_values(own) for name, own in sizes.items()},
        spans=None if history is None else _spans(history),
        most_spans=_MOST_SPANS,
        fleet="../" * (of.folder + status.page).count("/") + "fleet.html",
    )


def _spans(history: pd.DataFrame) -> list[dict[str, Any]]:
    """Gather rising cuts of one tool that one version gave one verdict. Return each span's last row, newest first."""
    keys = history[["tool", "verdict"]].assign(model=history["model_version"].astype(float).fillna(0))
    starts = (keys != keys.shift()).any(axis=1) | (history["cut"] <= history["cut"].shift())
    firsts = history.loc[starts, ["cut", "scored_at"]].add_prefix("first_").reset_index(drop=True)
    lasts = history[starts.shift(-1, fill_value=True)].reset_index(drop=True)
    return lasts.join(firsts).iloc[::-1].head(_MOST_SPANS).to_dict("records")
