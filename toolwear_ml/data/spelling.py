"""How people spell names, units and numbers in a table's cells."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import polars as pl

CUT_KEYS = frozenset({"cut", "cutno", "cutnr", "cutnumber", "cutid", "cutindex"})
TIME_NAME = re.compile(r"((elapsed_?)?time(_?stamp)?|t|zeit|date(_?time)?|seconds)(_(s|sec|seconds|ms|us|ns))?")
REMARK_NAME = re.compile(r"|unnamed_\d+|index|id|row|date|notes?|comments?|remarks?")
MICRONS_PER = {"mm": 1000.0, "um": 1.0}
MISSING = frozenset({"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "null", "none", "unavailable", "-", "–", "—"})

_NUMBER = re.compile(r"[-+−]?((\d{1,3}([.,' \u00a0\u202f]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_PLAIN = r"-?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+"
_PLAIN_NUMBER, _PLAIN_NUMBERS = re.compile(_PLAIN), re.compile(rf"(?:{_PLAIN}\n)++")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[mkuµ\u03bc]?(s|n|nm|n[.·* ]m|v|a|w|g|m|hz|pa)|(m?m|in|1)/\w+(\^2|²)?"
    r"|sec|min|rpm|lbf?|psi|bar|db|volts?|amperes?|seconds?|counts?|°[cf]?|deg|%|-|#",
    re.IGNORECASE,
)
_WEAR_WORD = r"(flute|wear|vb[bc]?|edge|tooth|insert|flank)"
_FLUTE_NAME = re.compile(rf"((tool|max|worst|measured)_?)*{_WEAR_WORD}(_?({_WEAR_WORD}|max|mm|um|\d++)|_[a-z])*")
_BRACKETED_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")


def snake_case(name: str) -> str:
    # Case folding turns the micro sign into a Greek mu.
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\u03bcm", "um")
    return re.sub(r"[\W_]+", "_", plain).strip("_")


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces or punctuation."""
    return snake_case(name).replace("_", "") or name.strip()


def split_unit(name: str) -> tuple[str, str]:
    """`Fx [N]` is `("Fx", "N")`."""
    found = _BRACKETED_UNIT.search(name)
    return (name[: found.start()], found[1].strip()) if found else (name, "")


def is_key(name: str, keys: Collection[str]) -> bool:
    """Whether a column's name, without its unit, is among `keys`."""
    return name_key(split_unit(name)[0]) in keys


def is_time_name(name: str) -> bool:
    return TIME_NAME.fullmatch(snake_case(split_unit(name)[0])) is not None


def is_flute_name(name: str) -> bool:
    return _FLUTE_NAME.fullmatch(snake_case(name)) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    if _PLAIN_NUMBER.fullmatch(cell):
        return True
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)) is not None or cell.lower().lstrip("+-") == "inf"


def are_plain_numbers(cells: list[str]) -> bool:
    """Return whether every cell is a number as a program writes it, which one match can tell."""
    text = "\n".join(cells) + "\n"
    return _PLAIN_NUMBERS.fullmatch(text) is not None and text.count("\n") == len(cells)


def is_unit(cell: str) -> bool:
    return _UNIT.fullmatch(cell) is not None


def uses_decimal_comma(cells: Iterable[str], separator: str) -> bool:
    numbers = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    with_comma = [cell for cell in numbers if cell.rfind(",") > cell.rfind(".")]
    if any(not re.fullmatch(_thousands(",") + "+", cell) for cell in with_comma):
        return True
    return bool(with_comma) and len(with_comma) == len(numbers) and separator != ","


def to_numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """Null where a cell is no number, or is one like `1,750` among decimal points, which has two readings."""
    plain = cells.cast(pl.Float64, strict=False)
    if cells.dtype != pl.String or (not decimal_comma and plain.null_count() == (cells == "").sum()):
        return plain
    text = pl.first().str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace_all(r"(\d)[' ](\d{3})", "${1}${2}")
    number = (
        pl.when(text.str.contains(f"^{_thousands('[.]' if decimal_comma else ',')}$"))
        .then(None)
        .when(text.str.contains(rf"^{_thousands(',')}+\.\d*$"))
        .then(text.str.replace_all(",", ""))
        .when(text.str.contains(rf"^{_thousands('[.]')}+,\d*$"))
        .then(text.str.replace_all("[.]", ""))
        .otherwise(text)
    )
    return cells.to_frame().select(number.str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()


def _thousands(mark: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})"


def listed(names: Iterable[object], most: int = 10) -> str:
    """Names for a message, shortened when they are many."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
