"""Works out a data folder's rig: toolwear.toml goes before a published layout, and that before the files' headers."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from toolwear_ml.data.listing import Listing
from toolwear_ml.data.settings_file import FolderSettings, starter_settings
from toolwear_ml.data.spelling import MICRONS_PER, listed
from toolwear_ml.data.survey import Survey
from toolwear_ml.data.tables.wear_sheets import read_wear
from toolwear_ml.errors import InputError
from toolwear_ml.rig import Rig

_PLAUSIBLE_LIMITS_UM = (5, 10_000)


def folder_rig(
    root: Path, listing: Listing, written: FolderSettings, seen: Survey, base: Rig | None, unit: str | None
) -> Rig:
    """Return the rig. `base` gives what toolwear.toml leaves out, and `unit` is that of the limits written there."""
    stated: dict[str, Any] = {"channels": seen.channels, "sample_rate_hz": seen.sample_rate_hz}
    known = base.model_dump() if base else stated
    known |= written.model_dump(exclude_unset=True)
    _require_settings(root, listing, seen, known, base)
    if unit and written.stage_limits:
        known["stage_limits_um"] = [_limit_um(limit, unit, listing) for limit in written.stage_limits]
    if unit and written.wear_limit:
        known["wear_limit_um"] = _limit_um(written.wear_limit, unit, listing)
    return Rig(**{key: value for key, value in known.items() if key in Rig.model_fields})


def _limit_um(limit: float, unit: str, listing: Listing) -> float:
    limit_um = round(limit * MICRONS_PER[unit], 6)
    if not _PLAUSIBLE_LIMITS_UM[0] <= limit_um <= _PLAUSIBLE_LIMITS_UM[1]:
        raise InputError(
            f"{listing.settings_file}: a wear limit of {limit:g} {unit} is not plausible. "
            "Write stage_limits and wear_limit in the unit that wear_unit names."
        )
    return limit_um


def _require_settings(root: Path, listing: Listing, seen: Survey, known: dict[str, Any], base: Rig | None) -> None:
    """A shop that never measures has no limits to give."""
    cutters, lacks_limits = listing.cutters.values(), not (base and base.wear_limit_um)
    is_measured = lacks_limits and any(cutter.is_measured for cutter in cutters)
    needed = {
        "sample_rate_hz": not base and any(cutter.cuts for cutter in cutters),
        "channels": not base,
        "wear_unit": is_measured or (lacks_limits and (known.get("stage_limits") or known.get("wear_limit"))),
        "stage_limits": is_measured,
        "wear_limit": is_measured,
    }
    if missing := [key for key in needed if needed[key] and not known.get(key)]:
        starter = starter_settings(known, missing, seen.columns, known.get("wear_unit") or _likely_unit(listing))
        cause = f"{listing.settings_file} lacks" if listing.settings_file else f"{root} has no toolwear.toml to give"
        raise InputError(
            f"{cause} {listed(missing)}, which the files do not say. "
            f"Save this as {root / 'toolwear.toml'} and correct the examples:\n\n{starter}\n"
        )


def _likely_unit(listing: Listing) -> str:
    """Return the unit for the starter's example: only a table in mm is plausible when read as mm."""
    tables = (path for cutter in listing.cutters.values() for path in (cutter.wear_file, cutter.wear_sheet))
    for path in filter(None, dict.fromkeys(tables)):
        for unit in MICRONS_PER:
            with suppress(InputError):
                if read_wear(path, unit, limit_um=300)[0]:
                    return unit
    return "mm"
