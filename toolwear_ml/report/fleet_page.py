"""One self-contained page that says which cutter needs attention first."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from toolwear_ml.report.chart import sparkline
from toolwear_ml.report.status import SILENT, VERDICTS, RigStatus, is_known


def fleet_html(rigs: Sequence[RigStatus], now: datetime) -> str:
    """Return the page, with a table for each rig. The rig in the worst trouble comes first."""

    def worst(rig: RigStatus) -> tuple[bool, list[bool], str]:
        return not rig.failure, [not count for count in rig.counts.values()][:-1], rig.name

    return live_template("fleet.html").render(
        rigs=sorted(rigs, key=worst),
        names=sorted(rig.name for rig in rigs),
        stopped=[(rig, found) for rig in rigs if (found := [each for each in rig.cutters if not each.running])],
        counts={verdict: sum(rig.counts[verdict] for rig in rigs) for verdict in VERDICTS},
        simulated=any(rig.simulated for rig in rigs),
        has_signals=any(each.signals for rig in rigs for each in rig.cutters),
        now=now,
    )


@cache
def live_template(name: str) -> Template:
    """Return the template of a page that keeps itself up to date."""
    loader = PackageLoader("toolwear_ml.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["utc"] = lambda moment: moment.astimezone(UTC)
    pages.filters["whole"] = "{:.0f}".format
    pages.filters["sparkline"] = sparkline
    pages.tests["known"] = is_known
    return pages.get_template(name, globals={"silence": SILENT})
