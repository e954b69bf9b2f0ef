"""From a replayed lathe, through `toolwear collect` and the sensors, to verdicts and a recorded tool change."""

import json
import re
import signal
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from tests.assets.servers import wait_for
from tests.assets.ticking import Daemon
from tests.collect.agent import Agent
from tests.collect.test_command import command
from toolwear_assets import alerts

pytestmark = pytest.mark.system

TOOL, LIFE = "OKUMA/T2202", 5


def another_part(program, part, tool_id):
    """The recorded program once more, a quarter of an hour later. Its loads' slow rise is simulated."""
    for line in program:
        time, _, fields = line.partition("|")
        later = datetime.fromisoformat(time) + timedelta(minutes=15 * part)
        fields = re.sub(r"(?<=load\|)\d+", lambda load: f"{int(load[0]) * (1 + part / 100):.2f}", fields)
        yield f"{later:%Y-%m-%dT%H:%M:%S.%f}Z|{fields.replace('123456.2202', tool_id)}"


def test_a_machine_is_followed_to_a_verdict_and_a_tool_change(real_data, new_shop, webhook, monkeypatch):
    monkeypatch.setenv(alerts.URL_VARIABLE, webhook.url)
    log = (real_data / "mtconnect/okuma.shdr").read_text().splitlines()
    program = [line for line in log if "2022-08-08T14:21" <= line[:16] <= "2022-08-08T14:31" and "|@" not in line]
    shop = new_shop(tracker_alone=True, cutters=[])
    (shop.data / "toolwear.toml").write_text(
        f'simulated = true\nsplit_cuts = false\nnominal_life = {{ "{TOOL}" = {LIFE} }}'
    )
    settings, daemon = shop.data / "collect.toml", Daemon(shop)

    def state_after(*parts, tool_id="old"):
        for part in parts:
            agent.play(another_part(program, part, tool_id))
        wait_for(lambda: agent.is_read and len(list(shop.data.glob("OKUMA/*/*.csv"))) == 3 * (parts[-1] + 1))
        daemon.run("new_cuts")
        daemon.run("fleet_changed")
        status = {row["cutter"]: row for row in json.loads(shop.command("status", "--json").stdout)}
        assert status.keys() == {"OKUMA/T2201", TOOL, "OKUMA/T2208"}
        return tuple(status[TOOL][key] for key in ("cut", "verdict", "cuts_left"))

    with Agent((real_data / "mtconnect/Devices.xml").read_text(), "OKUMA") as agent:
        settings.write_text(
            f"""[machines.OKUMA]
            source = "{agent.url}"
            signals = ["S1load", "Z1load"]
            tool = "p1CurrentTool"
            execution = "pexecution"
            spindle_speed = ["S1speed", "S2speed", "S6speed"]
            tool_id = "p1ToolAssetId"
            change_reason = "worn"
            sample_rate_hz = 3"""
        )
        with subprocess.Popen(command(settings, shop.data)) as collector:
            try:
                assert state_after(0, 1) == (2, "keep", LIFE - 2)
                assert state_after(2, 3, 4) == (5, "replace", 0)
                agent.restart("2022-08-08T15:33:00Z")
                assert state_after(5, tool_id="new") == (6, "keep", LIFE - 1)
            finally:
                collector.send_signal(signal.SIGTERM)

    assert collector.returncode == 0
    assert (shop.data / "changes.csv").read_text() == f"cutter,time,reason\n{TOOL},2022-08-08T15:43:59.140Z,worn\n"
    assert "the agent restarted" in (shop.data / "gaps.csv").read_text()
    assert webhook.events() == [("replace", TOOL)]
    with closing(sqlite3.connect(shop.home.root / "verdicts.db")) as record:
        said = record.execute("select cut, verdict from verdicts where cutter = ? order by cut", [TOOL]).fetchall()
    assert said == [(1, "keep"), (2, "keep"), (3, "inspect"), (4, "inspect"), (5, "replace"), (6, "keep")]
