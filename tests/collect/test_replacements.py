"""Tool changes, from the feed to changes.csv."""

import pytest

from tests.collect.shop import cut, line, ready, stamp
from toolwear_ml.collect.gap_sheet import note_gaps
from toolwear_ml.errors import InputError

TWO_TOOLS = ready() + cut(10, 10, asset="A") + cut(30, 10, asset="B")
ROW = f"M1/T7,{stamp(29.999)},replaced"


def test_another_id_under_one_number_is_a_change_and_another_number_is_none(collector):
    lines = ready(asset="")
    for start, tool, asset in [(10, 7, "A"), (20, 8, "B"), (30, 7, "A"), (40, 8, "C"), (50, 7, "A"), (60, 8, "C")]:
        lines += cut(start, 10, tool, then=None, asset=asset)

    collector.convert([*lines, line(70, execution="READY")], tool_id="asset", change_reason="worn")

    assert collector.changes() == [("M1/T8", stamp(39.999), "worn")]


@pytest.mark.parametrize("lag", [-1.1, 0.4, 1.1])
@pytest.mark.parametrize("setting", ["tool_id", "life_used"])
def test_an_id_or_a_counter_that_comes_a_poll_apart_from_the_number_is_no_change(collector, lag, setting):
    lines = ready(item=0)
    for turn in range(6):
        start, tool = 10 + 10 * turn, 7 + turn % 2
        lines += [*cut(start, 10, tool, then=None), line(start + lag, item=100 * tool)]

    assert len(collector.convert([*sorted(lines), line(70, execution="READY")], **{setting: "item"})) == 6
    assert collector.changes() == []


@pytest.mark.parametrize(("setting", "counts"), [("life_used", [3, 4, 4, 0, 1]), ("life_left", [2, 1, 1, 9, 8])])
def test_a_life_counter_that_starts_again_is_a_change(collector, setting, counts):
    lines = [each for turn, life in enumerate(counts) for each in cut(10 + 20 * turn, 10, life=life)]

    collector.convert(ready() + lines, **{setting: "life"})

    assert collector.changes() == [("M1/T7", stamp(69.999), "replaced")]


def test_a_tool_that_is_replaced_during_a_hold_is_recorded_once(collector):
    lines = cut(10, 10, then="FEED_HOLD", asset="A") + cut(300, 10, asset="B") + cut(400, 10)

    collector.convert(ready() + lines, tool_id="asset")

    ((cutter, time, _),) = collector.changes()
    assert cutter == "M1/T7"
    assert stamp(20) <= time <= stamp(305)


def test_a_change_between_two_logs_is_found_and_an_older_log_adds_none(collector):
    collector.convert(ready(100) + cut(110, 10, asset="B"), tool_id="asset")
    collector.convert(ready() + cut(10, 10, asset="B"), tool_id="asset")
    collector.convert(ready(200) + cut(210, 10, asset="C"), tool_id="asset")

    assert collector.changes() == [("M1/T7", stamp(209.999), "replaced")]


def test_a_row_that_a_person_has_corrected_or_removed_does_not_come_back(collector):
    collector.convert(TWO_TOOLS, tool_id="asset")
    (collector.out / "changes.csv").write_text("cutter,time,reason\n")

    collector.convert(TWO_TOOLS, tool_id="asset")

    assert collector.changes() == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"cutter,time,reason\n{ROW}\n"),
        ("cutter,time,reason\nT1,2026-01-01 08:00,worn", f"cutter,time,reason\nT1,2026-01-01 08:00,worn\n{ROW}\n"),
        (
            "\ufeffReason;Who;Cutter;Time\r\nbroke;Zoë;T1;2026-01-01\r\n",
            f"\ufeffReason;Who;Cutter;Time\r\nbroke;Zoë;T1;2026-01-01\r\nreplaced;;M1/T7;{stamp(29.999)}\r\n",
        ),
        ("cutter,cut,reason\nT1,5,worn\n", f"cutter,cut,reason,time\nT1,5,worn\nM1/T7,,replaced,{stamp(29.999)}\n"),
    ],
)
def test_a_change_is_added_to_the_sheet_as_people_keep_it(collector, before, after):
    collector.out.mkdir()
    (collector.out / "changes.csv").write_bytes(before.encode())

    collector.convert(TWO_TOOLS, tool_id="asset")

    assert (collector.out / "changes.csv").read_bytes().decode() == after


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_files_that_windows_saved_keep_their_letters_and_are_added_to(collector, encoding):
    collector.out.mkdir()
    sheet = "cutter,time,reason\nT1,2026-01-01,Verschleiß\n"
    gaps = "machine,from,to,seconds,may_hide_cuts,cause,blank_cut\nFräse,2026-01-01,,,,,\n"
    for name, text in {"changes.csv": sheet, "gaps.csv": gaps, "toolwear.toml": 'wear_unit = "µm"'}.items():
        (collector.out / name).write_text(text, encoding=encoding)

    collector.convert(TWO_TOOLS, tool_id="asset")
    note_gaps(collector.out, "M1", [])

    assert (collector.out / "changes.csv").read_text(encoding="utf-8") == f"\ufeff{sheet}{ROW}\n"
    assert (collector.out / "gaps.csv").read_text(encoding="utf-8").startswith(gaps)


def test_a_change_waits_for_a_sheet_that_cannot_be_added_to(collector, caplog):
    collector.out.mkdir()
    (sheet := collector.out / "changes.csv").write_bytes(b"\x81\0")

    assert len(collector.convert(TWO_TOOLS, tool_id="asset")) == 2
    assert "Export it as CSV in UTF-8" in caplog.text
    sheet.write_text("cutter,time,reason\n")
    collector.once()

    assert sheet.read_text() == f"cutter,time,reason\n{ROW}\n"


def test_a_workbook_of_changes_is_refused_rather_than_given_a_rival(collector):
    collector.out.mkdir()
    (collector.out / "changes.xlsx").touch()

    with pytest.raises(InputError, match=r"Save it as changes\.csv"):
        collector.convert(TWO_TOOLS, tool_id="asset")
