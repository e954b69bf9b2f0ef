"""The one resource, which says what a rig's runs work on, and the names that the rig has in Dagster."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, create_model

from toolwear_assets.deployment import open_home
from toolwear_assets.home import Home, identifier, prefixed
from toolwear_assets.registry import Registry
from toolwear_assets.results.cuts import CutStore
from toolwear_assets.results.labels import Screened, screen_folder
from toolwear_assets.results.numbers import CutNumbers
from toolwear_assets.results.sources import Settling
from toolwear_ml.data.folder import DataFolder, open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import TooLittleToLearn
from toolwear_ml.settings import Settings


@dataclass(frozen=True)
class Names:
    """A named rig prefixes all that is global to an instance."""

    rig: str | None

    def of(self, name: str) -> str:
        return prefixed(self.rig, name)

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([identifier(self.rig), asset] if self.rig else asset)

    @property
    def workspace(self) -> str:
        return self.of("workspace")

    def partitions(self, name: str) -> dg.DynamicPartitionsDefinition:
        """Return the set `cut`, `fold` or `recipe`."""
        return dg.DynamicPartitionsDefinition(name=self.of(name))

    @cached_property
    def cells(self) -> dg.MultiPartitionsDefinition:
        return dg.MultiPartitionsDefinition({name: self.partitions(name) for name in ("recipe", "fold")})


def _optional(name: str) -> tuple[Any, Any]:
    field = Settings.model_fields[name]
    kind = str if name == "preset" else field.annotation
    return kind | None, Field(default=None, description=f"{field.description} Default: {field.default}.")  # type: ignore[operator]


SettingsConfig: Any = create_model(
    "SettingsConfig",
    __base__=dg.Config,
    **{name: _optional(name) for name in Settings.model_fields},  # type: ignore[call-overload]
)


class Workspace(dg.ConfigurableResource):
    """Whatever is left out here is taken from the home's last `toolwear run` or `toolwear ui`."""

    rig: str | None = Field(default=None, description="The rig's name, as it was given to build_definitions.")
    home_folder: str | None = Field(
        default=None, description="Where state lives. Default: $TOOLWEAR_HOME or .toolwear."
    )
    data_folder: str | None = Field(default=None, description="The folder of cutters. It is only ever read.")
    unattended: bool = Field(
        default=True,
        description="Leave files that are still being written, and set a faulty cutter aside instead of stopping.",
    )
    overrides: SettingsConfig = Field(default=SettingsConfig(), description="Settings for this run alone.")

    @property
    def names(self) -> Names:
        return Names(self.rig)

    @property
    def home(self) -> Home:
        return open_home(self.home_folder, self.rig)

    @property
    def settings(self) -> Settings:
        return Settings.resolve(self.home.remembered()[1] | self.overrides.model_dump(exclude_none=True))

    @property
    def data(self) -> Path:
        if path := self.data_folder or self.home.remembered()[0]:
            return Path(path)
        raise InputError(f"{self.home} has no data folder yet. Use `toolwear run DATA` or `toolwear ui DATA` once.")

    def folder(self, settling: Settling | None = None) -> DataFolder:
        ready = settling or Settling(self.settings.settle_seconds) if self.unattended else None
        return open_folder(self.data, ready, CutNumbers(self.home), self.home.notes)

    def folder_or_cause(self, settling: Settling | None = None) -> DataFolder | str:
        """Return the data folder, or why it does not open."""
        try:
            return self.folder(settling)
        except InputError as error:
            return str(error)

    def cuts(self, folder: DataFolder) -> CutStore:
        return CutStore(self.home.store, folder.rig, self.settings)

    def screened(self, folder: DataFolder | None = None, ask_champion: bool = True) -> Screened:
        """Return the folder's labels less those that are suspect. Without `ask_champion` no cut is read."""
        folder, champion = folder or self.folder(), Registry(self.home).last_known_champion()
        package, lenient = champion.package if champion and ask_champion else None, self.unattended or bool(champion)
        return screen_folder(self.cuts(folder), folder, package, self.home.released(), lenient)

    def too_little_to_learn(self, folder: DataFolder | None = None) -> str | None:
        """Return what a first model still needs. None if it needs nothing, or there is a champion already."""
        try:
            self.screened(folder, ask_champion=False).trainable_cutters()
        except TooLittleToLearn as error:
            return None if Registry(self.home).champion_in_service() else str(error)
        return None

    def release(self, cutter: str) -> str:
        """Vouch for a cutter's wear as it is now, and return what was done. An edit is screened afresh."""
        screened = self.screened()
        if cutter in screened.quarantined and cutter not in screened.suspects:
            raise InputError(f"The wear table of {cutter} cannot be read. {screened.quarantined[cutter]}")
        if cutter not in screened.suspects:
            raise InputError(f"`{cutter}` is not quarantined. In quarantine: {', '.join(screened.suspects) or 'none'}.")
        self.home.release(cutter, screened.suspects[cutter])
        return f"{cutter} is released, and joins the next training."

    def run_config(self) -> dict[str, Any]:
        return {"resources": {self.names.workspace: {"config": self.model_dump(exclude_none=True)}}}

    def of_run(self, run: dg.DagsterRun) -> "Workspace":
        """Return the workspace as that run's config has it."""
        config = config_of(run, "resources", self.names.workspace)
        return Workspace(**self.model_dump(exclude_none=True) | config)


def config_of(run: dg.DagsterRun, section: str, name: str) -> dict[str, Any]:
    """Return what a run's config gives to one of its `resources` or `ops`."""
    config: Any = run.run_config
    return ((config.get(section) or {}).get(name) or {}).get("config") or {}
