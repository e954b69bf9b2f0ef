"""What the collector makes, and what it remembers of a machine from one run to the next."""

import hashlib
import re
import uuid
from dataclasses import dataclass, field
from urllib.parse import quote

from toolwear_ml.collect.feed import Observation, Position, number
from toolwear_ml.collect.parts import PartTally
from toolwear_ml.collect.replacements import Look, Looks


@dataclass
class Cut:
    """One stretch of cutting. Its rows are the first `size` bytes of the file `draft`.

    `seconds` leaves out pauses, and `unheard_s` of them fell in short gaps. `flaw` says why it is not whole.
    With `is_set_back`, the machine's clock had been past its start before.
    """

    tool: str
    start: float
    end: float
    flaw: str | None = None
    seconds: float = 0
    unheard_s: float = 0
    rows: int = 0
    size: int = 0
    draft: str = field(default_factory=lambda: uuid.uuid4().hex)
    looks: Looks = field(default_factory=Looks)
    changes: list[float] = field(default_factory=list)
    is_set_back: bool = False


@dataclass(frozen=True)
class Gap:
    """A time in which the feed was not heard. `file` is the cut that is blank because of it.

    With `may_hide_cuts`, the machine may have made whole cuts in it that nothing accounts for.
    """

    start: float
    end: float | None
    cause: str
    file: str = ""
    may_hide_cuts: bool = False


@dataclass
class Progress:
    """Where the making of cuts stands at `now`.

    In a `blind` gap it is not known whether a tool is cutting. In a `mute` one it is, but a signal is missing.
    """

    now: float | None = None
    heard: float = 0
    set_back_from: float = 0
    values: dict[str, Observation] = field(default_factory=dict)
    waiting: list[Observation] = field(default_factory=list)
    delay_s: float = 0
    activity: str = "unknown"
    cut: Cut | None = None
    blind: Gap | None = None
    mute: Gap | None = None
    last_gap: Gap | None = None
    lengths: dict[str, float] = field(default_factory=dict)
    parts: PartTally = field(default_factory=PartTally)


@dataclass
class Outbox:
    """What is made and not yet in the data folder. A change is a tool and a time."""

    cuts: list[Cut] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    changes: list[tuple[str, float]] = field(default_factory=list)


@dataclass
class Checkpoint:
    """One machine's state. `progress` is as of `position` in the feed that `following` identifies."""

    following: str = ""
    position: Position | None = None
    progress: Progress = field(default_factory=Progress)
    tools: dict[str, list[Look]] = field(default_factory=dict)
    outbox: Outbox = field(default_factory=Outbox)


def tool_folder(text: str) -> str | None:
    """Return the folder for a tool number, which may be any text, or None where it means an empty spindle."""
    text = re.sub(r"^[Tt](?=\d)", "", text)
    if re.fullmatch(r"-?\d{1,15}(\.0*)?", text):
        whole = int(number(text) or 0)
        return f"T{whole}" if whole > 0 else None
    name = quote(text, safe="").replace(".", "%2E").replace("~", "%7E")
    if len(name) > 60:
        name = f"{name[:48]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return f"T{name}" if name else None
