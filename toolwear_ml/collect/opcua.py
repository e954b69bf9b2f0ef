"""Follows the variables of an OPC UA server through a subscription."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any
from urllib.parse import urlsplit

from asyncua import Client, Node, ua
from cryptography import x509

from toolwear_ml.collect.feed import (
    TIMEOUT_S,
    Batch,
    Item,
    Lost,
    Observation,
    Position,
    Unreachable,
    as_of_newest,
    observed,
    require_items,
)
from toolwear_ml.errors import InputError

_PUBLISH_S = 0.25
_QUEUE_SIZE = 1000
_OVERFLOW_BITS = 0x480
_MOST_NODES = 2000
_AWAY = Lost("the collector was not connected", ran_on=True)


@dataclass
class _Inbox:
    """Takes a subscription's notifications. `items` gives the names that the settings have for each node."""

    items: dict[ua.NodeId, list[str]]
    first: dict[str, Observation] = field(default_factory=dict)
    later: list[Observation] = field(default_factory=list)
    trouble: str | None = None

    def datachange_notification(self, node: Node, _: object, data: Any) -> None:
        reading: ua.DataValue = data.monitored_item.Value
        if reading.StatusCode and reading.StatusCode.value & _OVERFLOW_BITS == _OVERFLOW_BITS:
            self.trouble = "its queue overran"
        for item in self.items[node.nodeid]:
            if item in self.first:
                self.later.append(_observation(item, reading))
            else:
                self.first[item] = _observation(item, reading)

    def status_change_notification(self, _: object) -> None:
        self.trouble = "it ended the subscription"


class Server:
    """The server at `url`, which may hold a user and a password. `security` is as asyncua writes it."""

    def __init__(self, url: str, security: str | None = None, sample_rate_hz: float = 1) -> None:
        self._url, self._security, self._interval_ms = url, security, ua.Double(min(100, 500 / sample_rate_hz))
        self._name = f"The OPC UA server at opc.tcp://{urlsplit(url).netloc.rpartition('@')[2]}"
        # It logs a traceback for each failure that it also raises.
        logging.getLogger("asyncua").setLevel(logging.CRITICAL)

    def offered(self) -> list[Item]:
        with self._connected() as (runner, client):
            return runner.run(_variables(client))

    def batches(self, items: Collection[str], position: Position | None) -> Generator[Batch, None, None]:
        with self._connected() as (runner, client):
            inbox = runner.run(self._subscribe(client, items))
            started = str(runner.run(client.get_node(ua.ObjectIds.Server_ServerStatus).read_value()).StartTime)
            # A server keeps nothing for a client that is away.
            lost = [_AWAY if position[0] == started else Lost("the server restarted")] if position else []
            changes = as_of_newest([*inbox.first.values(), *([_sign_of_life(position)] if position else [])])
            while True:
                if changes or not position:
                    position = started, round(1000 * (changes[-1].time - time.time()))
                yield Batch([*lost, *changes, _sign_of_life(position)], position, caught_up=not inbox.later)
                lost, changes = [], runner.run(self._changes(client, inbox))

    @contextmanager
    def _connected(self) -> Iterator[tuple[asyncio.Runner, Client]]:
        with asyncio.Runner() as runner:
            client = Client(self._url, timeout=TIMEOUT_S)
            # Controllers allow few sessions, and one that a crash leaves behind counts until it times out.
            client.name, client.session_timeout = "toolwear", 60_000
            try:
                runner.run(self._secure(client))
                runner.run(client.connect())
                yield runner, client
            except (OSError, ua.UaError) as error:
                raise Unreachable(
                    f"{self._name} does not answer or refuses ({type(error).__name__}). "
                    "Check the address, the user and `security`, and that it is running."
                ) from error
            finally:
                with suppress(OSError, ua.UaError):
                    runner.run(client.disconnect())

    async def _secure(self, client: Client) -> None:
        if not self._security:
            return
        try:
            await client.set_security_string(self._security)
            # A server accepts a certificate only from the application that it names.
            certificate = x509.load_der_x509_certificate(client.security_policy.host_certificate or b"")
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        except (AttributeError, FileNotFoundError, IndexError, ValueError, x509.ExtensionNotFound) as error:
            raise InputError(
                f"`security` cannot be used: {error}. Write it like "
                '"Basic256Sha256,SignAndEncrypt,certificate.der,key.pem", with a certificate that names a URI.'
            ) from error

    async def _subscribe(self, client: Client, items: Collection[str]) -> _Inbox:
        inbox, unknown = _Inbox({}), []
        for item in items:
            try:
                node = client.get_node(item)
                if await node.read_node_class() != ua.NodeClass.Variable:
                    unknown.append(item)
                inbox.items.setdefault(node.nodeid, []).append(item)
            except (ua.UaStringParsingError, ua.uaerrors.BadNodeIdUnknown, ua.uaerrors.BadNodeIdInvalid):
                unknown.append(item)
        if unknown:
            require_items(unknown, [item.name for item in await _variables(client)], self._name)
        subscription = await client.create_subscription(1000 * _PUBLISH_S, inbox)
        for node_id in inbox.items:
            node = client.get_node(node_id)
            await subscription.subscribe_data_change(node, queuesize=_QUEUE_SIZE, sampling_interval=self._interval_ms)
        async with asyncio.timeout(TIMEOUT_S):
            while len(inbox.first) < len(items):
                await asyncio.sleep(_PUBLISH_S / 10)
        return inbox

    async def _changes(self, client: Client, inbox: _Inbox) -> list[Observation]:
        """Return what has come, in the order of time. A server sends it grouped by variable."""
        await asyncio.sleep(_PUBLISH_S)
        await client.nodes.server_state.read_value()
        if inbox.trouble:
            raise Unreachable(f"{self._name} lost values: {inbox.trouble}.")
        changes, inbox.later = inbox.later, []
        return sorted(changes, key=lambda each: each.time)


def _sign_of_life(position: Position) -> Observation:
    """Return the machine's time now. A position is the server's start, and its clock's lead over ours in ms."""
    return Observation(time.time() + position[1] / 1000, "", "")


def _observation(item: str, reading: ua.DataValue) -> Observation:
    # A server that has no time to give sends the year 1601.
    stamps = [stamp for stamp in (reading.SourceTimestamp, reading.ServerTimestamp) if stamp and stamp.year > 1970]
    when = stamps[0].replace(tzinfo=UTC).timestamp() if stamps else time.time()
    value = reading.Value.Value if reading.Value else None
    if value is None or (reading.StatusCode and not reading.StatusCode.is_good()):
        return Observation(when, item, None)
    return observed(when, item, str(int(value) if isinstance(value, int) else getattr(value, "Text", value)))


async def _variables(client: Client) -> list[Item]:
    """Return the variables nearest to the server's root, without those that the standard gives every server."""
    items, seen, waiting = [], set[str](), deque([client.nodes.objects])
    while waiting and len(seen) < _MOST_NODES:
        for child in await waiting.popleft().get_children_descriptions():
            if child.NodeId.NamespaceIndex and (name := child.NodeId.to_string()) not in seen:
                seen.add(name)
                waiting.append(node := client.get_node(name))
                if child.NodeClass == ua.NodeClass.Variable:
                    reading = await node.read_data_value(raise_on_bad_status=False)
                    items.append(Item(name, child.BrowseName.Name, _observation(name, reading).value))
    return items
