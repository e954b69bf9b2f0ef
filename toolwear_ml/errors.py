import difflib
from collections.abc import Collection, Iterable


class InputError(Exception):
    """Bad input. The message names the file, the cause and the remedy."""


class DivergedError(InputError):
    """A training loss stopped being a finite number."""


class DamagedError(InputError):
    """A stored file is not as it was written."""


def refuse_unknown_keys(file: object, written: Iterable[str], known: Collection[str], where: str = "") -> None:
    """Name the first key that is no setting, with the setting that it may stand for."""
    for key in sorted(set(written) - set(known)):
        close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.5)
        remedy = f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(known)}{where}."
        raise InputError(f"{file}: {key} is not a setting. {remedy}")
