"""`status`."""

import json
import sys

from tabulate import tabulate

from toolwear_assets.home import Home
from toolwear_assets.results.fleet import plant_status, status_rows
from toolwear_ml.errors import InputError
from toolwear_ml.report.status import CutterStatus, RigStatus

_HEADINGS = ("cutter", "verdict", "cut", "wear, µm", "cuts left", "reason")


def show(home: Home, as_json: bool) -> None:
    if not (rigs := plant_status(home)):
        raise InputError(f"{home} has scored no cutter yet. Use `toolwear run DATA`, or give --home.")
    if as_json:
        print(json.dumps([row for rig in rigs for row in status_rows(rig)], indent=2))
    else:
        print("\n\n".join(map(_in_words, rigs)))
    for rig in rigs:
        for note in filter(None, (rig.failure, rig.unrecorded, *rig.notes)):
            print(f"Note on {rig.name}: {note}", file=sys.stderr)


def _in_words(rig: RigStatus) -> str:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in rig.counts.items() if count) or "no cutter is running"
    model = f" by version {rig.model_version}" if rig.model_version else ""
    heading = f"{'SIMULATED: ' * rig.simulated}{rig.name}: {counts}. Scored{model} at {rig.scored_at:%F %T} UTC."
    return f"{heading}\n{tabulate(map(_cells, rig.cutters), _HEADINGS, 'plain', disable_numparse=bool(rig.cutters))}"


def _cells(status: CutterStatus) -> list[str]:
    row = status.latest
    spans = (
        "{wear_um:.0f} ({low_um:.0f} to {high_um:.0f})",
        "{cuts_left:.0f} ({cuts_left_low:.0f} to {cuts_left_high:.0f})",
    )
    figures = [each.format(**row) if row else "" for each in ("{cut}", *spans)]
    if not status.running:
        return [status.name, "not running", *figures, ""]
    reason = status.why_unscored if status.verdict == "unscored" else row["reason"]
    return [status.name, status.verdict, *figures, "" if status.verdict == "keep" else reason or ""]
