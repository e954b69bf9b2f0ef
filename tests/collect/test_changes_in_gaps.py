"""Where the collector's gaps meet tool changes, and its folder meets long recordings."""

import pytest

from tests.collect.shop import cut, ready, stamp
from tests.collect.test_verdicts import verdicts, with_gap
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
