"""Tells the three kinds of source apart."""

from pathlib import Path
from urllib.parse import urlsplit

from toolwear_ml.collect.feed import Feed
from toolwear_ml.collect.settings import Machine
from toolwear_ml.collect.shdr import Log
from toolwear_ml.errors import InputError


def is_live(source: str) -> bool:
    return "://" in source


def open_feed(source: str, base: Path, name: str | None = None, machine: Machine | None = None) -> Feed:
    """Return the feed at an address, or in a log whose path starts from `base`. Only its own library is imported."""
    device = machine.device if machine else None
    if not is_live(source):
        return Log(base / Path(source).expanduser(), device or name)
    try:
        address = urlsplit(source)
        scheme = address.scheme if address.hostname and address.port != 0 else None
    except ValueError:
        scheme = None
    if scheme in ("http", "https"):
        from toolwear_ml.collect.mtconnect import Agent

        return Agent(source, device, name)
    if scheme == "opc.tcp":
        from toolwear_ml.collect.opcua import Server

        return Server(source, machine.security, machine.sample_rate_hz) if machine else Server(source)
    raise InputError(
        f"The source{f' of {name}' if name else ''} is no address that can be followed. "
        "Write it like http://HOST:5000 for an MTConnect agent, or opc.tcp://HOST:4840 for an OPC UA server."
    )
