"""Reads the collector's settings file: which machines to follow, and what their items mean."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from toolwear_ml.data.formats.encoding import read_toml
from toolwear_ml.errors import InputError, refuse_unknown_keys

STARTER_ADVICE = "`toolwear collect SOURCE` prints a starter for an agent, a server or a log."


def plain_name(text: str) -> str:
    """Return a name that is harmless as a folder, a column or a cell."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:60]


def _words(written: object) -> list[str]:
    return [str(each) for each in (written if isinstance(written, list) else [written])]


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Seconds = Annotated[float, Field(ge=0, le=86_400)]


class Machine(BaseModel):
    """One machine's source and items. `signals` gives each channel's item."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str
    device: str | None = None
    security: str | None = None
    signals: Annotated[dict[str, str], Field(min_length=1)]
    tool: str
    execution: str | None = None
    spindle_speed: Words = ()
    part_count: str | None = None
    tool_id: str | None = None
    life_used: str | None = None
    life_left: str | None = None
    change_reason: Annotated[str, Field(pattern=r"^\w[\w ]*$")] = "replaced"
    active: Words = ("ACTIVE", "1")
    held: Words = ("FEED_HOLD", "INTERRUPTED", "WAIT", "OPTIONAL_STOP", "PROGRAM_STOPPED", "PROGRAM_OPTIONAL_STOP")
    sample_rate_hz: Annotated[float, Field(ge=0.01, le=20_000)] = 1
    shortest_cut_s: Seconds = 2
    longest_pause_s: Seconds = 5
    longest_silence_s: Annotated[float, Field(ge=1, le=86_400)] = 60

    @field_validator("signals", mode="before")
    @classmethod
    def _by_channel(cls, written: Any) -> dict[str, Any]:
        pairs = written.items() if isinstance(written, dict) else [(item, item) for item in _words(written)]
        channels = {plain_name(channel): item for channel, item in pairs}
        if len({re.sub("[_-]", "", name).casefold() for name in channels} - {""}) < len(pairs):
            raise ValueError("each signal needs a name of its own")
        return channels

    @field_validator("active", "held")
    @classmethod
    def _as_fed(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple({"TRUE": "1", "FALSE": "0"}.get(value.upper(), value.upper()) for value in values)

    @model_validator(mode="after")
    def _shows_cutting(self) -> Self:
        if not (self.execution or self.spindle_speed):
            raise ValueError("name the item for execution or for spindle_speed, which tell when a tool is cutting")
        return self

    @property
    def items(self) -> list[str]:
        others = (self.execution, *self.spindle_speed, self.part_count, self.tool_id, self.life_used, self.life_left)
        return list(dict.fromkeys([*self.signals.values(), self.tool, *filter(None, others)]))

    @property
    def shows_replacements(self) -> bool:
        return bool(self.tool_id or self.life_used or self.life_left)


def read_machines(path: Path) -> dict[str, Machine]:
    """Return each machine by the name of its folder. Keys above the first heading hold for all of them."""
    try:
        shared = read_toml(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Save it as TOML. {STARTER_ADVICE}") from error
    tables = shared.pop("machines", None)
    if not (tables and isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())):
        raise InputError(f"{path} names no machine. Give each a heading like [machines.M01]. {STARTER_ADVICE}")
    machines = {name: _machine(path, name, shared | table) for name, table in tables.items()}
    if len({(frozenset(each.signals), each.sample_rate_hz) for each in machines.values()}) > 1:
        raise InputError(
            f"{path}: the machines of one data folder need the same channels and sample_rate_hz. Name their "
            'signals alike, as in signals = { spindle = "S1load" }, or collect each into a folder of its own.'
        )
    return machines


def _machine(path: Path, name: str, written: dict[str, Any]) -> Machine:
    if not name or name != plain_name(name):
        raise InputError(f"{path}: {name!r} cannot name a machine's folder. Use letters, digits, - and _.")
    refuse_unknown_keys(path, written, Machine.model_fields)
    try:
        return Machine.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
        raise InputError(f"{path}, machine {name}: {cause}. {STARTER_ADVICE}") from error
