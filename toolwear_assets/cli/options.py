"""The options that several commands share, and what they choose."""

import os
from pathlib import Path
from typing import Annotated

import typer

from toolwear_assets.deployment import open_home
from toolwear_assets.home import DEFAULT_HOME, HOME_VARIABLE, Home
from toolwear_ml.errors import InputError

Data = Annotated[Path, typer.Argument(help="A folder with a folder of cuts for each cutter. It is only read.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HomeOption = Annotated[
    Path | None, typer.Option("--home", help=f"Where state lives. [default: ${HOME_VARIABLE}, else {DEFAULT_HOME}]")
]
RigOption = Annotated[str | None, typer.Option(help="Which rig of a plant, or of build_definitions.")]
Preset = Annotated[str | None, typer.Option(help="quick (the default), or paper for the papers' sizes and epochs.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting; `toolwear settings` lists them.")
]


def chosen_home(context: typer.Context, home: Path | None) -> Home:
    return open_home(home or context.obj)


def chosen_rig(context: typer.Context, home: Path | None, rig: str | None, data: Path | None = None) -> Home:
    """Return the part of the home for `rig`, else for the plant's rig that `data` lies in, else for its only one."""
    plant = chosen_home(context, home)
    rigs = plant.rigs()
    if (
        rigs == [None]
        and rig == Path(os.path.normpath(plant.remembered()[0] or "")).name
        and not _has_model(plant, rig)
    ):
        return plant
    around = [part for part in (data.absolute().parts[::-1] if data else ()) if part in rigs]
    if rig and rig not in rigs and not _has_model(plant, rig):
        known = f"Its rigs are {', '.join(map(str, rigs))}." if rigs != [None] else "Leave out --rig."
        raise InputError(f"{plant} has no rig `{rig}`. {known}")
    if not (rig or around or len(rigs) == 1):
        raise InputError(f"{plant} has several rigs. Give --rig with one of {', '.join(map(str, rigs))}.")
    return plant.of_rig(rig or [*around, *rigs][0])


def _has_model(plant: Home, rig: str | None) -> bool:
    return bool(plant.of_rig(rig).notes.read("champion.json"))


def overrides(preset: str | None, assignments: list[str] | None) -> dict[str, str]:
    if malformed := [text for text in assignments or [] if "=" not in text]:
        raise InputError(f"--set {malformed[0]}: write it as NAME=VALUE.")
    pairs = (text.split("=", 1) for text in assignments or [])
    return ({"preset": preset} if preset else {}) | {name.strip(): value.strip() for name, value in pairs}
