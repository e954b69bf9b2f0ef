"""The schema of MLflow's database. One of toolwear's own is backed up and migrated, and a team's is only checked.

Call these before MLflow opens the database: it refuses some older schemas, and migrates others in place unasked.
"""

import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

import sqlalchemy

from toolwear_assets.files import draft_in
from toolwear_ml.errors import InputError


def outdated_revision(uri: str, shown: object) -> str | None:
    """Return the schema's revision if it is older than the installed MLflow's. A newer one is an error."""
    from alembic.migration import MigrationContext

    with _engine(uri).connect() as connection:
        found = MigrationContext.configure(connection).get_current_revision()
    newest, *older = _revisions()
    if found not in (None, newest, *older):
        raise InputError(
            f"MLflow's database {shown} was last used by a newer MLflow than the one installed. "
            "Install that one again, or restore a backup of the database."
        )
    return found if found in older else None


def migrate_file(database: Path) -> None:
    """A copy is migrated and then written back in one transaction, so that a failure or a kill changes nothing."""
    if not (revision := outdated_revision(f"sqlite:///{database}", database)):
        return
    backup = database.with_stem(_backup_name(database.stem, revision))
    with draft_in(database.parent) as draft:
        for name in ("backup.db", "migrated.db"):
            copy_database(database, draft / name)
        _upgrade(f"sqlite:///{draft / 'migrated.db'}", f"{database} is unchanged")
        (draft / "backup.db").replace(backup)
        copy_database(draft / "migrated.db", database)
    _say_migrated(backup)


def migrate_postgres(uri: str) -> None:
    """The backup is another database on the same server. Postgres makes it only while nobody is connected."""
    url = sqlalchemy.make_url(uri)
    try:
        if not (revision := outdated_revision(uri, f"`{url.database}`")):
            return
        backup = _backup_name(str(url.database), revision)
        with _engine(url.set(database="postgres")).connect() as server:
            # A service that fails and is started again keeps its first backup.
            if not server.exec_driver_sql("SELECT 1 FROM pg_database WHERE datname = %s", (backup,)).scalar():
                quote = server.dialect.identifier_preparer.quote
                server.exec_driver_sql(f"CREATE DATABASE {quote(backup)} TEMPLATE {quote(str(url.database))}")
    except sqlalchemy.exc.DBAPIError as error:
        raise InputError(
            f"MLflow's database `{url.database}` could not be checked and backed up, so it is unchanged "
            f"({' '.join(str(error.orig).split())}). Check Postgres, and start this service again."
        ) from None
    _upgrade(uri, f"Its backup is the database `{backup}`")
    _say_migrated(f"the database `{backup}`")


def copy_database(source: Path, target: Path) -> None:
    """Unlike a copy of the file, this is safe while either database is open."""
    with closing(sqlite3.connect(source)) as read, closing(sqlite3.connect(target)) as written:
        read.backup(written)


def _upgrade(uri: str, what_is_safe: str) -> None:
    """Do what `mlflow db upgrade` does."""
    from mlflow.db import upgrade

    try:
        upgrade.main([uri], standalone_mode=False)
    except Exception as error:  # A migration is any code.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise InputError(
            f"MLflow could not migrate its database ({cause}). {what_is_safe}. Install the MLflow that last used it."
        ) from None


@cache
def _revisions() -> list[str]:
    """Return those that the installed MLflow knows, newest first."""
    from alembic.script import ScriptDirectory

    return [each.revision for each in ScriptDirectory(str(files("mlflow.store") / "db_migrations")).walk_revisions()]


def _engine(url: str | sqlalchemy.URL) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT")


def _backup_name(name: str, revision: str) -> str:
    return f"{name}_backup_{datetime.now(UTC):%Y%m%d}_{revision}"


def _say_migrated(backup: object) -> None:
    print(f"MLflow's database was migrated for the installed MLflow. Its backup is {backup}.", file=sys.stderr)
