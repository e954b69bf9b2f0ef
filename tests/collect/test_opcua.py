"""The collector against a real asyncua server."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.sync import Server
from cryptography.x509.oid import ExtendedKeyUsageOID

from tests.assets.servers import free_ports, wait_for
from tests.collect.agent import Agent
from tests.collect.shop import between, cut, line, ready, stamp
from toolwear_ml.collect import opcua
from toolwear_ml.collect.starter import starter
from toolwear_ml.errors import InputError

NODES = {"Sload": 0.0, "Xload": 0.0, "tool": 0, "execution": "READY", "asset": "", "running": False}
ITEMS = {"signals": ["ns=2;s=Sload", "ns=2;s=Xload"], "tool": "ns=2;s=tool", "execution": "ns=2;s=execution"}


class Controller:
    def __init__(self, port, prepare=None):
        self.server, self.url = Server(), f"opc.tcp://127.0.0.1:{port}"
        self.server.set_endpoint(self.url)
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if prepare:
            prepare(self.server)
        channel = self.server.nodes.objects.add_object(self.server.register_namespace("urn:mill"), "Channel")
        self.nodes = {name: channel.add_variable(f"ns=2;s={name}", f"2:{name}", value) for name, value in NODES.items()}
        self.play([line(0, **NODES | {"running": ""})])

    def play(self, lines):
        """Write the lines' values in one turn of the server's loop, as a controller's cycle does."""

        async def write():
            for each in lines:
                time, *fields = each.split("|")
                for name, text in zip(fields[::2], fields[1::2], strict=True):
                    is_bad = text == "UNAVAILABLE"
                    status = ua.StatusCode(ua.StatusCodes.BadSensorFailure if is_bad else ua.StatusCodes.Good)
                    value = ua.Variant(NODES[name] if is_bad else type(NODES[name])(text))
                    reading = ua.DataValue(value, status, SourceTimestamp=datetime.fromisoformat(time).astimezone(UTC))
                    await self.server.aio_obj.write_attribute_value(self.nodes[name].nodeid, reading)

        self.server.tloop.post(write())


@pytest.fixture(scope="module")
def _running():
    controller = Controller(*free_ports(1))
    with controller.server:
        yield controller


@pytest.fixture
def controller(_running):
    _running.play([line(0, **NODES | {"running": "1"}), line(0, running=""), line(0, Sload=-1), *ready()])
    return _running


@contextmanager
def following(collector, caplog):
    caplog.clear()
    with caplog.at_level("INFO", "toolwear_ml"), collector.running():
        wait_for(lambda: "following" in caplog.text)
        yield


def test_a_server_gives_the_same_cuts_and_changes_as_a_log(controller, collector, other, caplog):
    lines = cut(10, 20, then=None, asset="A") + cut(30, 20, 8, None, asset="B") + [line(50, Sload="UNAVAILABLE")]
    lines += cut(53, 20, 8) + cut(90, 20, asset="C")

    with following(collector.set(controller.url, **ITEMS, tool_id="ns=2;s=asset"), caplog):
        controller.play(lines)
        wait_for(lambda: len(collector.files()) == 3)

    assert collector.loads() == other.convert(ready() + lines, tool_id="asset")
    assert collector.changes() == other.changes() == [("M1/T7", stamp(89.999), "replaced")]
    assert collector.gaps() == [(stamp(50), stamp(53), "UNAVAILABLE: ns=2;s=Sload")]


def test_a_flag_may_say_that_the_program_runs(controller, collector, caplog):
    with following(collector.set(controller.url, **ITEMS | {"execution": "ns=2;s=running"}), caplog):
        controller.play([line(10, running="1", tool=3, Sload=5), line(14, running="")])
        wait_for(collector.files)

    assert collector.loads() == {("T3", 10): [5] * 4}


def test_the_collector_s_restart_is_a_gap_and_doubles_no_cut(controller, collector, caplog):
    lines = cut(1, 5) + cut(10, 40) + cut(60, 10)
    with following(collector.set(controller.url, **ITEMS), caplog):
        controller.play(between(lines, 0, 20))
        wait_for(collector.files)
    controller.play(between(lines, 20, 45))
    with following(collector, caplog):
        controller.play(between(lines, 45, 99))
        wait_for(lambda: len(collector.files()) == 3)

    assert collector.loads() == {("T7", 1): [1, 2, 3, 4, 5], ("T7", 10): None, ("T7", 60): list(range(60, 70))}
    assert [cause for *_, cause in collector.gaps()] == ["the collector was not connected"]


def test_it_goes_on_when_a_server_has_restarted(collector, caplog):
    (port,) = free_ports(1)
    first, second = Controller(port), Controller(port)
    second.play([line(500, tool=1)])
    first.server.start()
    with following(collector.set(first.url, **ITEMS), caplog):
        first.play(cut(1, 5) + cut(10, 20, then=None))
        wait_for(collector.files)
        first.server.stop()
        wait_for(lambda: "tried again" in caplog.text)
        with second.server:
            wait_for(lambda: caplog.text.count("following") == 2)
            second.play(cut(600, 5))
            wait_for(lambda: len(collector.files()) == 3)

    assert collector.loads() == {("T7", 1): [1, 2, 3, 4, 5], ("T7", 10): None, ("T7", 600): [600, 601, 602, 603, 604]}
    assert [gap[1:] for gap in collector.gaps()] == [(stamp(500), "the server restarted")]


def test_the_starter_names_the_server_s_variables(controller, collector):
    collector.settings.write_text(starter(controller.url).replace('"127_0_0_1"', "M1"))

    assert collector.once() == 0
    assert '{ "Sload" = "ns=2;s=Sload", "Xload" = "ns=2;s=Xload" }' in collector.settings.read_text()


@pytest.mark.parametrize("wrong", ["ns=2;s=Tool", "tool", "ns=2;i=1"])
def test_a_wrong_node_is_answered_with_the_right_ones(controller, collector, wrong):
    with pytest.raises(InputError, match=f'has no item "{wrong}".*"ns=2;s=tool"'):
        collector.set(controller.url, **ITEMS | {"tool": wrong}).once()


def test_it_signs_in_over_an_encrypted_channel_and_never_shows_the_password(collector, tmp_path):
    for side, use in {"server": ExtendedKeyUsageOID.SERVER_AUTH, "client": ExtendedKeyUsageOID.CLIENT_AUTH}.items():
        files = tmp_path / f"{side}.pem", tmp_path / f"{side}.der"
        asyncio.run(setup_self_signed_certificate(*files, f"urn:test:{side}", "localhost", [use], {}))

    class Users:
        def get_user(self, _, username=None, password=None, certificate=None):
            return User(UserRole.User) if (username, password) == ("ann", "s3cret") else None

    def secure(server):
        server.load_certificate(str(tmp_path / "server.der"))
        server.load_private_key(str(tmp_path / "server.pem"))
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        server.aio_obj.iserver.set_user_manager(Users())

    controller = Controller(*free_ports(1), secure)
    security = f"Basic256Sha256,SignAndEncrypt,{tmp_path}/client.der,{tmp_path}/client.pem"
    with controller.server:
        assert collector.set(controller.url.replace("//", "//ann:s3cret@"), **ITEMS, security=security).once() == 0
        with pytest.raises(InputError, match="BadUserAccessDenied") as refusal:
            collector.set(controller.url.replace("//", "//ann:s3cre@"), **ITEMS, security=security).once()
        with pytest.raises(InputError, match="`security` cannot be used"):
            collector.set(controller.url, **ITEMS, security=security.replace("client.der", "none.der")).once()

    assert "s3cre" not in str(refusal.value) + (collector.out / ".collect/M1/checkpoint.json").read_text()


def test_an_agent_that_is_taken_for_a_server_is_refused(collector, monkeypatch):
    monkeypatch.setattr(opcua, "TIMEOUT_S", 0.5)
    with Agent() as agent, pytest.raises(InputError, match="does not answer or refuses"):
        collector.set(agent.url.replace("http", "opc.tcp"), **ITEMS).once()
