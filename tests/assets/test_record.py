"""The record on a real SQLite file. The cluster's tests run the same story on Postgres."""

import itertools
import json
import os
import signal
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st

from toolwear_assets.home import Home
from toolwear_assets.record import Model, Scoring, open_record
from toolwear_ml.errors import InputError

TIMES = (datetime(2030, 5, 6, tzinfo=UTC) + timedelta(seconds=count) for count in itertools.count())


def scoring(cuts, readings=(), version=1, trained_on=False, signals="a", first=1, wear=None):
    """Version v says 10 × cut + v µm, unless a believed reading corrects it."""
    readings = dict(readings)
    rows = [
        {"cut": cut, "tool": "T", "verdict": "keep", "reason": "So.\0", "faults": ["µ"], "simulated": False}
        | {"wear_um": (um := readings.get(cut) or wear or 10.0 * cut + version), "low_um": um - 5, "high_um": um + 5}
        | {"measured_um": readings.get(cut) or float("nan"), "signals_hash": f"{signals}{cut}", "inputs_hash": "x"}
        for cut in range(first, cuts + 1)
    ]
    at = next(TIMES)
    return Scoring("T", str(at), Model(version, f"run {version}", 8.0 + version, 0.9), trained_on, rows, readings, at)


def pairs(record):
    return record.outcomes()[["cut", "wear_um", "measured_um"]].to_numpy().tolist()


def assert_it_keeps_a_tools_story(record):
    for each in (scoring(2), scoring(2), scoring(3), scoring(3, {2: 30.0}), scoring(3, {2: 30.0}, version=2)):
        record.append(each)

    history = record.history("T")
    assert history["cut"].tolist() == [1, 2, 3, 2, 1, 2, 3]
    assert history["model_version"].tolist() == [1] * 4 + [2] * 3
    assert history["scored_at"].iloc[-1] == each.at
    assert json.loads(history["faults"][0]) == ["µ"]
    assert record.versions() == {"T": each.version}
    assert pairs(record) == [[2, 21, 30]]
    assert record.outcomes()["held_out_mae_um"].tolist() == [9]


@pytest.fixture
def record(tmp_path):
    with open_record(Home(tmp_path), "mill") as record:
        yield record


def test_it_has_a_row_for_each_new_or_changed_verdict_under_its_own_rig(record, tmp_path):
    assert_it_keeps_a_tools_story(record)

    with open_record(Home(tmp_path), "lathe") as other:
        assert other.history("T").empty and other.outcomes().empty and not other.versions()


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        pytest.param([scoring(2, {2: 30.0})], [], id="measured before anything was said"),
        pytest.param([scoring(2), scoring(2, {2: 30.0}), scoring(2, {2: 33.0})], [[2, 21, 33]], id="corrected"),
        pytest.param([scoring(2), scoring(2, {2: 30.0}), scoring(2)], [], id="withdrawn"),
        pytest.param([scoring(2), scoring(2, {2: None})], [], id="suspect"),
        pytest.param(
            [scoring(2), scoring(2, {2: None}, wear=29.0), scoring(2, {2: 30.0})], [[2, 21, 30]], id="a bound first"
        ),
        pytest.param([scoring(2), scoring(2, version=2), scoring(2, {2: 30.0}, 2)], [[2, 22, 30]], id="a new champion"),
        pytest.param(
            [scoring(2), scoring(2, (), 2, True), scoring(3, (), 2, True), scoring(3, {2: 30.0, 3: 40.0}, 2, True)],
            [[2, 21, 30], [3, 32, 40]],
            id="a champion that learnt from the tool",
        ),
        pytest.param(
            [scoring(2, (), 1, True), scoring(2, (), 1, True, wear=5.0), scoring(2, {2: 30.0}, 1, True)],
            [],
            id="only ever scored in sample",
        ),
        pytest.param([scoring(2), scoring(4, {2: 30.0}, first=3)], [[2, 21, 30]], id="measured once it was out"),
        pytest.param([scoring(2), scoring(2, {2: 30.0}, signals="b")], [], id="another tool in the folder"),
        pytest.param(
            [scoring(2), scoring(2, {2: 30.0}), scoring(2, signals="b", wear=7.0), scoring(2, {2: 9.0}, signals="b")],
            [[2, 21, 30], [2, 7, 9]],
            id="two tools in turn",
        ),
        pytest.param(
            [scoring(2), scoring(2, {2: 30.0}), scoring(2, {2: 30.0}, signals="b"), scoring(2, {2: 33.0}, signals="b")],
            [[2, 21, 33]],
            id="its signals are read again",
        ),
    ],
)
def test_a_measurement_meets_only_what_was_said_before_it(record, story, expected):
    for each in story:
        record.append(each)

    assert pairs(record) == expected


READINGS = st.dictionaries(st.integers(1, 3), st.sampled_from([None, 100.0, 200.0]))
SCORINGS = st.builds(scoring, st.integers(1, 3), READINGS, st.integers(1, 2), st.booleans(), st.sampled_from("ab"))


@given(st.lists(SCORINGS, max_size=6))
def test_whatever_happens_rows_are_only_added_and_no_estimate_meets_its_own_measurement(tmp_path_factory, story):
    with open_record(Home(tmp_path_factory.mktemp("home")), "mill") as record:
        record.connection.exec_driver_sql("PRAGMA synchronous = OFF")
        before = []
        for each in story:
            record.append(each)
            once = record.history("T")[["id", "cut", "wear_um", "scored_at"]].to_numpy().tolist()
            record.append(each)

            assert once[: len(before)] == before
            assert len(record.history("T")) == len(once)
            assert {row["cut"]: row["wear_um"] for row in each.rows}.items() <= {row[1]: row[2] for row in once}.items()
            before = once
        assert (record.outcomes()["wear_um"] < 100).all()


def append_and_die_at_each_statement(root):
    """Run in a process of its own, which has no threads to fork."""
    later = scoring(3, {2: 30.0})
    for fatal in itertools.count():
        if not (child := os.fork()):
            statements = itertools.count()

            def die(*_, statements=statements, fatal=fatal):
                if next(statements) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)

            sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", die)
            with open_record(Home(root / str(fatal)), "mill") as record:
                record.append(scoring(2))
                record.append(later)
            os._exit(0)
        if not os.waitpid(child, 0)[1]:
            return


def test_a_kill_at_any_statement_doubles_and_loses_nothing(tmp_path):
    script = f"import sys, pathlib, runpy; runpy.run_path({__file__!r})[sys.argv[1]](pathlib.Path(sys.argv[2]))"
    subprocess.run([sys.executable, "-c", script, append_and_die_at_each_statement.__name__, tmp_path], check=True)

    homes = list(tmp_path.iterdir())
    assert len(homes) > 20
    for home in homes:
        with open_record(Home(home), "mill") as record:
            for each in [] if record.versions() else [scoring(2)]:
                record.append(each)
            record.append(scoring(3, {2: 30.0}))
            assert (record.history("T")["cut"].tolist(), pairs(record)) == ([1, 2, 2, 3], [[2, 21, 30]])


def test_plain_sql_reads_it_and_a_damaged_file_is_named(record, tmp_path):
    record.append(scoring(1))
    columns = "rig, cutter, cut, verdict, wear_um, model_version, date(scored_at)"

    found = sqlite3.connect(tmp_path / "verdicts.db").execute(f"SELECT {columns} FROM verdicts").fetchall()
    (tmp_path / "verdicts.db").write_bytes(b"not a database" * 100)

    assert found == [("mill", "T", 1, "keep", 11, 1, "2030-05-06")]
    with pytest.raises(InputError, match=r"verdicts\.db cannot be used"), open_record(Home(tmp_path), "mill"):
        pass
