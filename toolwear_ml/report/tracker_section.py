"""What `templates/tracker.html` shows."""

from typing import Any

from toolwear_ml.evaluation.wear_result import TrackerEvaluation
from toolwear_ml.report.pictures import data_uri, png
from toolwear_ml.report.tracker_plots import driver_bars, wear_curves

_CUTTERS_A_PICTURE = 20
_MOST_DRIVERS = 16
_LEAST_SHARE = 0.05


def tracker_context(evaluation: TrackerEvaluation) -> dict[str, Any]:
    errors = evaluation.by_cutter()["mae_um"]
    many = len(errors) > _CUTTERS_A_PICTURE
    cutters = list(errors.sort_values(ascending=False).index if many else errors.index)
    pages = [cutters[first : first + _CUTTERS_A_PICTURE] for first in range(0, len(cutters), _CUTTERS_A_PICTURE)]
    drivers = dict(list(evaluation.drivers.items())[:_MOST_DRIVERS])
    heeded = evaluation.metrics["sensor_share"] >= _LEAST_SHARE
    return {
        "answer": evaluation.answer(),
        "rig": evaluation.rig,
        "risk": evaluation.risk,
        "inspect_every": evaluation.inspect_every,
        "metrics": evaluation.metrics,
        "many": many,
        "methods": evaluation.method_table(),
        "intervals": evaluation.interval_table(),
        "cutters": evaluation.cutter_table().loc[cutters],
        "rules": evaluation.rule_table(),
        "curves": [data_uri(png(wear_curves(evaluation, page), dpi=80 if many else 110)) for page in pages],
        "drivers": data_uri(png(driver_bars(drivers))) if any(drivers.values()) and heeded else None,
    }
