"""Dagster's SQLite event log, with its connections kept open and the cuts' events written in batches.

The stock one builds an engine, compiles each statement and syncs the disk anew for every event, which
costs more than computing a cut. The files are the same, so the stock one reads and writes them alongside.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, Self

import sqlalchemy
from dagster import DagsterEventType, EventLogEntry
from dagster._core.storage.event_log import SqlEventLogStorageTable, SqliteEventLogStorage
from dagster._serdes import ConfigurableClassData

_OPEN_SHARDS = 4
_BUSY_SECONDS = 60
_PLANNED, _MATERIALISED = DagsterEventType.ASSET_MATERIALIZATION_PLANNED, DagsterEventType.ASSET_MATERIALIZATION
# An event is over 2 kB, and each would take a page of the usual 4 kB to itself.
_PAGE_BYTES = 1024


class RememberingTables:
    """`has_table` is asked for every event. A table, once there, stays."""

    _tables: frozenset[str] = frozenset()

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):  # type: ignore[misc]
            self._tables |= {table_name}
        return table_name in self._tables


class KeptOpenEventLog(RememberingTables, SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._waiting: list[EventLogEntry] = []
        self._in_batch, self._waiting_lock = False, threading.RLock()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Hold back materialisations, and write them together at the end or before the log is next used."""
        self._in_batch = True
        try:
            yield
        finally:
            self._in_batch = False
            self._write_waiting()

    def store_event(self, event: EventLogEntry) -> None:
        kind = event.dagster_event_type
        # A run plans all its partitions at once, just before its first other event.
        if kind == _PLANNED or (kind == _MATERIALISED and self._in_batch):
            with self._waiting_lock:
                self._waiting.append(event)
        else:
            super().store_event(event)

    def _write_waiting(self) -> None:
        with self._waiting_lock:
            events, self._waiting = self._waiting, []
            for run_id, of_run in groupby(events, lambda event: event.run_id):
                self._write(run_id, list(of_run))

    def _write(self, run_id: str, events: Sequence[EventLogEntry]) -> None:
        rows, insert = list(map(self._event_to_row, events)), SqlEventLogStorageTable.insert()
        with self.run_connection(run_id) as connection:
            connection.execute(insert, rows)
        with self.index_transaction() as connection:
            connection.execute(insert, rows)
            # The transaction holds the file's one write lock, so the rows' ids follow each other.
            last = connection.execute(sqlalchemy.func.max(SqlEventLogStorageTable.c.id).select()).scalar_one()
            ids = range(last + 1 - len(rows), last + 1)
            self._store_asset_event_tags(connection, events, ids)
            latest = {(row["asset_key"], row["dagster_event_type"]): at for at, row in enumerate(rows)}
            for at in sorted(latest.values()):
                self._store_asset_event(connection, events[at], ids[at])

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        self._write_waiting()
        with self._db_lock:
            engine = self._engines[shard] = self._engines.pop(shard) if shard in self._engines else self._open(shard)
            if len(self._engines) > _OPEN_SHARDS:
                self._engines.pop(next(iter(self._engines))).dispose()
            with engine.begin() as connection:
                yield connection

    def _open(self, shard: str) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": _BUSY_SECONDS})
        # With a write-ahead log this can lose the last events in a power cut, but cannot corrupt the file.
        _on_connecting(engine, "PRAGMA synchronous = NORMAL")
        if shard not in self._initialized_dbs:
            self._initdb(engine)
            self._initialized_dbs.add(shard)
        return engine

    def _initdb(self, engine: sqlalchemy.Engine, for_index_shard: bool = False) -> None:
        _on_connecting(engine, f"PRAGMA page_size = {_PAGE_BYTES}")
        super()._initdb(engine, for_index_shard)

    def dispose(self) -> None:
        self._write_waiting()
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()


def _on_connecting(engine: sqlalchemy.Engine, statement: str) -> None:
    sqlalchemy.event.listen(engine, "connect", lambda opened, _: opened.execute(statement))
