"""People's names in matplotlib's pictures: short enough for their place, and in letters that an installed font has."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_MOST_LETTERS = 400


@dataclass(frozen=True)
class Lettering:
    """`is_stand_in` says that no font has some of the name's letters, so that `text` calls it something else."""

    text: str
    families: tuple[str, ...]
    size: float
    is_stand_in: bool

    @property
    def style(self) -> dict[str, Any]:
        """The arguments with which matplotlib draws it."""
        return {"fontfamily": list(self.families), "fontsize": self.size, "parse_math": False}


def lettering(name: str, stand_in: str, size: float, width: float, lines: int = 1) -> Lettering:
    """Return the name on at most that many lines of `width` points. A longer one loses its middle.

    >>> lettering("\\U0010fffd-7", "cutter 2", 10, 200).text
    'cutter 2 (…-7)'
    """
    families, missing = _fonts_for(name)
    if missing:
        rest = re.sub(f"[{re.escape(''.join(missing))}]+", "…", name)
        name = f"{stand_in} ({rest})" if any(map(str.isalnum, rest)) else stand_in
    font = FontProperties(family=list(families), size=size)

    def fitting(text: str) -> int:
        """Return how many of its first letters fit on a line."""
        low, high = 1, min(len(text), _MOST_LETTERS)
        while low < high:
            middle = (low + high + 1) // 2
            fits = text_to_path.get_text_width_height_descent(text[:middle], font, ismath=False)[0] <= width
            low, high = (middle, high) if fits else (low, middle - 1)
        return low

    shown: list[str] = []
    while len(shown) < lines - 1 and (count := fitting(name)) < len(name):
        shown, name = [*shown, name[:count]], name[count:]
    kept, last = min(len(name), _MOST_LETTERS), name
    while kept and fitting(last) < len(last):
        kept = min(kept - 1, fitting(last) + 8)
        head = 0 if shown else (kept + 1) // 2
        last = f"{name[:head]}…{name[len(name) - (kept - head) :]}"
    return Lettering("\n".join([*shown, last]), families, size, bool(missing))


def _fonts_for(name: str) -> tuple[tuple[str, ...], set[str]]:
    """Return the font families that draw it, or else the usual ones and the letters that those lack."""
    usual = tuple(rcParams["font.family"])
    lacking = set(name).difference(*map(_letters_of, usual))
    families, missing = usual, lacking
    for family in _installed() if lacking else ():
        if missing & _letters_of(family):
            families, missing = (*families, family), missing - _letters_of(family)
    return (usual, lacking) if missing else (families, set())


def _installed() -> list[str]:
    # Matplotlib's Last Resort font has every letter, as a box.
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    return sorted({font.name for font in upright if "lastresort" not in font.name.replace(" ", "").lower()})


@cache
def _letters_of(family: str) -> frozenset[str]:
    font = font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
    return frozenset(filter(str.isprintable, map(chr, font.get_charmap())))
