"""`status`."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

from toolwear_assets.home import Home
from toolwear_assets.results.fleet import plant_status, status_rows
from toolwear_ml.errors import InputError
from toolwear_ml.report.status import CutterStatus, RigStatus, is_known


def show(home: Home, as_json: bool) -> None:
    if not (rigs := plant_status(home)):
        raise InputError(f"{home} has scored no cutter yet. Use `toolwear run DATA`, or give --home.")
    if as_json:
        print(json.dumps([row for rig in rigs for row in status_rows(rig)], indent=2))
    else:
        print("\n\n".join(map(_in_words, rigs)))
    for rig in rigs:
        for note in filter(None, (rig.failure, rig.unrecorded, rig.advice, *rig.notes)):
            print(f"Note on {rig.name}: {note}", file=sys.stderr)


def _in_words(rig: RigStatus) -> str:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in rig.counts.items() if count) or "no cutter is running"
    model = f" by version {rig.model_version}" if rig.model_version else " without a model" * bool(rig.advice)
    heading = f"{'SIMULATED: ' * rig.simulated}{rig.name}: {counts}. Scored{model} at {rig.scored_at:%F %T} UTC."
    rows = [_cells(status, any(each.signals for each in rig.cutters)) for status in rig.cutters]
    return f"{heading}\n{tabulate(rows, 'keys', 'plain', disable_numparse=bool(rows))}"


def _cells(status: CutterStatus, shows_signals: bool) -> dict[str, str]:
    row = status.latest
    reason = status.why_unscored if status.verdict == "unscored" else row["reason"]
    signals = {"signals": f"{status.signals[-1]:.0f}%" if status.signals else ""}
    return {
        "cutter": status.name,
        "verdict": status.verdict if status.running else "not running",
        "cut": str(row.get("cut", "")),
        **(signals if shows_signals else {"wear, µm": _span(row, "wear_um", "low_um", "high_um")}),
        "cuts left": _span(row, "cuts_left", "cuts_left_low", "cuts_left_high"),
        "reason": reason or "" if status.running and status.verdict != "keep" else "",
    }


def _span(row: Mapping[str, Any], figure: str, low: str, high: str) -> str:
    if not is_known(row.get(figure)):
        return ""
    return (
        f"{row[figure]:.0f} ({row[low]:.0f} to {row[high]:.0f})"
        if is_known(row[low])
        else f"{row[figure]:.0f} (nominal)"
    )
