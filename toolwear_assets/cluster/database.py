"""What the machines share through Postgres: small notes, and locks."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy

from toolwear_assets.home import BusyError
from toolwear_ml.errors import InputError

_TABLES = (
    "CREATE TABLE IF NOT EXISTS toolwear_notes (name text PRIMARY KEY, content text NOT NULL)",
    # When each result was last asked for. It is kept apart, since Postgres copies a whole row to change it.
    "CREATE TABLE IF NOT EXISTS toolwear_uses (name text PRIMARY KEY, used_at double precision NOT NULL)",
)
_LOCK_KEY = "hashtextextended('toolwear/' || %s, 0)"
# So that the server ends the locks of a machine that has lost its power, within a minute.
_PROBING = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"


@dataclass(frozen=True, repr=False)
class Database:
    """`prefix` goes before the name of each note and lock."""

    url: str
    prefix: str = ""

    def read(self, name: str) -> str | None:
        rows = self._execute("SELECT content FROM toolwear_notes WHERE name = %s", self.prefix + name)
        return rows[0][0] if rows else None

    def read_all(self, names: list[str]) -> dict[str, str]:
        return dict(self._execute("SELECT name, content FROM toolwear_notes WHERE name = ANY(%s)", names))

    def write(self, name: str, text: str) -> None:
        upsert = (
            "INSERT INTO toolwear_notes VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET content = excluded.content"
        )
        self._execute(upsert, self.prefix + name, text)

    def delete(self, name: str) -> None:
        self._execute("DELETE FROM toolwear_notes WHERE name = %s", self.prefix + name)

    def delete_if_it_says(self, name: str, part: str) -> None:
        self._execute("DELETE FROM toolwear_notes WHERE name = %s AND strpos(content, %s) > 0", name, part)

    def names(self, folder: str) -> list[str]:
        return sorted(name.removeprefix(f"{folder}/") for name in self.read_folder(folder))

    def read_folder(self, folder: str) -> dict[str, str]:
        rows = self._execute(
            "SELECT name, content FROM toolwear_notes WHERE starts_with(name, %s)", f"{self.prefix}{folder}/"
        )
        return {name.removeprefix(self.prefix): text for name, text in rows}

    def mark_used(self, name: str, even_if_missing: bool = False) -> None:
        self._execute(
            "INSERT INTO toolwear_uses SELECT %s, %s WHERE %s OR EXISTS (SELECT FROM toolwear_notes WHERE name = %s) "
            "ON CONFLICT (name) DO UPDATE SET used_at = excluded.used_at",
            *(name, time.time(), even_if_missing, name),
        )

    def records(self) -> list[tuple[str, str, float]]:
        """Return each result's name, its upload, and when it was last used. A damaged record may name no upload."""
        return self._execute(
            "SELECT name, coalesce(substring(content FROM %s), ''), coalesce(used_at, 0) "
            "FROM toolwear_notes LEFT JOIN toolwear_uses USING (name) "
            "WHERE name ~ '^[^/]+/[^/]+$' AND name !~ '^(digests|claimed)/' ORDER BY name",
            r'.*"upload":\s*"([^"]+)"',
        )

    def delete_unless_used(self, name: str, upload: str, since: float) -> bool:
        """Delete a record that still names that upload and has not been used since then. Return whether it did."""
        deleted = self._execute(
            "WITH gone AS (DELETE FROM toolwear_notes AS note WHERE name = %s AND strpos(content, %s) > 0 "
            "AND NOT EXISTS (SELECT FROM toolwear_uses WHERE name = note.name AND used_at >= %s) RETURNING name), "
            "unmarked AS (DELETE FROM toolwear_uses WHERE name IN (SELECT name FROM gone)) SELECT name FROM gone",
            *(name, upload, since),
        )
        return bool(deleted)

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[None]:
        """A process that loses its lock, as when Postgres restarts, is ended: others now take it for dead."""
        with self._explained():
            connection = engine_for(self.url).connect()
        # Out of the pool, so that closing it ends the session and with it the lock.
        connection.detach()
        with connection:
            with self._explained():
                take = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
                taken = connection.exec_driver_sql(f"SELECT {take}({_LOCK_KEY})", (self.prefix + name,)).scalar()
            if taken is False:
                raise BusyError(name)
            try:
                with ending_process_if(lambda: _is_lost(connection), f"Postgres dropped the `{name}` lock."):
                    yield
            finally:
                # The end of the session frees it too, but behind a pooler only some time later.
                with suppress(sqlalchemy.exc.SQLAlchemyError):
                    connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._explained(), engine_for(self.url).connect() as connection:
            result = connection.exec_driver_sql(statement, values)
            return list(result) if result.returns_rows else []

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlalchemy.exc.OperationalError as error:
            cause = " ".join(str(error.orig).split())
            raise InputError(f"Postgres did not answer ({cause}). Check it, and TOOLWEAR_DATABASE_URL.") from None


def _is_lost(connection: sqlalchemy.Connection) -> bool:
    try:
        connection.exec_driver_sql("SELECT 1")
    except sqlalchemy.exc.DBAPIError:
        return True
    return False


def engine_for(url: str) -> sqlalchemy.Engine:
    return _engine(url, os.getpid())


@cache
def _engine(url: str, process: int) -> sqlalchemy.Engine:
    """One for each process, since a connection does not survive a fork."""
    engine = sqlalchemy.create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        pool_size=3,
        max_overflow=-1,
        connect_args={"connect_timeout": 10},
    )
    # Not as the connection's `options`, which PgBouncer refuses.
    sqlalchemy.event.listen(engine, "connect", _have_probed)
    with engine.connect().execution_options(isolation_level="READ COMMITTED") as connection, connection.begin():
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})", ("table",))
        for table in _TABLES:
            connection.exec_driver_sql(table)
    return engine


def _have_probed(connection: Any, _: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_PROBING)
    connection.commit()


_SECONDS_BETWEEN = 3


@contextmanager
def ending_process_if(condition: Callable[[], bool], reason: str) -> Iterator[None]:
    """Nothing is tidied up, which is safe: every result appears whole or not at all."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_SECONDS_BETWEEN):
            if condition() and not done.is_set():
                print(f"error: {reason} Stopping; nothing half-written was kept.", file=sys.stderr, flush=True)
                os._exit(2)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
