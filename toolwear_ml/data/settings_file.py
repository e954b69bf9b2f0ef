"""Reads toolwear.toml, and writes the starter for a folder that lacks one."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from toolwear_ml.data.formats.encoding import read_toml
from toolwear_ml.data.spelling import MICRONS_PER, TIME_NAME, name_key, snake_case
from toolwear_ml.errors import InputError, refuse_unknown_keys

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
_LONGEST_LIFE = 10**9


class FolderSettings(BaseModel):
    """What a data folder's files cannot say. The limits are in `wear_unit`, and `nominal_life` is in cuts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sample_rate_hz: Positive | None = None
    channels: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    wear_unit: Literal["mm", "um"] | None = None
    stage_limits: Annotated[tuple[Positive, ...], Field(min_length=1)] | None = None
    wear_limit: Positive | None = None
    spindle_rpm: Positive | None = None
    time_zone: ZoneInfo | None = None
    simulated: bool = False
    split_cuts: Annotated[bool, Field(strict=True)] | None = None
    nominal_life: int | dict[str, int] | None = None

    @field_validator("wear_unit", mode="before")
    @classmethod
    def _plain_unit(cls, unit: object) -> object:
        return snake_case(unit) if isinstance(unit, str) else unit

    @field_validator("channels")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len({name_key(name) for name in names} - {""}) < len(names):
            raise ValueError("each channel needs a name of its own")
        # Whoever lists a file's columns may start with its time, which the reader leaves out by itself.
        starts_with_time = len(names) > 1 and len(names[0]) > 1 and TIME_NAME.fullmatch(snake_case(names[0]))
        return tuple(name.strip() for name in names[bool(starts_with_time) :])

    @field_validator("stage_limits")
    @classmethod
    def _rising(cls, limits: tuple[float, ...]) -> tuple[float, ...]:
        if list(limits) != sorted(set(limits)):
            raise ValueError("each limit must be above the one before")
        return limits

    @field_validator("nominal_life", mode="before")
    @classmethod
    def _whole_cuts(cls, stated: object) -> object:
        if isinstance(stated, dict) and (settings := sorted(stated.keys() & cls.model_fields.keys())):
            raise ValueError(f"{settings[0]} is taken for a cutter, since it stands below the heading [nominal_life]")
        for life in stated.values() if isinstance(stated, dict) else [stated]:
            if (
                isinstance(life, bool)
                or not isinstance(life, int | float)
                or not 1 <= life <= _LONGEST_LIFE
                or life % 1
            ):
                raise ValueError(
                    'it is a whole number of cuts, or a table of them such as { T1 = 80, "M01/P05" = 200 }'
                )
        return stated


def read_settings(path: Path) -> FolderSettings:
    try:
        written = read_toml(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read: {error}. Save it with one setting a line, "
            'such as wear_unit = "mm" or wear_limit = 0.3.'
        ) from error
    refuse_unknown_keys(path, written, FolderSettings.model_fields, ", under no heading")
    try:
        return FolderSettings.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
        key, cause = str(first["loc"][0]), first["msg"].removeprefix("Value error, ").replace("tuple", "list")
        example = _line(key, _examples("mm")[key])
        raise InputError(f"{path}: {key} = {written[key]!r}: {cause}. Write it like {example}") from error


def starter_settings(known: dict[str, Any], missing: list[str], columns: int, wear_unit: str) -> str:
    examples = _examples(wear_unit) | {"channels": [f"channel_{number + 1}" for number in range(columns)]}
    return "\n".join(
        f"{_line(key, examples[key])}  # an example: {_ADVICE[key]}" if key in missing else _line(key, known[key])
        for key in FolderSettings.model_fields
        if key in missing or known.get(key)
    )


_ADVICE = {
    "sample_rate_hz": "put your recorder's rate",
    "channels": "name the columns in their order",
    "wear_unit": '"mm" or "um", for the wear tables and the limits below',
    "stage_limits": "the wear at which each stage ends",
    "wear_limit": "the wear at which you change the tool",
}


def _examples(wear_unit: str) -> dict[str, Any]:
    per_unit = MICRONS_PER[wear_unit]
    return {
        "sample_rate_hz": 10000,
        "channels": ["Fx", "Fy"],
        "wear_unit": wear_unit,
        "stage_limits": [100 / per_unit, 300 / per_unit],
        "wear_limit": 300 / per_unit,
        "spindle_rpm": 3000,
        "time_zone": "Europe/Berlin",
        "simulated": True,
        "split_cuts": True,
        "nominal_life": 200,
    }


def _line(key: str, value: object) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False, separators=(', ', ' = '))}"
