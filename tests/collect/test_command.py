"""`toolwear collect` as a plant engineer runs it."""

import signal
import subprocess
import sys

import pytest

from tests.assets.servers import free_ports, wait_for
from tests.collect.agent import Agent
from tests.collect.shop import between, cut, ready
from toolwear_ml.collect.collector import collect
from toolwear_ml.data.check import check_path
from toolwear_ml.data.folder import open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.tools import Change

SHIFT = ready() + cut(10, 40) + cut(60, 40, 8)


def command(*arguments):
    return [sys.executable, "-m", "toolwear_assets", "collect", *map(str, arguments)]


def toolwear(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120)


def test_a_log_goes_from_its_starter_to_a_data_folder(collector):
    collector.log.write_text("\n".join(SHIFT))

    refused = toolwear(collector.log, collector.out)
    collector.settings.write_text(toolwear(collector.log).stdout)
    done = toolwear(collector.settings, collector.out)

    assert refused.returncode == 2
    assert refused.stderr.endswith(collector.settings.read_text())
    assert (done.returncode, done.stdout) == (0, f"machine: 2 new cuts in {collector.out / 'machine'}\n")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_it_is_the_only_writer_and_goes_on_from_where_it_was_ended(collector, other, ending):
    with Agent() as agent:
        agent.play(between(SHIFT, 0, 30))
        arguments = command(collector.set(agent.url).settings, collector.out)
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            try:
                wait_for(lambda: agent.is_read)
                with pytest.raises(InputError, match="Another collector is writing"):
                    collector.once()
            finally:
                process.send_signal(ending)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == (-ending if ending == signal.SIGKILL else 0)
        assert collector.files() == {}
        agent.play(between(SHIFT, 30, 200))
        collector.once()

    assert collector.loads() == other.convert(SHIFT)
    assert not list(collector.out.rglob("*.rows"))


def test_it_starts_without_the_heavy_libraries(collector):
    collector.convert(SHIFT)
    arguments = command(collector.settings, collector.out)

    imports = subprocess.run([arguments[0], "-Ximporttime", *arguments[1:]], capture_output=True, text=True).stderr

    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "toolwear_ml.collect.cutting" in loaded
    assert not loaded & {"asyncua", "dagster", "mlflow", "numpy", "pandas", "polars", "torch"}


def test_several_machines_share_a_folder_and_its_settings(collector):
    collector.log.write_text("\n".join(SHIFT).replace("Sload", "S1load"))
    with Agent() as agent:
        agent.play(SHIFT)
        collector.settings.write_text(
            f"""tool = "tool"
            execution = "execution"
            [machines.M1]
            source = "{agent.url}"
            signals = {{ spindle = "Sload" }}
            [machines.M2]
            source = "machine.shdr"
            signals = {{ spindle = "S1load" }}"""
        )

        assert collect(collector.settings, collector.out, once=True) == {"M1": 2, "M2": 2}

    name = "T8/20261230T000100.000Z.csv"
    assert (collector.out / "M2" / name).read_text() == collector.files()[name]
    assert (collector.out / "toolwear.toml").read_text().startswith('sample_rate_hz = 1\nchannels = ["spindle"]\n')


def test_the_folder_s_own_settings_are_kept_and_must_agree(collector):
    collector.out.mkdir()
    (own := collector.out / "toolwear.toml").write_text(text := 'channels = ["Xload", "Sload"]\nsample_rate_hz = 1.0')

    assert len(collector.convert(SHIFT)) == 2
    for change in ({"sample_rate_hz": 2}, {"signals": ["Sload"]}):
        with pytest.raises(InputError, match="is for other signals"):
            collector.convert(SHIFT, **change)
    assert own.read_text() == text


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"signal": ["Sload"]}, "signal is not a setting. Did you mean signals"),
        ({"tool": None}, "machine M1: tool: Field required"),
        ({"execution": None}, "name the item for execution or for spindle_speed"),
        ({"signals": ["Sload", "sload"]}, "a name of its own"),
        ({"sample_rate_hz": 0}, "sample_rate_hz: Input should be greater"),
        ({"change_reason": "=cmd"}, "change_reason"),
        ({"signals": ["S_load"]}, 'has no item "S_load". Did you mean "Sload"'),
        ({"source": "none.shdr"}, "none.shdr is no file"),
        ({"source": "ftp://127.0.0.1"}, "no address that can be followed"),
        ({"source": "http://127.0.0.1:99999"}, "no address that can be followed"),
    ],
)
def test_a_wrong_setting_is_named(collector, wrong, message):
    collector.log.write_text("\n".join(SHIFT))

    with pytest.raises(InputError, match=message):
        collector.set(**{"source": collector.log} | wrong).once()


@pytest.mark.parametrize(
    ("text", "message"),
    [("source = ", "cannot be read"), ('source = "a"', "names no machine"), ('[machines."../up"]', "cannot name")],
)
def test_a_wrong_settings_file_is_explained(collector, text, message):
    collector.settings.write_text(text)

    with pytest.raises(InputError, match=message):
        collector.once()


@pytest.mark.parametrize("scheme", ["http", "opc.tcp"])
def test_an_address_that_has_never_answered_is_refused(collector, scheme):
    done = toolwear(collector.set(f"{scheme}://127.0.0.1:{free_ports(1)[0]}").settings, collector.out)

    assert done.returncode == 2
    assert "does not answer" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_check_reads_all_that_it_writes_and_counts_a_blank_cut(collector):
    collector.settings = collector.out / "collect.toml"
    collector.out.mkdir()
    lines = ready() + cut(10, 40, asset="A") + cut(100, 20, then="UNAVAILABLE") + ready(190) + cut(200, 40, asset="B")
    collector.log.write_text("\n".join(lines))
    collector.set(collector.log, tool_id="asset").once()

    report = check_path(collector.out)

    assert report["cutters"] == {"M1/T7": {"cuts": 3, "labelled": 0, "usable": 2, "waveforms": True}}
    assert [(fault["cut"], fault["message"][:17]) for fault in report["faults"]] == [(2, "the file is blank")]
    assert open_folder(collector.out).tools.changes == (Change("M1/T7", 2, "replaced"),)


def test_a_plant_folder_is_not_made_into_a_data_folder(collector):
    (collector.out / "lathe").mkdir(parents=True)
    (collector.out / "lathe/toolwear.toml").touch()

    with pytest.raises(InputError, match="holds other data folders"):
        collector.convert(SHIFT)
    assert [path.name for path in collector.out.iterdir()] == ["lathe"]
