"""The data folder that the collector writes."""

import json
import logging
import re
import threading
from bisect import bisect_right, insort
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from toolwear_ml.collect.change_sheet import add_change, require_appendable
from toolwear_ml.collect.disk import Drafts, replacing
from toolwear_ml.collect.feed import iso_time, number, parse_time
from toolwear_ml.collect.gap_sheet import note_gaps
from toolwear_ml.collect.records import Cut, Gap, Outbox
from toolwear_ml.collect.resampling import header, row
from toolwear_ml.collect.settings import Machine
from toolwear_ml.data.formats.encoding import read_toml
from toolwear_ml.errors import InputError

OWN_FOLDER = ".collect"
_RIG_FILE = "toolwear.toml"
_MORE_TO_SAY = """\
split_cuts = false  # Each file is one cut, however many passes it has.

# The cuts that you expect of a tool, which gives verdicts until there is a model:
# nominal_life = { "M01/T7" = 200 }

# The zone of the times that people write in changes.csv and wear.csv:
# time_zone = "Europe/Berlin"

# Once you measure wear, its unit and your limits:
# wear_unit = "mm"
# stage_limits = [0.1, 0.3]
# wear_limit = 0.3
"""
_CUT_NAME = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d\.\d{3})Z\.csv")
_log = logging.getLogger(__name__)


class Folder:
    """Takes each machine's cuts, gaps and tool changes. Taking the same ones again changes nothing."""

    def __init__(self, root: Path) -> None:
        self.root, self._sheets = root, threading.Lock()
        self._listed: dict[Path, tuple[int, list[str]]] = {}

    def describe_rig(self, machine: Machine) -> None:
        """Write a toolwear.toml, unless there is one."""
        with self._sheets:
            if not (path := self.root / _RIG_FILE).exists():
                channels = json.dumps(list(machine.signals), ensure_ascii=False)
                with replacing(path) as file:
                    file.write(f"sample_rate_hz = {machine.sample_rate_hz:.15g}\nchannels = {channels}\n{_MORE_TO_SAY}")

    def deliver(self, name: str, machine: Machine, outbox: Outbox, drafts: Drafts) -> int:
        """Empty the outbox, and return how many cuts were new. A row that cannot be written yet stays in it."""
        written = 0
        for cut in outbox.cuts:
            path = self.root / name / cut.tool / f"{re.sub('[-:]', '', iso_time(cut.start))}.csv"
            file, was_there = path.relative_to(self.root).as_posix(), path.exists()
            names = self._cuts_in(path.parent)
            if not _is_new(path, names, cut, machine.sample_rate_hz) or not (cut.flaw or drafts.holds(cut)):
                continue
            # The rows go first: the graph must not take a new tool's cut for the old one's.
            outbox.changes += [(cut.tool, time) for time in cut.changes]
            outbox.gaps += [Gap(cut.start, cut.end, f"the cut is blank: {cut.flaw}", file)] if cut.flaw else []
            self.write_rows(name, machine, outbox, whole_again=file if was_there else None)
            path.parent.mkdir(parents=True, exist_ok=True)
            if cut.flaw:
                _write_blank(path, cut, machine)
            else:
                with drafts.path(cut).open("r+b") as draft:
                    draft.truncate(cut.size)
                drafts.path(cut).replace(path)
                _log.info("%s: a cut of %.0f s", file, cut.seconds)
            if not was_there:
                insort(names, path.name)
            self._listed[path.parent] = path.parent.stat().st_mtime_ns, names
            written += 1
        outbox.cuts.clear()
        self.write_rows(name, machine, outbox)
        return written

    def _cuts_in(self, tool: Path) -> list[str]:
        """Return the names of a tool's cuts in order. They are listed again only if someone else has changed them."""
        if not tool.exists():
            return []
        if (changed := tool.stat().st_mtime_ns) != self._listed.get(tool, (None,))[0]:
            self._listed[tool] = changed, sorted(each.name for each in tool.iterdir() if _CUT_NAME.fullmatch(each.name))
        return self._listed[tool][1]

    def write_rows(self, name: str, machine: Machine, outbox: Outbox, whole_again: str | None = None) -> None:
        with self._sheets:
            try:
                while outbox.changes:
                    tool, time = outbox.changes[0]
                    add_change(self.root, f"{name}/{tool}", iso_time(time), machine.change_reason)
                    _log.info("%s/%s: another tool since %s", name, tool, iso_time(time))
                    del outbox.changes[0]
            except (InputError, OSError) as error:
                _log.warning("%s: a tool change waits to be recorded. %s", name, error)
            try:
                if outbox.gaps or whole_again:
                    note_gaps(self.root, name, outbox.gaps, whole_again)
                for gap in {(gap.start, gap.file): gap for gap in outbox.gaps}.values():
                    until = "" if gap.end is None else f" to {iso_time(gap.end)}"
                    _log.warning("%s: gap from %s%s: %s", gap.file or name, iso_time(gap.start), until, gap.cause)
                outbox.gaps.clear()
            except (InputError, OSError) as error:
                _log.warning("%s: a gap waits to be recorded. %s", name, error)


@contextmanager
def only_writer_of(root: Path, machines: dict[str, Machine]) -> Iterator[Folder]:
    """Yield the folder, once it is known to suit the machines and to have no other collector."""
    if not (root / _RIG_FILE).exists() and any(root.glob(f"*/{_RIG_FILE}")):
        raise InputError(
            f"{root} holds other data folders. Give the collector a folder of its own, like {root / 'live'}."
        )
    with ExitStack() as held:
        try:
            (root / OWN_FOLDER).mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(root / OWN_FOLDER / ".lock").acquire(blocking=False))
        except Timeout as error:
            raise InputError(
                f"Another collector is writing to {root}. Stop it, or add this machine to its settings."
            ) from error
        except OSError as error:
            raise InputError(f"{root} cannot be written to: {error.strerror}. Give a folder that can.") from error
        _require_same_rig(root / _RIG_FILE, next(iter(machines.values())))
        if any(machine.shows_replacements for machine in machines.values()):
            require_appendable(root)
        yield Folder(root)


def _require_same_rig(path: Path, machine: Machine) -> None:
    try:
        written = read_toml(path) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}. Correct it, or remove it to have one written.") from error
    if written.get("split_cuts") is True:
        raise InputError(
            f"{path} has split_cuts = true, but the collector writes a file for each cut. "
            "Set it to false, or collect into another folder."
        )
    channels, rate = list(machine.signals), machine.sample_rate_hz
    stated = written.get("channels", channels)
    same_channels = isinstance(stated, list) and {str(name).lower() for name in stated} == set(map(str.lower, channels))
    if not same_channels or written.get("sample_rate_hz", rate) != rate:
        raise InputError(
            f"{path} is for other signals than {', '.join(channels)} at {rate:g} Hz. "
            "Collect into another folder, or make the two settings files agree."
        )


def _is_new(path: Path, names: list[str], cut: Cut, rate_hz: float) -> bool:
    """Return whether no cut in the folder covers any of the same time. A whole cut may take its own blank's place."""
    if path.exists():
        return not cut.flaw and _is_blank(path)
    # Under a clock that was put back, other cuts take up the same times.
    if cut.is_set_back and not cut.flaw:
        return True
    at = bisect_right(names, path.name)
    if at < len(names) and _start(names[at]) < cut.start + (cut.rows - 1) / rate_hz:
        return False
    return not at or _start(names[at - 1]) + _last_time(path.with_name(names[at - 1])) < cut.start


def _start(name: str) -> float:
    return parse_time(_CUT_NAME.sub(r"\1-\2-\3T\4:\5:\6", name)) or 0


def _last_time(path: Path) -> float:
    lines = []
    # It may have been cleared away since its folder was listed.
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))
        lines = file.read().decode(errors="replace").split()
    return (number(lines[-1].partition(",")[0]) if lines else None) or 0


def _is_blank(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return all(set(line.strip().split(",")[1:]) == {"nan"} for at, line in enumerate(file) if at)


def _write_blank(path: Path, cut: Cut, machine: Machine) -> None:
    """Write a cut that the graph counts in its tool's age, and does not listen to."""
    with replacing(path) as file:
        file.write(header(list(machine.signals)))
        cells = ["nan"] * len(machine.signals)
        file.writelines(row(index, cells, machine.sample_rate_hz) for index in range(max(cut.rows, 1)))
