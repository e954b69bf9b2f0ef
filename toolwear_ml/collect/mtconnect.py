"""Follows an MTConnect agent of version 1 or 2 by polling its buffer over HTTP."""

import json
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import requests

from toolwear_ml.collect.feed import (
    TIMEOUT_S,
    Batch,
    Item,
    Lost,
    Observation,
    Position,
    Unreachable,
    as_of_newest,
    number,
    observed,
    parse_time,
    require_items,
    time_series,
)
from toolwear_ml.errors import InputError

_COUNT = 1000
_LARGEST_REPLY = 64 * 2**20


class _Refused(Unreachable):
    """The agent answered with an MTConnectError."""


@dataclass(frozen=True)
class _Reply:
    """A document of streams, with its observations in sequence order. `newest` is the last one's number."""

    instance: str
    buffer_size: int
    first: int
    last: int
    next: int
    newest: int
    observations: list[Observation]


class Agent:
    """One device of the agent at `url`. `device` is needed where it has several, and `machine` may stand for it."""

    def __init__(self, url: str, device: str | None = None, machine: str | None = None) -> None:
        parts = urlsplit(url)
        path, _, last = parts.path.rstrip("/").rpartition("/")
        path += "" if last in ("", "probe", "current", "sample") else f"/{last}"
        self._url = parts._replace(path=path, query="", fragment="").geturl()
        self._name = f"The agent at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._device, self._machine = device, machine
        self._session = requests.Session()
        self._path = ""
        self._aliases: dict[str, list[str]] = {}
        self._rates: dict[str, float | None] = {}

    def offered(self) -> list[Item]:
        items = []
        for device in self._devices():
            elements = _data_items(device)
            self._choose(device, [])
            current = self._streams("current")
            values = {each.item: each.value for each in current.observations}
            times: dict[str, list[float]] = {}
            with suppress(_Refused):
                start = max(current.first, current.last - _COUNT)
                for each in self._sample(start, current.buffer_size).observations:
                    times.setdefault(each.item, []).append(each.time)
            names = [element.get("name") for element in elements.values()]
            for key, element in elements.items():
                name = element.get("name", key) if names.count(element.get("name")) == 1 else key
                kind = " ".join(filter(None, map(element.get, ("type", "subType"))))
                items.append(Item(name, kind, values.get(key), device.get("name", ""), times.get(key, [])))
        return items

    def batches(self, items: Collection[str], position: Position | None) -> Generator[Batch, None, None]:
        for attempt in count():
            self._choose(self._the_device(), items)
            state = self._streams("current")
            if (
                position
                and not attempt
                and position[0] == state.instance
                and state.first <= position[1] <= state.last + 1
            ):
                start = position[1]
            else:
                start, snapshot = self._oldest_state(state)
                lost = [_lost(position, state)] if position else []
                position = state.instance, start
                yield Batch([*lost, *as_of_newest(snapshot)], position)
            while (reply := self._next(state, start)) is not None:
                start, position = reply.next, (state.instance, reply.next)
                yield Batch([*reply.observations], position, caught_up=reply.next > reply.last)

    def _next(self, state: _Reply, start: int) -> _Reply | None:
        """Return the observations from `start` on, or None if the agent no longer has them."""
        try:
            reply = self._sample(start, state.buffer_size)
        except _Refused:
            # Agents differ in a refusal's status and words, and some refuse a sequence number that is yet to come.
            reply = replace(self._streams("current"), next=start, observations=[])
            if reply.instance == state.instance and reply.first <= start <= reply.last:
                reply = self._sample(start, state.buffer_size)
        if reply.instance != state.instance or not reply.first <= start <= reply.last + 1:
            return None
        if reply.next <= start <= reply.last and reply.observations:
            raise Unreachable(f"{self._name} does not move on from sequence {start}.")
        return reply if reply.next > start else replace(reply, next=start, last=start - 1)

    def _oldest_state(self, state: _Reply) -> tuple[int, list[Observation]]:
        """Return the earliest sequence number that can be followed, and the values in force before it."""
        # A full buffer drops its oldest observations while we ask for them.
        for share in (0, 0.01, 0.1, 0.5):
            at = state.first + int(share * (state.last - state.first))
            with suppress(_Refused):
                reply = self._streams("current", at=at)
                if reply.instance == state.instance and reply.newest <= at:
                    return at + 1, reply.observations
        return state.next, state.observations

    def _sample(self, start: int, buffer_size: int) -> _Reply:
        return self._streams("sample", **{"from": start, "count": max(1, min(_COUNT, buffer_size - 1))})

    def _devices(self) -> list[Element]:
        devices = self._get("probe").findall("{*}Devices/{*}Device")
        if not devices:
            raise InputError(f"{self._name} has no device. Give the address of an MTConnect agent.")
        return devices

    def _the_device(self) -> Element:
        devices, wanted = self._devices(), self._device or self._machine
        named = [device for device in devices if wanted in (device.get("name"), device.get("uuid"))]
        if not named and (self._device or len(devices) > 1):
            names = json.dumps([device.get("name") for device in devices])[1:-1]
            raise InputError(f"{self._name} has no device {json.dumps(wanted)}. Set device to one of {names}.")
        return (named or devices)[0]

    def _choose(self, device: Element, items: Collection[str]) -> None:
        """Read this device from now on, and call its items as `items` does, by their ids or their names."""
        name, elements = quote(device.get("name", ""), safe=""), _data_items(device)
        ids: dict[str, list[str]] = {}
        for key, element in elements.items():
            ids.setdefault(element.get("name", key), []).append(key)
        require_items([item for item in items if item not in elements], ids, self._name)
        self._aliases = {}
        for item in items:
            key, *others = [item] if item in elements else ids[item]
            if others:
                raise InputError(f"{self._name} has several items {item}. Name one by its id: {', '.join(ids[item])}.")
            self._aliases.setdefault(key, []).append(item)
        self._rates = {key: number(element.get("sampleRate")) for key, element in elements.items()}
        self._path = "" if self._url.rpartition("/")[2] in (name, device.get("uuid")) else f"{name}/"

    def _streams(self, request: str, **query: int) -> _Reply:
        document = self._get(self._path + request, **query)
        header = document.find("{*}Header")
        try:
            numbers = {} if header is None else header.attrib
            size, first, last, following = (
                int(numbers[key]) for key in ("bufferSize", "firstSequence", "lastSequence", "nextSequence")
            )
            elements = document.iterfind("{*}Streams/{*}DeviceStream/{*}ComponentStream/*/*")
            ordered = sorted((int(element.attrib["sequence"]), at, element) for at, element in enumerate(elements))
        except (KeyError, ValueError) as error:
            raise Unreachable(f"{self._name} sent a {request} without its sequence numbers.") from error
        newest = ordered[-1][0] if ordered else 0
        wanted = (element for sequence, _, element in ordered if sequence >= query.get("from", 0))
        observations = [each for element in wanted for each in self._observations(element)]
        return _Reply(numbers.get("instanceId", ""), size, first, last, following, newest, observations)

    def _observations(self, element: Element) -> Iterator[Observation]:
        key, time = element.get("dataItemId", ""), parse_time(element.get("timestamp", ""))
        if key not in self._rates or time is None or element.get("assetType") is not None:
            return
        for item in self._aliases.get(key, [key]):
            if element.tag.endswith("TimeSeries"):
                yield time_series(time, item, element.text or "", number(element.get("sampleRate")) or self._rates[key])
            else:
                yield observed(time, item, element.text or "")

    def _get(self, request: str, **query: int) -> Element:
        parser, size = ElementTree.XMLParser(), 0
        try:
            with self._session.get(
                f"{self._url}/{request}", params=query, headers={"Accept": "text/xml"}, timeout=TIMEOUT_S, stream=True
            ) as response:
                for chunk in response.iter_content(2**16):
                    if (size := size + len(chunk)) > _LARGEST_REPLY:
                        raise Unreachable(f"{self._name} sent a reply of over {_LARGEST_REPLY >> 20} MB.")
                    parser.feed(chunk)
            document = parser.close()
        except requests.RequestException as error:
            raise Unreachable(
                f"{self._name} does not answer ({type(error).__name__}). Check the address, and that it is running."
            ) from error
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise Unreachable(
                f"{self._name} answered with status {response.status_code} and no MTConnect XML. Check the address."
            ) from error
        if document.tag.endswith("MTConnectError"):
            words = " ".join("".join(document.itertext()).split())[:200]
            raise _Refused(f"{self._name} refused a request: {json.dumps(words)}.")
        return document


def _data_items(device: Element) -> dict[str, Element]:
    """Return a device's samples and events by id. A condition has no value to follow."""
    elements = device.iterfind(".//{*}DataItem")
    return {element.get("id", ""): element for element in elements if element.get("category") != "CONDITION"}


def _lost(position: Position, state: _Reply) -> Lost:
    if position[0] == state.instance and position[1] < state.first:
        return Lost("the agent's buffer overran", ran_on=True)
    return Lost("the agent restarted")
