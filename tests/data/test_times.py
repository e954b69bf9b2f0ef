from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.numbering import extended, identities, renumbered
from toolwear_ml.errors import InputError
from toolwear_ml.tools import Change, Tools

SETTINGS = 'sample_rate_hz = 1000\nwear_unit = "um"\nstage_limits = [100, 220]\nwear_limit = 300\n'
# Across midnight and the year's end, with seconds that fall.
TIMES = [datetime(2025, 12, 31, 23, 40, 50) + timedelta(seconds=593 * step) for step in range(5)]


@pytest.fixture
def timed(write, signal):
    def write_timed(files=(), form="%Y%m%d_%H%M%S", cutters=("A",)):
        cuts = {f"{name}/{time.strftime(form)}.csv": signal() for name in cutters for time in TIMES}
        return write({"toolwear.toml": SETTINGS, **cuts, **dict(files)})

    return write_timed


def wear_of(root):
    table = read_tables(open_folder(root))
    return table.labels["wear_um"].dropna().to_dict(), [fault.message for fault in table.faults]


@pytest.mark.parametrize(
    "form",
    [
        "%Y%m%d_%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S.250Z",
        "%Y-%m-%dT%H-%M-%S",
        "%Y-%m-%dT%H:%M:%S+01:00",
        "%Y-%m-%d %H.%M.%S",
        "%Y_%m_%d_%H_%M_%S_%f",
        "M01_%Y%m%d-%H%M%S_load",
        "%Y%m%d_%H%M%S_ch1",
        "%Y%m%d_%H%M",
        "%d.%m.%Y %H-%M-%S",
        "%m-%d-%Y_%I%M%S%p",
        "%Y-%m-%d/%H%M%S",
    ],
)
def test_files_named_by_time_are_counted_in_its_order(timed, form):
    cutter = open_folder(root := timed(form=form)).cutters["A"]

    assert cutter.cuts == {cut: root / "A" / f"{time.strftime(form)}.csv" for cut, time in enumerate(TIMES, 1)}
    assert [f"{time:%F %R}" for time in cutter.times.values()] == [f"{time:%F %R}" for time in TIMES]


@pytest.mark.parametrize(
    ("names", "cuts"),
    [
        (["1767224450", "1767225043"], [1, 2]),
        (["1767224450250", "1767225043000"], [1, 2]),
        (["2025-12-31", "2026-01-01"], [1, 2]),
        (["2025-12-31_001", "2025-12-31_002", "2026-01-01_001"], [1, 2, 3]),
        (["2025-12-31_007", "2026-01-01_008", "2026-01-01_009", "2026-01-01_012"], [7, 8, 9, 12]),
        (["20251231_0007", "20251231_0008"], [7, 8]),
        (["20251231_234050_cut4", "20260101_001000_cut9"], [4, 9]),
        (["cut_4_20251231_234050", "cut_9_20260101_001000"], [4, 9]),
        (["20251231_234050_482", "20260101_001000_917"], [1, 2]),
        (["part_20251231", "part_20251232"], [20251231, 20251232]),
    ],
)
def test_a_number_beside_a_date_is_the_cuts_only_if_it_counts_them(write, signal, names, cuts):
    root = write({"toolwear.toml": SETTINGS, **{f"A/{name}.csv": signal() for name in names}})

    assert {cut: path.stem for cut, path in open_folder(root).cutters["A"].cuts.items()} == dict(
        zip(cuts, names, strict=True)
    )


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["20251231_234050", "cut_2"], "is named by time and .* by number"),
        (["01-02-2026_101500", "02-02-2026_091500"], "day and month can be swapped"),
        (["20251231_234050_a", "20251231_234050_b"], "both named as the cut of 2025-12-31 23:40:50"),
    ],
)
def test_names_that_give_no_order_are_refused(write, signal, names, cause):
    root = write(
        {"toolwear.toml": SETTINGS, **{f"A/{name}.csv": signal(rows=99 + at) for at, name in enumerate(names)}}
    )

    with pytest.raises(InputError, match=cause):
        open_folder(root)


@pytest.mark.parametrize(
    "rows",
    [
        "cut,wear\n2,80\n5,120",
        "time,wear\n2025-12-31 23:50:43,80\n2026-01-01T08:00:00,120",
        "time,wear\n2025-12-31 23:50,80\n2026-01-02,120",
        "Date;Time;VB\n31.12.2025;23:55;80\n01.01.2026;0:30;120",
        "timestamp,wear\n12/31/2025 11:55 PM,80\n1/2/26 12:30 AM,120",
        'time,wear\n31-Dec-2025 23:55,80\n"January 1, 2026 00:30",120',
        "time,wear\n46022.9965,80\n46024,120",
        "cut,wear\n20251231_235043,80\n20260101_002022.csv,120",
        "cut,time,wear\n2,17.5,80\n,2026-01-01 00:30,120",
    ],
)
def test_a_measurement_belongs_to_the_last_cut_that_had_begun(timed, rows):
    assert wear_of(timed({"A/wear.csv": rows})) == ({("A", 2): 80, ("A", 5): 120}, [])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("01/02/2026 10:00", "could have the day or the month first"),
        ("2026-01-01", "has no time of day"),
        ("2025-12-01 10:00", "before the first cut"),
        ("2096-01-01 10:00", "in the future"),
        ("2026-01-01T00:30Z", "time_zone"),
        ("after lunch", "is not a date and time"),
    ],
)
def test_a_time_that_names_no_cut_costs_its_row(timed, cell, cause):
    wear, (message,) = wear_of(timed({"wear.csv": f"cutter,time,wear\nA,2025-12-31 23:55,80\nA,{cell},120\n"}))

    assert wear == {("A", 2): 80}
    assert "wear.csv, line 3" in message
    assert cause in message


def test_the_shops_time_zone_joins_local_tables_to_files_in_utc(timed):
    files = {"toolwear.toml": SETTINGS + 'time_zone = "Europe/Berlin"', "A/wear.csv": "time,wear\n2026-01-01 00:55,80"}

    assert wear_of(timed(files, "%Y%m%dT%H%M%SZ")) == ({("A", 2): 80}, [])


@pytest.mark.parametrize("source", ["B/summary.csv", "conditions.csv"])
def test_numbered_cuts_take_their_times_from_a_table(write, source):
    rows = [(cut, time) for cut, time in enumerate(TIMES, 11)]
    files = {"B/summary.csv": "cut,Fx_rms\n" + "".join(f"{cut},1\n" for cut, _ in rows)}
    files[source] = {
        "B/summary.csv": "cut,time,Fx_rms\n" + "".join(f"{cut},{time},1\n" for cut, time in rows),
        "conditions.csv": "cutter,cut,time\n" + "".join(f"B,{cut},{time}\n" for cut, time in rows),
    }[source]
    changes = "cutter,time,reason\nB,2025-12-31 08:00,new\nB,2026-01-01 00:07,other\nB,2026-01-01 00:05,worn\n"
    root = write(
        {"toolwear.toml": SETTINGS, "changes.csv": changes, "B/wear.csv": "time,wear\n2025-12-31 23:55,80", **files}
    )

    assert open_cutter(root / "B").tools.changes == (Change("B", 10, "new"), Change("B", 13, "worn"))
    assert wear_of(root) == ({("B from cut 11", 2): 80}, [])
    assert list(read_tables(open_folder(root)).labels) == ["wear_um"]


def test_a_condition_by_time_holds_from_then_on(timed):
    rows = "cutter,time,feed,coolant\nA,,0.1,dry\nA,2026-01-01 00:15,0.3,\n"
    rows += "A,2025-12-31 23:45,0.2,wet\nA,2026-01-01 09:00,9,\n"
    labels = read_tables(open_folder(timed({"conditions.csv": rows}))).labels

    assert labels["feed"].tolist() == [0.1, 0.2, 0.2, 0.2, 0.3]
    assert labels["coolant"].tolist() == ["dry", "wet", "wet", "wet", "wet"]


@seed(0)
@settings(max_examples=60, deadline=None)
@given(st.lists(st.sets(st.integers(0, 12), min_size=1), min_size=1, max_size=5), st.integers(0, 12), st.booleans())
def test_whatever_files_come_and_go_a_cut_keeps_its_number_and_ages_follow_time(listings, change, has_times):
    numbers, given_before = {}, {}
    for present in map(
        sorted, listings if has_times else [set().union(*listings[: at + 1]) for at in range(len(listings))]
    ):
        times = {cut: datetime(2026, 1, 1, hour, tzinfo=UTC) for cut, hour in enumerate(present, 1)}
        listed = Cutter(
            "A",
            {cut: Path(f"{time.hour}.csv") for cut, time in times.items()},
            times=times if has_times else {},
            counted=True,
        )
        numbers = extended(numbers, listed)
        cutter = renumbered(listed, numbers)
        now = {int(path.stem): cut for cut, path in cutter.cuts.items()}

        assert list(now) == present
        assert len(set(identities(listed))) == len(present)
        assert all(given_before.setdefault(hour, cut) == cut for hour, cut in now.items())
        tools = Tools((Change("A", change),), (("A", cutter.sequence),))
        keys = [tools.key("A", given_before[hour]) for hour in sorted(given_before)]
        assert keys == sorted(keys)
        assert [tools.named(name).offset + age for name, age in keys] == list(range(1, len(keys) + 1))
        assert [tools.folder_key(key)[1] for key in keys] == [given_before[hour] for hour in sorted(given_before)]
