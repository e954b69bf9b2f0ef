"""The options that many commands share."""

from pathlib import Path
from typing import Annotated

import typer

from toolwear_assets.home import DEFAULT_HOME, HOME_VARIABLE, Home
from toolwear_ml.errors import InputError

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", help=f"Where state lives. [default: ${HOME_VARIABLE}, else {DEFAULT_HOME}]"),
]
Preset = Annotated[str | None, typer.Option(help="quick (the default), or paper for the papers' sizes and epochs.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting; `toolwear settings` lists them."),
]


def chosen_home(context: typer.Context, home: Path | None) -> Home:
    return Home.at(home or context.obj)


def overrides(preset: str | None, assignments: list[str] | None) -> dict[str, str]:
    if malformed := [text for text in assignments or [] if "=" not in text]:
        raise InputError(f"--set {malformed[0]}: write it as NAME=VALUE.")
    pairs = (text.split("=", 1) for text in assignments or [])
    return ({"preset": preset} if preset else {}) | {name.strip(): value.strip() for name, value in pairs}
