"""Writes the plant's fleet page, and the page of each cutter of which anything has changed."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata

import pandas as pd

from toolwear_assets.home import Home
from toolwear_assets.record import open_record
from toolwear_assets.results.fleet import Fleet, scored_rigs
from toolwear_assets.results.verdicts import ROWS, sizes_in
from toolwear_assets.versions import code_version, fingerprint
from toolwear_ml.errors import InputError
from toolwear_ml.report.cutter_page import cutter_html
from toolwear_ml.report.fleet_page import fleet_html
from toolwear_ml.report.status import CUTTER_PAGES, RigStatus

_WRITTEN = "cutter-pages.json"


def publish_fleet(home: Home, fleet: Fleet, status: RigStatus) -> str:
    """Return the fleet page's address. The cutters' pages go first, so that none of its links is dead."""
    _publish_cutters(home, fleet, status)
    with home.plant.lock("fleet-page"):
        rigs = [status if each == home else Fleet.load(each).status(each) for each in scored_rigs(home, add=True)]
        return home.plant.publish("fleet", fleet_html(rigs, datetime.now(UTC)))


def _publish_cutters(home: Home, fleet: Fleet, rig: RigStatus) -> None:
    written, there = _written(home), home.reports_in(CUTTER_PAGES)
    shared = (
        metadata.version("toolwear"),
        code_version("fleet_status"),
        rig.name,
        rig.rig,
        rig.risk,
        rig.failure,
        rig.unrecorded,
    )
    versions = {each.page: fingerprint(shared, each, fleet.cutters[each.name].verdicts) for each in rig.cutters}
    stale = {
        each.page: each
        for each in rig.cutters
        if each.page not in there or written.get(each.page) != versions[each.page]
    }
    # Forgotten first, or a kill could leave a new page under the note of an old one.
    written = {page: version for page, version in versions.items() if page not in stale}
    home.notes.write(_WRITTEN, json.dumps(written))
    with suppress(InputError), open_record(home, rig.name) as record:
        for page, status in list(stale.items()):
            rows, sizes = _stored(home, fleet.cutters[status.name].verdicts)
            home.publish(page, cutter_html(status, rig, rows, record.history(status.name), sizes))
            written |= {page: versions[page]} if rows is not None or not status.latest else {}
            del stale[page]
    for page, status in stale.items():
        rows, sizes = _stored(home, fleet.cutters[status.name].verdicts)
        home.publish(page, cutter_html(status, rig, rows, None, sizes))
    home.notes.write(_WRITTEN, json.dumps(written))
    for page in there - versions.keys():
        home.report(page).unlink(missing_ok=True)


def _written(home: Home) -> dict[str, str]:
    with suppress(ValueError):
        return json.loads(home.notes.read(_WRITTEN) or "{}")
    return {}


def _stored(home: Home, verdicts: str | None) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Return a cutter's rows and the sizes of its signals."""
    with suppress(InputError, OSError):
        if verdicts:
            entry = home.store.named("fleet_status", verdicts)
            return pd.read_parquet(entry.folder / ROWS), sizes_in(entry)
    return None, None
