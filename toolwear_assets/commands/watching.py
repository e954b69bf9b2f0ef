"""Setting a home to watch a data folder: what `ui` and a cluster's code server do before Dagster starts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from toolwear_assets.commands.setup import refuse_home_among_cutters, simulated_data
from toolwear_assets.files import write_atomically
from toolwear_assets.home import BusyError, Home
from toolwear_assets.recovery import close_runs_of_a_stopped_code_server
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import recipes_of
from toolwear_ml.settings import Settings


@dataclass(frozen=True)
class Watch:
    home: Home
    data: Path
    settings: dict[str, Any]

    @classmethod
    def of(cls, home: Home, data: Path | None, overrides: dict[str, str]) -> Self:
        """What is not given stays as the home last had it."""
        known_data, known_settings = home.remembered()
        settings = known_settings | overrides
        recipes_of(Settings.resolve(settings))
        data = Path(data or known_data or simulated_data(home)).expanduser().absolute()
        if not data.exists():
            raise InputError(f"{data} does not exist. Give the folder that the machines export their cuts to.")
        refuse_home_among_cutters(home, data)
        return cls(home, data, settings)

    @contextmanager
    def alone(self, refusal: str) -> Iterator[None]:
        """A second would take the first one's runs for abandoned."""
        with ExitStack() as held:
            try:
                held.enter_context(self.home.lock("ui", wait=False))
            except BusyError:
                raise InputError(refusal) from None
            yield

    def begin(self) -> None:
        self.home.remember(self.data, self.settings)
        with self.home.instance() as instance:
            close_runs_of_a_stopped_code_server(instance, self.home)


def workspace_file(home: Home, **location: dict[str, Any]) -> Path:
    file = home.dagster / "workspace.yaml"
    write_atomically(file, yaml.safe_dump({"load_from": [location]}))
    return file
