"""Puts a cutter's cut files in order, by the numbers or the times in their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import TypeVar

from toolwear_ml.data.file_names import CUT_NUMBER, is_cut_name, split_name, the_one
from toolwear_ml.data.layouts.folders import is_dated
from toolwear_ml.data.listing import Cutter
from toolwear_ml.data.times import DAY, Moment, Written, find_time, resolved
from toolwear_ml.errors import InputError

Key = TypeVar("Key", int, tuple[datetime, int])
_SERIAL = re.compile(r"\d{0,13}")
_CALLED_A_CUT = re.compile(r"(?<![a-z])(?:cut|run|pass|cycle)[\W_]?(\d{1,9})(?!\d)")


def ordered_cuts(name: str, files: Sequence[Path]) -> Cutter:
    """Return the cutter that these files make up. Where their names give times and no numbers, cuts are counted."""
    stems = [_dated_stem(path, name) for path in files]
    written = list(map(find_time, stems))
    if len(files) == 1 and not is_cut_name(stems[0]):
        return Cutter(name, {1: files[0]})
    if not files or not all(written):
        _refuse_mixed(files, stems, written)
        return Cutter(name, _by_key([_last_number(stem) or 0 for stem in stems], files))
    moments, found = resolved(written), list(filter(None, written))
    numbers = [_own_number(stem, each) for stem, each in zip(stems, found, strict=True)]
    known = [each for each in moments if each]
    is_timed = len(known) == len(files) and len({each.start.tzinfo is None for each in known}) == 1
    if _number_the_cuts(numbers, known if is_timed else [], stems):
        cuts = _by_key([number or 0 for number in numbers], files)
        times = {n or 0: each.start for n, each in zip(numbers, known, strict=True)} if is_timed else {}
        return Cutter(name, cuts, times=times if all(each.span < DAY for each in known) else {})
    if not is_timed:
        raise InputError(
            f"The names of the cuts in {files[0].parent}, such as {files[0].name}, do not say in which order they were "
            "made: day and month can be swapped, or only some give a time zone. Name them like 20261230T221737."
        )
    # Within a day that has no times, a counter gives the order.
    keys = [(each.start, (n or 0) * (each.span == DAY)) for each, n in zip(known, numbers, strict=True)]
    by_time = _by_key(keys, files)
    cutter = Cutter(name, dict(enumerate(by_time.values(), 1)), counted=True)
    has_clock = all(each.span < DAY for each in known)
    return replace(cutter, times=dict(enumerate((time for time, _ in by_time), 1))) if has_clock else cutter


def _dated_stem(path: Path, cutter: str) -> str:
    """A file in a day's folder need not repeat the date."""
    stem, folder = split_name(path.name)[0], path.parent.name
    if folder == cutter.rpartition("/")[2] or not is_dated(folder) or find_time(stem):
        return stem
    return f"{folder} {stem}"


def _last_number(text: str) -> int | None:
    return int(found[1]) if (found := CUT_NUMBER.search(text)) else None


def _own_number(stem: str, written: Written) -> int | None:
    """Return what may be the cut's number. At the end of a name, that may also be a time's last digits."""
    if called := _CALLED_A_CUT.search(f"{written.before}|{written.after}"):
        return int(called[1])
    moment = next(filter(None, written.readings))
    is_bare_time = not written.after and not re.search(r"[_ -]\d{3,4}$", stem)
    return None if is_bare_time or (moment.span == DAY and not written.after) else _last_number(stem)


def _number_the_cuts(numbers: list[int | None], moments: list[Moment], stems: list[str]) -> bool:
    """Return whether the names' own numbers count the cuts: they rise with time, and as a rule by one."""
    given = [number for number in numbers if number is not None]
    if len(given) < len(numbers):
        return False
    in_order = [n for _, n in sorted(zip((each.start for each in moments), given, strict=False))] or sorted(given)
    steps = [later - earlier for earlier, later in pairwise(in_order)]
    if any(step <= 0 for step in steps):
        return False
    return all(_CALLED_A_CUT.search(stem) for stem in stems) or (median_low(steps) == 1 if steps else given[0] <= 1)


def _refuse_mixed(files: Sequence[Path], stems: list[str], written: list[Written | None]) -> None:
    """Refuse names that end in a date or a time among numbered ones. A serial number may look like one by chance."""
    for path, stem, each in zip(files, stems, written, strict=True):
        ending = stem.removeprefix(each.before) if each and not each.after else ""
        if _last_number(stem) is None or not _SERIAL.fullmatch(ending):
            raise InputError(
                f"{path} is named by time and {files[written.index(None)]} by number, so their order is unknown. "
                "Name all of a cutter's cuts in one way."
            )


def _by_key(keys: list[Key], files: Sequence[Path]) -> dict[Key, Path]:
    named: dict[Key, list[Path]] = defaultdict(list)
    for key, path in zip(keys, files, strict=True):
        named[key].append(path)
    for key, paths in named.items():
        if len(paths) > 1:
            the_one(paths, f"cut {key}" if isinstance(key, int) else f"the cut of {key[0]}")
    return {key: named[key][0] for key in sorted(named)}
