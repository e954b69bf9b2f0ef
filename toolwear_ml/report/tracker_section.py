"""What `tracker.html` and `lives.html` show. Their charts are SVG and HTML, so that the browser sets every name."""

from typing import Any

import pandas as pd

from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.evaluation.wording import percent
from toolwear_ml.report.chart import Chart, held_out_life_chart, wear_chart

_CUTTERS_SHOWN_AT_ONCE = 20
_MOST_DRIVERS = 16
_LEAST_SHARE = 0.05


def lives_context(evaluation: TrackerEvaluation) -> dict[str, Any] | None:
    if not (lives := evaluation.lives):
        return None
    shown = lives.by_cutter()["cuts_left_mae"].nlargest(_CUTTERS_SHOWN_AT_ONCE).index.sort_values()
    cuts = evaluation.predictions.groupby("cutter")
    return {
        "simulated": lives.simulated,
        "risk": evaluation.risk,
        "censoring": lives.censoring_in_words(),
        "methods": lives.method_table(),
        "cutters": lives.cutter_table(),
        "rules": lives.rule_table(),
        "charts": [(cutter, held_out_life_chart(cuts.get_group(cutter))) for cutter in shown],
    }


def tracker_context(evaluation: TrackerEvaluation) -> dict[str, Any] | None:
    if not evaluation.scores_wear:
        return None
    errors = evaluation.by_cutter()["mae_um"]
    many = len(errors) > _CUTTERS_SHOWN_AT_ONCE
    cutters = list(errors.sort_values(ascending=False).index if many else errors.index)
    cuts, limit = evaluation.predictions.groupby("cutter"), evaluation.rig.limit_um
    charts = [(cutter, _chart(cuts.get_group(cutter), limit)) for cutter in cutters]
    drivers = dict(list(evaluation.drivers.items())[:_MOST_DRIVERS])
    return {
        "rig": evaluation.rig,
        "risk": evaluation.risk,
        "inspect_every": evaluation.inspect_every,
        "metrics": evaluation.metrics,
        "coverage": f"{evaluation.coverage_in_words()} {evaluation.late_coverage_in_words()}",
        "percent": percent,
        "many": many,
        "scores_life": not evaluation.lives,
        "methods": evaluation.method_table(),
        "intervals": evaluation.interval_table(),
        "cutters": evaluation.cutter_table().loc[cutters],
        "rules": evaluation.rule_table(),
        "charts": charts[:_CUTTERS_SHOWN_AT_ONCE],
        "other_charts": charts[_CUTTERS_SHOWN_AT_ONCE:],
        "heeds_sensors": evaluation.metrics["sensor_share"] >= _LEAST_SHARE and (not drivers or any(drivers.values())),
        "drivers": drivers,
    }


def _chart(cuts: pd.DataFrame, limit_um: float) -> Chart | None:
    measured = cuts.set_index("cut")["measured_um"].dropna()
    return wear_chart(cuts, measured, (), cuts["cut"].max(), limit_um, baselines=("no_sensor_um", "forest_um"))
