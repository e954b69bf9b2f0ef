"""The one resource: which home, which data folder, which settings."""

from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, create_model

from toolwear_assets.events import latest_version
from toolwear_assets.home import Home
from toolwear_assets.pipeline.cuts import CutStore
from toolwear_assets.pipeline.quarantine import Screened, screen_folder
from toolwear_assets.pipeline.sources import has_settled
from toolwear_assets.pipeline.store import Store
from toolwear_assets.pipeline.training_set import TrainingSet
from toolwear_assets.registry import Registry
from toolwear_ml.data.folder import DataFolder, open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.settings import Settings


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

    home_folder: str | None = Field(
        default=None, description="Where state lives. Default: $TOOLWEAR_HOME or .toolwear."
    )
    data_folder: str | None = Field(default=None, description="The folder of cutters. It is only ever read.")
    unattended: bool = Field(
        default=True,
        description="Leave files that are still being written, and set a faulty cutter aside instead of stopping.",
    )
    overrides: SettingsConfig = Field(default=SettingsConfig(), description="Settings for this run alone.")

    @classmethod
    def pinned(cls, home: Home, data: Path, settings: Settings, unattended: bool) -> "Workspace":
        """One that no later command on the same home can redirect."""
        overrides = SettingsConfig(**settings.model_dump())
        return cls(home_folder=str(home.root), data_folder=str(data), unattended=unattended, overrides=overrides)

    @property
    def home(self) -> Home:
        return Home.at(self.home_folder)

    @property
    def store(self) -> Store:
        return self.home.store

    @property
    def settings(self) -> Settings:
        return Settings.resolve(self.home.remembered()[1] | self.overrides.model_dump(exclude_none=True))

    @property
    def data(self) -> Path:
        if path := self.data_folder or self.home.remembered()[0]:
            return Path(path)
        raise InputError(f"{self.home} has no data folder yet. Use `toolwear run DATA` or `toolwear ui DATA` once.")

    def folder(self) -> DataFolder:
        if not self.unattended:
            return open_folder(self.data)
        return open_folder(self.data, ready=partial(has_settled, seconds=self.settings.settle_seconds))

    def folder_or_cause(self) -> DataFolder | str:
        """Return the data folder, or why it does not open."""
        try:
            return self.folder()
        except InputError as error:
            return str(error)

    def screened(self, folder: DataFolder | None = None, ask_champion: bool = True) -> Screened:
        folder, champion = folder or self.folder(), Registry(self.home).last_known_champion()
        cuts = CutStore(self.store, folder.rig, self.settings)
        package = champion.package if champion and ask_champion else None
        return screen_folder(
            cuts, folder, package, self.home.released(), lenient=self.unattended or champion is not None
        )

    def require_trainable(self) -> Screened:
        """A refusal that reads no cut, to come before the long work."""
        screened = self.screened(ask_champion=False)
        screened.trainable_cutters()
        return screened

    def training_set(self, instance: dg.DagsterInstance) -> TrainingSet:
        """As `wear_labels` last recorded it."""
        entry = self.store.named("wear_labels", latest_version(instance, "wear_labels") or "none")
        return TrainingSet.load(self.store, self.settings, entry.required("wear_labels"))

    def run_config(self) -> dict[str, Any]:
        return {"resources": {"workspace": {"config": self.model_dump(exclude_none=True)}}}
