"""What a cut is, and what gaps do to it, whatever the source."""

import tracemalloc
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.collect.shop import Collector, between, cut, line, ready, stamp

LOST = {"execution": "UNAVAILABLE", "tool": "UNAVAILABLE", "Sload": "UNAVAILABLE", "Xload": "UNAVAILABLE"}


def seconds(start, stop):
    return list(range(start, stop))


def test_each_tool_has_a_cut_for_each_stretch(collector):
    lines = ready() + cut(10, 20, then=None) + cut(30, 5, tool=12) + cut(50, 8)

    assert collector.convert(lines) == {
        ("T7", 10): seconds(10, 30),
        ("T12", 30): seconds(30, 35),
        ("T7", 50): seconds(50, 58),
    }
    assert collector.files()["T12/20261230T000030.000Z.csv"].startswith("time_s,Sload,Xload\n0,30,0\n1,31,1\n")
    assert collector.gaps() == collector.changes() == []


def test_a_value_holds_until_it_changes(collector):
    lines = [line(10, execution="ACTIVE", tool=7, Sload=5), line(11.2, Sload=9), line(13, execution="READY")]

    assert collector.convert(ready() + lines, sample_rate_hz=2) == {("T7", 10): [5, 5, 5, 9, 9, 9]}


@pytest.mark.parametrize(
    ("stop", "resume", "at", "is_one"),
    [
        ({"execution": "FEED_HOLD"}, {}, 4000, True),
        ({"tool": ""}, {}, 21, True),
        ({"Srpm": 0}, {"Srpm": -900}, 23, True),
        ({"Srpm": 0}, {"Srpm": 900}, 40, False),
        ({"execution": "READY"}, {}, 21, False),
        ({"parts": 1}, {}, 20, False),
    ],
)
def test_a_cut_outlasts_a_hold_or_a_short_pause_and_leaves_it_out(collector, stop, resume, at, is_one):
    lines = ready(Srpm=900, parts=0) + cut(10, 10, then=None) + [line(20, **stop)] + cut(at, 10, **resume)

    cuts = collector.convert(lines, spindle_speed="Srpm", part_count="parts")

    first, second = seconds(10, 20), seconds(at, at + 10)
    assert cuts == ({("T7", 10): first + second} if is_one else {("T7", 10): first, ("T7", at): second})


def test_an_empty_spindle_and_a_tool_that_only_passes_through_make_no_cut(collector):
    assert collector.convert(ready() + cut(10, 20, tool=0) + cut(40, 1)) == {}


def test_a_short_gap_stays_in_its_cut(collector):
    lines = ready() + cut(10, 20, then=None) + [line(30, **LOST)] + cut(33, 20)

    assert collector.convert(lines) == {("T7", 10): [*seconds(10, 30), None, None, None, *seconds(33, 53)]}
    assert collector.gaps() == [(stamp(30), stamp(33), "UNAVAILABLE: execution")]


def test_one_missing_signal_is_a_gap_in_its_column_alone(collector):
    lines = ready() + cut(10, 5, then=None) + [line(15, Sload="Unavailable")] + cut(25, 5)

    assert collector.convert(lines) == {("T7", 10): seconds(10, 15) + [None] * 10 + seconds(25, 30)}
    assert collector.gaps() == [(stamp(15), stamp(25), "UNAVAILABLE: Sload")]
    assert "\n7,nan,2\n" in collector.files()["T7/20261230T000010.000Z.csv"]


@pytest.mark.parametrize(
    ("after", "blank"),
    [
        (cut(60, 20), [("T7", 10)]),
        (cut(60, 20, tool=8), [("T7", 10), ("T8", 60)]),
        (cut(900, 20), [("T7", 10), ("T7", 900)]),
        (ready(60), [("T7", 10)]),
    ],
)
def test_a_cut_that_a_long_gap_broke_into_is_counted_once_and_is_blank(collector, after, blank):
    lines = ready() + cut(10, 20, then=None) + [line(30, **LOST)] + after + cut(1000, 5)

    assert collector.convert(lines) == dict.fromkeys(blank) | {("T7", 1000): seconds(1000, 1005)}
    named = [row["blank_cut"].removeprefix("M1/") for row in collector.rows("gaps.csv") if row["blank_cut"]]
    assert sorted(named) == [name for name, text in collector.files().items() if "nan" in text]


def test_a_cut_whose_start_or_end_is_not_in_the_log_is_blank_until_the_log_has_it(collector):
    lines = cut(0, 10) + cut(20, 10) + cut(40, 10)

    assert collector.convert(between(lines, 0, 45)) == {("T7", 0): None, ("T7", 20): seconds(20, 30), ("T7", 40): None}
    assert collector.convert(lines)["T7", 40] == seconds(40, 50)
    assert [row["blank_cut"] for row in collector.rows("gaps.csv")] == ["M1/T7/20261230T000000.000Z.csv"]


def test_logs_that_overlap_double_no_cut(collector):
    lines = ready() + cut(10, 20) + cut(40, 20) + cut(70, 20)
    whole = collector.convert(lines)

    assert collector.convert(cut(45, 15) + cut(70, 20)) == collector.convert(lines + lines) == whole


def test_silence_and_a_clock_that_is_set_back_are_gaps(collector):
    silent = cut(1000, 10, then=None) + cut(9000, 10)
    set_back = cut(9500, 10, then=None) + cut(500, 10)

    assert set(collector.convert(ready() + silent + set_back).values()) == {None}
    assert collector.gaps() == [
        (stamp(1009), stamp(9000), "the feed was silent"),
        (stamp(9509), stamp(500), "the clock went back"),
    ]


def test_a_steady_load_is_no_silence_while_other_items_move(collector):
    moving = [line(second, Xabs=second) for second in range(11, 200)]
    lines = [line(10, execution="ACTIVE", tool=7, Sload=5), *moving, line(200, execution="READY")]

    assert collector.convert(ready() + lines) == {("T7", 10): [5] * 190}


@given(st.integers(160, 450), st.integers(6, 350))
def test_a_part_counter_keeps_each_tool_s_age_right_through_a_gap(tmp_path_factory, lost, length):
    collector, other = (Collector(tmp_path_factory.mktemp("parts")) for _ in range(2))
    back = lost + length
    lines = ready(parts=0)
    for part in range(9):
        lines += cut(100 * part + 1, 19, 1, None) + cut(100 * part + 20, 10, 2, None) + cut(100 * part + 30, 20, 1)
        lines += [line(100 * part + 51, parts=part + 1)]
    state = {}
    for each in between(lines, 0, back + 1):
        state |= dict(zip(each.split("|")[1::2], each.split("|")[2::2], strict=True))
    gap = [line(lost, **LOST, parts="UNAVAILABLE"), line(back, **state)]

    whole = other.convert(lines, part_count="parts")
    broken = collector.convert(between(lines, 0, lost) + gap + between(lines, back, 999), part_count="parts")

    assert Counter(tool for tool, _ in broken) == Counter(tool for tool, _ in whole) == {"T1": 18, "T2": 9}
    assert all(loads is None or whole[key] == loads for key, loads in broken.items())


@pytest.mark.parametrize(
    ("tool", "folder"),
    [("007", "T7"), ("T7", "T7"), ("7.0", "T7"), ("../up", "T%2E%2E%2Fup"), ("=1+1", "T%3D1%2B1"), ("D 8", "TD%208")],
)
def test_a_tool_s_text_is_harmless_as_a_folder(collector, tool, folder):
    assert list(collector.convert(ready() + cut(10, 5, tool))) == [(folder, 10)]


def test_very_long_tool_names_stay_apart(collector):
    assert len({tool for tool, _ in collector.convert(ready() + cut(10, 5, "é" * 300) + cut(20, 5, "é" * 301))}) == 2


def test_memory_does_not_grow_with_a_cut_s_length(collector, other):
    def peak(own, length):
        own.log.write_text("\n".join(ready() + cut(10, length)))
        tracemalloc.start()
        own.set(own.log).once()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(other, 24_000) < 1.2 * peak(collector, 6_000)


VALUES = {
    "execution": ["ACTIVE", "ACTIVE", "READY", "FEED_HOLD"],
    "tool": [1, 2, ""],
    "Srpm": [0, 900, 900],
    "parts": [0, 1, 2, 7, 1e300, "x"],
    "asset": ["A", "B", ""],
    "Sload": [1, "inf", "=1", "2|1|3 4"],
}
STEPS = st.tuples(
    st.sampled_from([0, 0.3, 1, 4, 9, 30, 200, -2, -40]),
    st.sampled_from([(item, value) for item, own in VALUES.items() for value in [*own, "UNAVAILABLE"]]),
)


@given(st.lists(STEPS, min_size=30, max_size=80))
def test_any_feed_gives_even_numeric_rows_and_nothing_twice(tmp_path_factory, steps):
    collector = Collector(tmp_path_factory.mktemp("any"))
    times = accumulate(step for step, _ in steps)
    lines = [line(time, **{item: value}) for time, (_, (item, value)) in zip(times, steps, strict=True)]
    lines = [*ready(Srpm=900, parts=0, asset="A"), line(0, execution="ACTIVE", tool=1), *lines]

    collector.convert(lines, spindle_speed="Srpm", part_count="parts", tool_id="asset")
    written = collector.files(), collector.changes(), collector.rows("gaps.csv")

    for text in collector.files().values():
        rows = np.loadtxt(text.splitlines(), delimiter=",", skiprows=1, ndmin=2)
        assert rows[:, 0].tolist() == list(range(len(rows)))
        assert not np.isinf(rows).any()
    assert collector.once() == 0
    assert (collector.files(), collector.changes(), collector.rows("gaps.csv")) == written
