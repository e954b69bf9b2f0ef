"""The record: every verdict that the fleet was given, and every measurement beside what had been said before it.

Rows of `verdicts` and `measurements` are only ever added.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isclose
from typing import Any

import pandas as pd
import sqlalchemy as sql

from toolwear_assets.home import Home
from toolwear_ml.errors import InputError

_ESTIMATES = ("wear_um", "low_um", "high_um", "cuts_left", "cuts_left_low", "cuts_left_high", "minutes_left")
_SAID = ("tool", "verdict", "stage", *_ESTIMATES, "measured_um", "reason", "faults", "signals_hash")
_MODEL = ("model_version", "model_run")
_SECONDS_TO_WAIT = 60
_HISTORY_ROWS = 5000

Row = dict[str, Any]


def _by_cut(name: str, *columns: sql.Column[Any]) -> sql.Table:
    return sql.Table(
        name,
        _TABLES,
        sql.Column("id", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
        sql.Column("rig", sql.Text, nullable=False),
        sql.Column("cutter", sql.Text, nullable=False),
        sql.Column("cut", sql.BigInteger, nullable=False),
        *columns,
        # An index that is made in one statement with its table, so that no kill can part them.
        sql.UniqueConstraint("rig", "cutter", "cut", "id"),
    )


_TABLES = sql.MetaData()
_VERDICTS = _by_cut(
    "verdicts",
    *(sql.Column(name, sql.Text) for name in ("tool", "verdict", "stage")),
    *(sql.Column(name, sql.Double) for name in (*_ESTIMATES, "measured_um")),
    *(sql.Column(name, sql.Text) for name in ("reason", "faults", "inputs_hash", "signals_hash", "model_run")),
    sql.Column("model_version", sql.Integer),
    sql.Column("in_sample", sql.Boolean),
    sql.Column("simulated", sql.Boolean),
    sql.Column("scored_at", sql.DateTime(timezone=True)),
)
_MEASUREMENTS = _by_cut(
    "measurements",
    sql.Column("measured_um", sql.Double),
    sql.Column("signals_hash", sql.Text),
    sql.Column("verdict_id", sql.BigInteger),
    sql.Column("known_at", sql.DateTime(timezone=True)),
)
_MODELS = sql.Table(
    "verdict_models",
    _TABLES,
    sql.Column("rig", sql.Text, primary_key=True),
    sql.Column("model_run", sql.Text, primary_key=True),
    sql.Column("held_out_mae_um", sql.Double),
    sql.Column("held_out_coverage", sql.Double),
)
_CURSORS = sql.Table(
    "verdict_cursors",
    _TABLES,
    sql.Column("rig", sql.Text, primary_key=True),
    sql.Column("cutter", sql.Text, primary_key=True),
    sql.Column("version", sql.Text),
)


@dataclass(frozen=True)
class Model:
    """A champion, with the figures that it had on held-out cutters if it claims wear. Empty without a champion."""

    version: int | None = None
    run: str | None = None
    mae_um: float | None = None
    coverage: float | None = None


@dataclass(frozen=True)
class Scoring:
    """What is said and known of one cutter's folder now. `version` changes whenever any of the rest may have.

    `rows` are those of its newest tool, which `model` may have been `trained_on`. `readings` has each cut of the
    folder that a wear table names, with None for a reading that is not believed.
    """

    cutter: str
    version: str
    model: Model
    trained_on: bool
    rows: list[Row]
    readings: Mapping[int, float | None]
    at: datetime


@dataclass(frozen=True)
class VerdictRecord:
    """One rig's part of the record. Whoever appends holds that rig's `fleet` lock."""

    connection: sql.Connection
    rig: str

    def versions(self) -> dict[str, str]:
        """Return the `version` of each cutter's last scoring."""
        return {row["cutter"]: row["version"] for row in self._rows(self._select(_CURSORS))}

    def append(self, scoring: Scoring) -> None:
        """Add what is new or has changed, all or nothing."""
        key = {"rig": self.rig, "cutter": scoring.cutter}
        said = self._newest(_VERDICTS, scoring.cutter)
        measurements = [key | row for row in self._new_measurements(scoring, said)]
        verdicts = [key | row for row in _new_verdicts(scoring, said)]
        model = scoring.model
        is_known = self._rows(self._select(_MODELS).filter_by(model_run=model.run))
        figures = {"model_run": model.run, "held_out_mae_um": model.mae_um, "held_out_coverage": model.coverage}
        self.connection.execute(_CURSORS.delete().filter_by(**key))
        for table, rows in (
            (_MODELS, [] if is_known or not model.run else [{"rig": self.rig} | figures]),
            (_MEASUREMENTS, measurements),
            (_VERDICTS, verdicts),
            (_CURSORS, [key | {"version": scoring.version}]),
        ):
            if rows:
                self.connection.execute(table.insert(), rows)
        self.connection.commit()

    def history(self, cutter: str) -> pd.DataFrame:
        """Return a cutter's newest rows, in the order in which they were added."""
        newest = self._select(_VERDICTS).filter_by(cutter=cutter).order_by(_VERDICTS.c.id.desc()).limit(_HISTORY_ROWS)
        return self._frame(newest, "scored_at").iloc[::-1].reset_index(drop=True)

    def outcomes(self) -> pd.DataFrame:
        """Return each believed measurement, as last corrected, with the wear that was said before it. Oldest first."""
        said, measured = _VERDICTS.c, _MEASUREMENTS.c
        spans = (
            sql.select(sql.func.max(measured.id).label("last"), sql.func.min(measured.known_at).label("known_at"))
            .where(measured.rig == self.rig)
            .group_by(measured.verdict_id)
            .subquery()
        )
        shown = ("cutter", "tool", "cut", "wear_um", "low_um", "high_um", *_MODEL, "simulated")
        held_out = _MODELS.c.held_out_mae_um, _MODELS.c.held_out_coverage
        return self._frame(
            sql.select(*(said[name] for name in shown), measured.measured_um, spans.c.known_at, *held_out)
            .join_from(spans, _MEASUREMENTS, measured.id == spans.c.last)
            .join(_VERDICTS, said.id == measured.verdict_id)
            .join(_MODELS, (_MODELS.c.rig == said.rig) & (_MODELS.c.model_run == said.model_run))
            .where(measured.measured_um.is_not(None), said.wear_um.is_not(None))
            .order_by(spans.c.known_at, said.id),
            "known_at",
        )

    def _new_measurements(self, scoring: Scoring, said: dict[int, Row]) -> Iterator[Row]:
        """A cut's signals tell it from the cut of that number that another tool made in the same folder."""
        known = self._newest(_MEASUREMENTS, scoring.cutter)
        signals = {row["cut"]: row["signals_hash"] for row in (*known.values(), *said.values(), *scoring.rows)}
        for cut in sorted(known.keys() | scoring.readings.keys()):
            last, now = known.get(cut), {"measured_um": scoring.readings.get(cut), "signals_hash": signals.get(cut)}
            same = [name for name in now if last and _is_same(last[name], now[name])]
            if len(same) == len(now) or not (cut in scoring.readings or "signals_hash" in same):
                continue
            if last and ("signals_hash" in same or (same and now["measured_um"] is not None)):
                verdict_id = last["verdict_id"]
            elif cut not in said or (last and now["measured_um"] is None):
                verdict_id = None
            else:
                verdict_id = self._said_before(scoring.cutter, cut, signals.get(cut))
            yield now | {"cut": cut, "verdict_id": verdict_id, "known_at": scoring.at}

    def _said_before(self, cutter: str, cut: int, signals_hash: str | None) -> int | None:
        rows = self._rows(self._select(_VERDICTS).filter_by(cutter=cutter, cut=cut, signals_hash=signals_hash))
        if any(row["measured_um"] is not None for row in rows):
            return None
        return max((row["id"] for row in rows if not row["in_sample"]), default=None)

    def _newest(self, table: sql.Table, cutter: str) -> dict[int, Row]:
        ids = sql.select(sql.func.max(table.c.id)).where(table.c.rig == self.rig, table.c.cutter == cutter)
        return {row["cut"]: row for row in self._rows(table.select().where(table.c.id.in_(ids.group_by(table.c.cut))))}

    def _select(self, table: sql.Table) -> Any:
        return table.select().filter_by(rig=self.rig)

    def _rows(self, query: Any) -> list[Row]:
        return list(map(dict, self.connection.execute(query).mappings()))

    def _frame(self, query: Any, time: str) -> pd.DataFrame:
        result = self.connection.execute(query)
        rows = pd.DataFrame(result.all(), columns=list(result.keys()))
        return rows.assign(**{time: pd.to_datetime(rows[time], utc=True)})


@contextmanager
def open_record(home: Home, rig: str) -> Iterator[VerdictRecord]:
    """Yield the record of the rig that goes by that name. Any trouble with its database is an InputError."""
    url = sql.make_url(home.record_url)
    home.root.mkdir(parents=True, exist_ok=True)
    waiting = {"timeout" if url.get_backend_name() == "sqlite" else "connect_timeout": _SECONDS_TO_WAIT}
    try:
        with sql.create_engine(url, poolclass=sql.NullPool, connect_args=waiting).connect() as connection:
            if not _TABLES.tables.keys() <= set(sql.inspect(connection).get_table_names()):
                with home.plant.lock("record"):
                    _TABLES.create_all(connection)
                    connection.commit()
            yield VerdictRecord(connection, rig)
    except sql.exc.DBAPIError as error:
        raise InputError(
            f"The record of verdicts in {url.database} cannot be used ({' '.join(str(error.orig).split())}). "
            "Check its disk and whatever else has it open, or restore it from a backup."
        ) from None


def _new_verdicts(scoring: Scoring, said: dict[int, Row]) -> Iterator[Row]:
    model = dict(zip(_MODEL, (scoring.model.version, scoring.model.run), strict=True))
    was_in_charge = bool(said) and max(said.values(), key=lambda row: row["id"])["model_run"] == scoring.model.run
    for given in scoring.rows:
        # Postgres holds no NUL, which a reason may quote from a damaged table.
        texts = {
            "faults": json.dumps(list(given["faults"]), ensure_ascii=False),
            "reason": given["reason"].replace("\0", ""),
        }
        row = {name: None if (value := (given | texts).get(name)) != value else value for name in _SAID} | model
        last = said.get(given["cut"])
        if last and all(_is_same(last[name], value) for name, value in row.items()):
            continue
        if last and last["model_run"] == scoring.model.run:
            in_sample = last["in_sample"]
        else:
            in_sample = scoring.trained_on and (bool(last) or not was_in_charge)
        yield (
            row
            | {name: given[name] for name in ("cut", "inputs_hash", "simulated")}
            | {"in_sample": in_sample, "scored_at": scoring.at.astimezone(UTC)}
        )


def _is_same(then: object, now: object) -> bool:
    """A longer history, or another processor, may round an estimate's last digits differently."""
    if isinstance(then, float) and isinstance(now, int | float):
        return isclose(then, now, rel_tol=1e-7, abs_tol=1e-7)
    return then == now
