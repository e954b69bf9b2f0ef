"""Old scorings that a sensor reported without a run.

Dagster deletes such events only all at once, a user's own among them, so this goes to its tables.
"""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import dagster as dg
import sqlalchemy as sql
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    AssetEventTagsTable,
    SqlEventLogStorageTable,
)
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage

from toolwear_assets.defs.events import History
from toolwear_assets.pruning.unused import Unused

_NO_RUN = ""
_EVENTS, _TAGS, _CHECKS = SqlEventLogStorageTable, AssetEventTagsTable, AssetCheckExecutionsTable


def old_scorings(rig: History, before: float) -> Iterator[Unused]:
    """Yield each fleet asset's events from `before` that time, but for those since its last change."""
    storage = rig.instance.event_log_storage
    for asset in ("fleet_status", "live_accuracy"):
        if not isinstance(storage, SqlEventLogStorage) or not (changed := rig.changed_at(asset)):
            continue
        key = rig.names.key(asset)
        (kept,) = rig.instance.fetch_materializations(dg.AssetRecordsFilter(key, storage_ids=[changed]), 1).records
        until = datetime.fromtimestamp(min(before, kept.timestamp), UTC).replace(tzinfo=None)
        # A check's event names its asset only in its text.
        names_it = _EVENTS.c.event.contains(f'"path": {json.dumps(key.path)}', autoescape=True)
        events = (_EVENTS.c.run_id == _NO_RUN) & (_EVENTS.c.timestamp < until) & names_it
        with storage.index_connection() as connection:
            size = connection.execute(sql.select(sql.func.sum(sql.func.length(_EVENTS.c.event))).where(events)).scalar()
        if size:
            yield Unused("runs", f"old events of {key.to_user_string()}", size, partial(_delete, storage, events))


def _delete(storage: SqlEventLogStorage, events: sql.ColumnElement[bool]) -> bool:
    ids = sql.select(_EVENTS.c.id).where(events)
    with storage.index_connection() as connection:
        connection.execute(_TAGS.delete().where(_TAGS.c.event_id.in_(ids)))
        connection.execute(_CHECKS.delete().where(_CHECKS.c.evaluation_event_storage_id.in_(ids)))
        connection.execute(_EVENTS.delete().where(events))
    with storage.run_connection(_NO_RUN) as connection:
        connection.execute(_EVENTS.delete().where(events))
    return True
