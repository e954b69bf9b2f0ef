"""Gaps, tool changes and a clock that is put back leave no tool younger than it is."""

import pandas as pd
import pytest

from tests.collect.shop import between, cut, ready, stamp
from tests.collect.test_verdicts import verdicts, with_gap
from toolwear_ml.data.folder import open_folder
from toolwear_ml.errors import InputError


@pytest.mark.parametrize("counter", [None, "parts"])
def test_a_tool_that_is_first_heard_after_a_gap_may_have_cut_in_it(collector, counter):
    collector.convert(with_gap(20, 420, 1700), part_count=counter)
    (collector.out / "changes.csv").write_text(f"cutter,time,reason\nM1/T7,{stamp(1709)},replaced\n")

    assert verdicts(collector, 40).iloc[-1][["cuts_left", "verdict"]].tolist() == [37, "keep"]
    last = verdicts(collector, 16).iloc[-1]
    assert (last["cuts_left"], last["verdict"]) == (13, "inspect")
    assert "up to 12 more cuts" in last["reason"]


def test_a_folder_of_long_recordings_is_not_collected_into(collector):
    collector.out.mkdir()
    (collector.out / "toolwear.toml").write_text("split_cuts = true")

    with pytest.raises(InputError, match="split_cuts = true, but the collector writes a file for each cut"):
        collector.convert(ready() + cut(10, 20))


def test_cuts_under_a_clock_that_was_put_back_are_not_lost(collector):
    lines = ready() + cut(10, 40) + cut(60, 40) + ready(110) + ready(5) + cut(20, 40) + cut(70, 40)

    for _ in range(2):
        assert [start for _, start in collector.convert(lines)] == [10, 20, 60, 70]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_gap_is_added_to_the_sheet_as_a_spreadsheet_saved_it(collector, separator):
    collector.convert(with_gap(6, 220, 400))
    sheet = collector.out / "gaps.csv"
    pd.read_csv(sheet).iloc[:, ::-1].assign(note="seen").to_csv(sheet, sep=separator, index=False)

    collector.convert(between(with_gap(20, 820, 1700), 600, 9999))

    assert [fault.most for fault in open_folder(collector.out).faults] == [1, 8]
    assert "seen" in sheet.read_text()


def test_a_sheet_of_gaps_that_cannot_be_read_is_a_doubt(collector):
    collector.convert(with_gap(20, 420, 1700))
    (collector.out / "gaps.csv").write_text("machine,from\nM1,soon\n")

    last = verdicts(collector, 40).iloc[-1]

    assert last["verdict"] == "inspect" and "gaps.csv is not as the collector wrote it" in last["reason"]
