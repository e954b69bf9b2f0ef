import gzip

import numpy as np
import pandas as pd
import pytest

from tests.collect.shop import MIDNIGHT, cut, line, ready, stamp
from toolwear_ml.collect.shdr import Log
from toolwear_ml.collect.starter import starter
from toolwear_ml.data.check import check_path
from toolwear_ml.errors import InputError


def test_every_kind_of_line_is_read_as_the_reference_agent_does(tmp_path):
    (log := tmp_path / "log").write_bytes(
        f"""\ufeff* PONG 10000
|early|1
{stamp(1)}|a|1|Mill:b| two |Lathe:b|3
{stamp(-900)}|@ASSET@|T.1|CuttingTool|--multiline--AB
<CuttingTool>a|5</CuttingTool>
a|6
--multiline--AB
|a|2
a|3
2026-12-30T01:00:02.0000001+01:00@60.0|a|0:DAY
{stamp(3)}|heat|FAULT|a|7|HIGH|too hot
{stamp(3)}|message|a|Change inserts
{stamp(4)}|program|"x\\|a"|a|Unavailable
{stamp(5)}|amps|3|2|1 2 3
{stamp(5)}|@ASSET@|T.2|CuttingTool|--multiline--CUT-OFF
2026-12-30T00:00:06|a|4
""".replace("\n", "\r\n").encode()
    )

    read = [(each.time - MIDNIGHT.timestamp(), each.item, each.value) for each in Log(log, "Mill").observations()]

    assert read == [
        *[(1, "a", "1"), (1, "b", "two"), (1, "Lathe:b", "3"), (1, "a", "2"), (1, "a", "3"), (2, "a", "0:DAY")],
        *[(3, "heat", "FAULT"), (3, "message", "Change inserts"), (4, "program", "x\\|a"), (4, "a", None)],
        *[(4, "amps", "1 2 3"), (6, "a", "4")],
    ]


def test_daily_logs_are_read_as_one_and_may_be_compressed(collector, other):
    lines = ready() + cut(10, 20)
    (collector.log.parent / "day1.shdr").write_text("\n".join(lines[:12]))
    (collector.log.parent / "day2.shdr.gz").write_bytes(gzip.compress("\n".join(lines[12:]).encode()))

    collector.set("day*").once()

    assert collector.loads() == other.convert(lines) == {("T7", 10): list(range(10, 30))}


def test_time_series_lie_before_their_timestamps(collector):
    lines = ready()
    for second in range(1, 20):
        lines += [line(second, execution="ACTIVE", tool=7)] if second == 5 else []
        lines += [line(second, execution="READY")] if second == 15 else []
        for name, sign in (("amps", 1), ("volts", -1)):
            samples = " ".join(str(sign * (100 * second + at)) for at in range(100))
            lines += [f"{stamp(second + 0.99)}|{name}|100|100|{samples}"]

    collector.convert(lines, signals=["amps", "volts"], sample_rate_hz=100)

    table = pd.read_csv(collector.out / "M1/T7/20261230T000005.000Z.csv")
    assert table["amps"].tolist() == (-table["volts"]).tolist() == list(range(500, 1500))


@pytest.mark.parametrize("text", ["", "1500|Sload|3\n", "\0\1\2" * 99, "Fx,Fy\n1,2\n"])
def test_a_file_that_is_no_log_is_refused(collector, text):
    with pytest.raises(InputError, match="has no SHDR line with a date and time"):
        collector.convert([text])


def converted(real_data, collector, name):
    collector.settings.write_text(starter(str(real_data / name)).replace("[machines.", "[machines.M1]\n# "))
    collector.once()
    return collector.loads()


def test_a_log_of_one_stretch_is_that_cut(real_data, collector):
    (loads,) = converted(real_data, collector, "inputs/shdr_1.txt").values()

    assert (len(loads), np.mean(loads)) == (1000, pytest.approx(100, abs=0.01))


def test_a_real_lathe_s_programs_come_apart_into_its_tools(real_data, collector):
    cuts = converted(real_data, collector, "mtconnect/okuma.shdr")

    assert [tool for tool, _ in sorted(cuts, key=lambda key: key[1])] == [
        *["T2207", "T2201", "T2202", "T2208", "T2205", "T2204", "T2206"],
        *["T8003", "T2201", "T2202", "T2208"],
    ]
    assert None not in cuts.values()
    assert collector.changes() == []
    assert [own["cuts"] - own["usable"] for own in check_path(collector.out)["cutters"].values()] == [0] * 8


def test_a_real_day_s_dropouts_are_all_reported(real_data, collector):
    cuts = converted(real_data, collector, "mtconnect/mazak.shdr")

    log = (real_data / "mtconnect/mazak.shdr").read_text()
    assert len(collector.gaps()) == log.count("|execution|UNAVAILABLE") == 15
    assert list(cuts.values()).count(None) == 4
