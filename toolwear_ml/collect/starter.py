"""Writes a first settings file from what a source offers."""

import json
import re
from itertools import groupby, pairwise
from pathlib import Path
from urllib.parse import urlsplit

from toolwear_ml.collect.feed import Item
from toolwear_ml.collect.settings import plain_name
from toolwear_ml.collect.sources import is_live, open_feed

# Each setting's MTConnect type, and its usual names where a source gives no types.
_GUESSES = {
    "signals": (r"LOAD", r"load$"),
    "tool": (r"TOOL_NUMBER$", r"tool_?(number|no|nr|num)$|(current|act\w*)_?tool$|^tool$|acttnumber"),
    "execution": (r"EXECUTION", r"exec(ution)?$|progstatus"),
    "spindle_speed": (r"(ROTARY_VELOCITY|SPINDLE_SPEED)( ACTUAL)?$", r"(^s\d*|spindle)_?(speed|rpm)$|^rpm$|actspeed"),
    "part_count": (r"PART_COUNT( ALL)?$", r"parts?_?count(er)?$"),
    "tool_id": (r"TOOL_(ASSET_)?ID", r"tool_?(asset_?)?id$"),
}
_SPINDLE = re.compile(r"^s\d*_?load|spindle", re.IGNORECASE)
_MEANINGS = {
    "signals": "the loads, currents or vibrations that rise as a tool wears",
    "tool": "the number of the tool in the spindle",
    "execution": "whether the program is running",
    "spindle_speed": "a tool cuts only while one of these is not zero",
    "part_count": "tells how many cuts a gap has hidden",
    "tool_id": "changes when another tool is put in under the same number",
}


def starter(source: str) -> str:
    """Return settings with a guess for each item, and then all that the source offers."""
    offered = open_feed(source, Path()).offered()
    place = urlsplit(source).hostname if is_live(source) else Path(source).name.partition(".")[0]
    lines = ["# The items are guessed from their types and names. Check them, and keep the machines that you want."]
    for device, group in groupby(offered, key=lambda item: item.device):
        items = list(group)
        lines += ["", f"[machines.{_text(plain_name(device or place or '') or 'M01')}]"]
        lines += [f"source = {_text(source if is_live(source) else str(Path(source).absolute()))}"]
        lines += [f"device = {_text(device)}"] if device else []
        lines += [_setting(key, _guess(key, items)) for key in _GUESSES]
        lines += [f"sample_rate_hz = {_rate(_guess('signals', items))}", "", "# It offers:"]
        lines += [f"#   {_describe(item)}" for item in items]
    return "\n".join(lines)


def _guess(key: str, items: list[Item]) -> list[Item]:
    kind, name = _GUESSES[key]
    by_kind = [item for item in items if item.device and re.match(kind, item.kind)]
    by_name = [item for item in items if not item.device and re.search(name, item.kind or item.name, re.IGNORECASE)]
    found = by_kind or by_name
    if key == "signals":  # Spindles come first. A load that never moves would be reported as a dead sensor.
        moving = [item for item in found if len(item.times) > 50] or found
        return sorted(moving, key=lambda item: (not _SPINDLE.search(item.name), -len(item.times)))[:4]
    return found if key == "spindle_speed" else found[:1]


def _setting(key: str, found: list[Item]) -> str:
    names = [_text(item.name) for item in found]
    if key == "signals" and found and not found[0].device and found[0].kind:
        labels = [plain_name(item.kind) for item in found]
        pairs = zip(labels, names, strict=True)
        value = "{ " + ", ".join(f"{_text(label)} = {name}" for label, name in dict(pairs).items()) + " }"
    else:
        value = f"[{', '.join(names)}]" if key in ("signals", "spindle_speed") else "".join(names) or '""'
    return f"{'' if found else '# '}{key} = {value}  # {_MEANINGS[key]}"


def _rate(signals: list[Item]) -> int:
    """Return about how often the machine's adapter looks at its signals, and 1 if that is slower or unknown."""
    steps = sorted(later - earlier for item in signals for earlier, later in pairwise(item.times) if later > earlier)
    return max(1, min(20_000, round(1 / steps[len(steps) // 4]))) if steps else 1


def _describe(item: Item) -> str:
    example = "UNAVAILABLE" if item.example is None else item.example[:40]
    kind = f" ({json.dumps(item.kind)[1:-1]})" if item.kind else ""
    return f"{_text(item.name)}{kind}: {json.dumps(example)[1:-1]}"


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
