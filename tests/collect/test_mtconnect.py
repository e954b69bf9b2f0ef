"""The collector against an agent on loopback."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from tests.assets.servers import wait_for
from tests.collect.agent import DEVICES, Agent
from tests.collect.shop import Collector, between, cut, line, ready, stamp
from toolwear_ml.collect import mtconnect
from toolwear_ml.collect.starter import starter
from toolwear_ml.errors import InputError

SHIFT = ready(asset="") + cut(10, 40, asset="A") + cut(60, 40, 8, asset="B") + cut(110, 40, asset="C")
AGENTS = [{}, {"version": "1.3", "refusal_status": 200}, {"version": "1.2", "refusal_status": 404, "strict": True}]


def test_a_real_log_gives_the_same_cuts_through_replies_that_fit_the_schema(real_data, collector, other):
    folder = real_data / "mtconnect"
    lines = (folder / "okuma.shdr").read_text().splitlines()
    items = {"signals": ["S1load", "S6load", "Z1load"], "tool": "p1CurrentTool", "execution": "pexecution"}
    items |= {"spindle_speed": ["S1speed", "S2speed", "S6speed"], "tool_id": "p1ToolAssetId", "sample_rate_hz": 3}
    other.convert(lines, **items)

    with Agent((folder / "Devices.xml").read_text(), "OKUMA") as agent:
        collector.set(agent.url, device="OKUMA", **items)
        for start in range(0, len(lines), 1500):
            agent.play(lines[start : start + 1500])
            collector.once()

    assert collector.files() == other.files()
    assert len(collector.files()) == 11
    schema = etree.XMLSchema(file=folder / "MTConnectStreams_2.0.xsd")
    for reply in agent.replies:
        schema.assertValid(etree.fromstring(reply))


def test_a_real_reply_of_version_1_is_put_in_order(real_data, collector):
    reply = (real_data / "mtconnect/hurco_sample.xml").read_text()
    items = "".join(f'<DataItem id="Hurco04-{key}" category="EVENT" type="X"/>' for key in ("C_1", "path_5", "path_6"))
    devices = f'<A xmlns="a"><Devices><Device name="Hurco04"><DataItems>{items}</DataItems></Device></Devices></A>'
    header = reply[: reply.index("<Streams>")].replace('nextSequence="830930"', 'nextSequence="699858"')

    with Agent(devices, "Hurco04") as agent:
        answers = {"probe": devices, "current": f"{header}</MTConnectStreams>", "sample": reply}
        agent.answer = lambda path, _: (200, answers[path.rpartition("/")[2]])
        collector.set(agent.url, signals=["Hurco04-C_1"], execution="Hurco04-path_5", tool="Hurco04-path_6").once()

    elements = etree.fromstring(reply.encode()).iterfind(".//{*}ToolNumber")
    cuts = collector.loads()
    assert {tool for tool, _ in cuts} <= {f"T{float(element.text):g}" for element in elements}
    assert len(cuts) >= 20
    assert not [cause for *_, cause in collector.gaps() if "clock" in cause]


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(1, len(SHIFT)), st.booleans()), max_size=4), st.sampled_from(AGENTS))
def test_the_collector_may_stop_or_crash_anywhere(stops, kind):
    with TemporaryDirectory() as folder, Agent(**kind) as agent:
        collector, other = Collector(Path(folder, "a")).set(agent.url, tool_id="asset"), Collector(Path(folder, "b"))
        collector.once()
        played, own = 0, collector.out / ".collect"
        for at, crashes in [*sorted(stops), (len(SHIFT), False)]:
            agent.play(SHIFT[played:at])
            played, earlier = at, shutil.copytree(own, Path(folder, "earlier"), dirs_exist_ok=True)
            collector.once()
            if crashes:  # Its checkpoint goes back, while what it wrote stays.
                shutil.copytree(earlier, own, dirs_exist_ok=True)

        other.convert(SHIFT, tool_id="asset")
        assert collector.files() == other.files()
        assert collector.changes() == other.changes() == [("M1/T7", stamp(109.999), "replaced")]
        assert [gap for gap in collector.gaps() if gap[0] >= stamp(0)] == []


def test_a_collector_that_has_lost_its_checkpoint_doubles_nothing(collector):
    with Agent() as agent:
        agent.play(SHIFT)
        assert collector.set(agent.url, tool_id="asset").once() == 3
        shutil.rmtree(collector.out / ".collect")

        assert collector.once() == 0
        assert len(collector.changes()) == 1


@pytest.mark.parametrize("kind", AGENTS)
def test_an_overrun_buffer_is_a_gap_and_what_it_still_holds_is_read(collector, kind):
    with Agent(size=128, **kind) as agent:
        collector.set(agent.url).once()
        agent.play(between(SHIFT, 0, 30))
        collector.once()
        agent.play(between(SHIFT, 30, 140))
        collector.once()
        agent.play(between(SHIFT, 140, 200) + cut(200, 10))
        collector.once()

    cuts = collector.loads()
    assert (cuts["T7", 10], cuts["T7", 200]) == (None, list(range(200, 210)))
    assert cuts.get(("T7", 110)) == (None if kind.get("strict") else list(range(110, 150)))
    assert [tool for tool, _ in cuts].count("T7") == 3
    assert collector.gaps()[-1][::2] == (stamp(29), "the agent's buffer overran")
    assert [row["cause"] for row in collector.rows("gaps.csv") if row["may_hide_cuts"]] == [collector.gaps()[-1][2]]


@pytest.mark.parametrize("kind", AGENTS[:2])
@pytest.mark.parametrize("played", [30, 150])
def test_an_agent_s_restart_is_a_gap_however_far_its_new_sequence_has_got(collector, kind, played):
    with Agent(**kind) as agent, collector.set(agent.url).running():
        agent.play(between(SHIFT, 0, played))
        wait_for(lambda: agent.is_read)
        with agent.lock:
            agent.restart(stamp(170))
            agent.play(ready(180) + cut(200, 40))
        wait_for(lambda: ("T7", 200) in collector.loads())

    assert collector.loads()["T7", 10] == (None if played == 30 else list(range(10, 50)))
    assert collector.loads()["T7", 200] == list(range(200, 240))
    assert collector.gaps()[-1] == (stamp(played - 1), stamp(180), "the agent restarted")


def test_an_agent_that_is_out_of_reach_for_a_while_costs_nothing(collector, other, caplog):
    with Agent() as agent, collector.set(agent.url).running():
        agent.play(between(SHIFT, 0, 30))
        wait_for(lambda: agent.is_read)
        agent.is_down = True
        wait_for(lambda: "does not answer" in caplog.text)
        agent.play(between(SHIFT, 30, 200))
        agent.is_down = False
        wait_for(lambda: len(collector.files()) == 3)

    assert collector.loads() == other.convert(SHIFT)


def test_a_gap_is_on_record_while_it_lasts(collector):
    with Agent() as agent:
        agent.play(SHIFT)
        agent.disconnect(stamp(160))
        collector.set(agent.url).once()
        assert collector.gaps()[-1] == (stamp(160), "", "UNAVAILABLE: execution")
        agent.play(ready(900))
        collector.once()

    assert [gap for gap in collector.gaps() if gap[0] == stamp(160)] == [
        (stamp(160), stamp(900), "UNAVAILABLE: execution")
    ]


def test_the_last_cut_is_written_though_nothing_follows_its_spindle_s_stop(collector):
    with Agent() as agent:
        agent.play([*ready(Srpm=0), *cut(10, 10, then=None, Srpm=900), line(20, Srpm=0)])
        with collector.set(agent.url, execution=None, spindle_speed="Srpm", longest_pause_s=0.3).running():
            wait_for(collector.files)

    assert collector.loads() == {("T7", 10): list(range(10, 20))}


def test_a_time_series_takes_its_rate_from_the_device(collector):
    blocks = [f"{stamp(at + 0.99)}|amps|100||{' '.join(map(str, range(100 * at, 100 * at + 100)))}" for at in range(20)]
    with Agent() as agent:
        agent.play(sorted([*ready(), line(5, execution="ACTIVE", tool=7), line(9, execution="READY"), *blocks]))
        collector.set(agent.url, signals=["amps"], sample_rate_hz=100).once()

    assert collector.loads() == {("T7", 5): list(range(500, 900))}


@pytest.mark.parametrize("path", ["", "/", "/current", "/Mill", "/Mill/sample?count=5"])
def test_the_starter_works_as_it_is_from_any_of_the_agent_s_addresses(collector, path):
    with Agent() as agent:
        agent.play([line(0, Srpm=900), *SHIFT])
        collector.settings.write_text(starter(agent.url + path).replace('[machines."Mill"]', "[machines.M1]"))

        assert collector.once() == 3
    assert len(collector.changes()) == 1


@pytest.mark.parametrize(
    ("devices", "wrong", "message"),
    [
        (DEVICES, {"tool": "Tool"}, 'no item "Tool". Did you mean "tool"\\? .*"Sload", "Srpm"'),
        (DEVICES, {"device": "Lathe"}, 'no device "Lathe". Set device to one of "Mill"'),
        (DEVICES.replace('"Xload"', '"Sload"'), {"signals": ["Sload"]}, "Name one by its id: c1, x1"),
        (DEVICES.replace("<Devices>", '<Devices><Device name="Saw"/>'), {}, 'one of "Saw", "Mill"'),
    ],
)
def test_a_wrong_name_is_answered_with_the_right_ones(collector, devices, wrong, message):
    with Agent(devices) as agent, pytest.raises(InputError, match=message):
        collector.set(agent.url, **wrong).once()
    assert not (collector.out / "toolwear.toml").exists()


@pytest.mark.parametrize(
    ("reply", "message"), [("Not found", "no MTConnect XML"), ("<html/>", "has no device"), ("<a>" * 999, "of over")]
)
def test_a_server_that_is_no_agent_is_refused(collector, monkeypatch, reply, message):
    monkeypatch.setattr(mtconnect, "_LARGEST_REPLY", 2000)
    with Agent() as agent, pytest.raises(InputError, match=message):
        agent.answer = lambda *_: (404, reply)
        collector.set(agent.url).once()
