"""The registered model's versions in MLflow, and which of them is champion."""

import json
import logging
import warnings
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import toolwear_ml
from toolwear_assets.home import Home
from toolwear_assets.pipeline.champion import Champion, Packaged
from toolwear_assets.pipeline.store import Facts
from toolwear_ml.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

MODEL, ALIAS = "toolwear", "champion"
_POINTER = "champion.json"
_SERVING_NEEDS = (
    "mlflow",
    "numpy",
    "pandas",
    "polars",
    "pydantic",
    "pywavelets",
    "safetensors",
    "scipy",
    "threadpoolctl",
    "torch",
)


@dataclass(frozen=True)
class Registry:
    home: Home

    @cached_property
    def client(self) -> "MlflowClient":
        return self.home.mlflow.connect()

    def last_known_champion(self) -> Champion | None:
        """The home's copy of the champion, without asking MLflow."""
        try:
            pointer = json.loads(self.home.notes.read(_POINTER) or "")
        except ValueError:
            return None
        entry = self.home.store.named("registered", pointer["run"])
        return (
            Champion(pointer["version"], pointer["run"], Packaged(entry.folder / "model")) if entry.exists() else None
        )

    def champion(self) -> Champion | None:
        """Whichever version MLflow's alias names, so that moving the alias there counts too."""
        with self.home.lock("champion"):
            version = self._aliased()
            if version is None:
                self.home.notes.delete(_POINTER)
                return None
            champion = Champion(str(version.version), str(version.run_id), self.package(version))
            self.home.notes.write(_POINTER, json.dumps({"format": 1, "version": champion.version, "run": champion.run}))
        return champion

    def whole_champion(self) -> Champion | None:
        """None too when MLflow has lost some of its files."""
        version = self._aliased()
        return self.champion() if version and self.is_whole(version) else None

    def answering_champion(self) -> Champion | None:
        """The champion, even while MLflow is out of reach."""
        known, mlflow = self.last_known_champion(), self.home.mlflow
        if not mlflow.exists():
            return known
        try:
            # Importing MLflow takes longer than a verdict does, so it is left out while the alias has not moved.
            return known if known and mlflow.aliased_run(MODEL, ALIAS) == known.run else self.champion()
        except Exception as error:
            if not known:
                raise
            logging.getLogger(__name__).warning("MLflow did not answer (%s); using version %s.", error, known.version)
            return known

    def package(self, version: "ModelVersion") -> Packaged:
        def download(folder: Path) -> Facts:
            from mlflow.artifacts import download_artifacts

            if not self.is_whole(version):
                raise InputError(
                    f"MLflow's files of version {version.version} are damaged. "
                    "`toolwear run` registers the model again."
                )
            download_artifacts(f"{self._location(version.source)}/artifacts/model", dst_path=str(folder))
            return {}

        entry = self.home.store.named("registered", str(version.run_id))
        entry.ensure(download)
        return Packaged(entry.folder / "model")

    def find(self, fingerprint: str) -> "ModelVersion | None":
        found = self.client.search_model_versions(f"name = '{MODEL}' AND tags.fingerprint = '{fingerprint}'")
        return next(filter(self.is_whole, (self.client.get_model_version(MODEL, each.version) for each in found)), None)

    def is_whole(self, version: "ModelVersion") -> bool:
        return str(self._bytes(version.source)) == version.tags.get("bytes")

    def register(self, package: Packaged, run_id: str, tags: dict[str, str]) -> "ModelVersion":
        """Inside the MLflow run `run_id`."""
        import mlflow

        # MLflow warns, past any filter, that it cannot type a cutting condition; the model checks those itself.
        with warnings.catch_warnings(record=True):
            logged = mlflow.pyfunc.log_model(
                name=MODEL,
                python_model=str(Path(__file__).with_name("served_model.py")),
                artifacts={"model": str(package.folder)},
                code_paths=[str(Path(toolwear_ml.__file__).parent)],
                pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in _SERVING_NEEDS],
            )
        if not self._is_registered():
            self.client.create_registered_model(MODEL, description="Wear, cuts left and a verdict from a raw cut.")
        tags = tags | {"bytes": str(self._bytes(logged.model_uri))}
        return self.client.create_model_version(MODEL, logged.model_uri, run_id, tags, model_id=logged.model_id)

    def promote(self, version: "ModelVersion", replacing: Champion | None) -> None:
        """The alias moves last and in one step, once the version is known to load."""
        self.package(version).model()
        if replacing:
            self.tag(version, replaced=replacing.version)
        self.client.set_registered_model_alias(MODEL, ALIAS, version.version)
        self.champion()

    def roll_back(self, to: int | None = None) -> str:
        """Makes version `to` champion; by default the one that the champion replaced."""
        with self.home.lock("promotion"):
            current = self._aliased() if self.home.mlflow.exists() else None
            if current is None:
                raise no_champion(self.home)
            target = str(to or current.tags.get("replaced", ""))
            versions = {str(each.version): each for each in self.client.search_model_versions(f"name = '{MODEL}'")}
            others = sorted(versions.keys() - {str(current.version)}, key=int)
            if target not in others:
                cause = f"Version {to} cannot replace it" if to else "It replaced no other"
                remedy = f"Give --to with one of {', '.join(others)}." if others else "There is no other version."
                raise InputError(f"The champion is version {current.version}. {cause}. {remedy}")
            self.tag(current, rolled_back="true")
            self.tag(versions[target], rolled_back="false")
            self.promote(versions[target], replacing=None)
        return f"Version {target} is champion. Version {current.version} will not be promoted again."

    def tag(self, version: "ModelVersion", **tags: str) -> None:
        for name, value in tags.items():
            self.client.set_model_version_tag(MODEL, version.version, name, value)

    def _location(self, source: str | None) -> str:
        return self.client.get_logged_model(str(source).removeprefix("models:/")).artifact_location

    def _bytes(self, source: str | None) -> int:
        """Leaves out what loading the model adds to its folder."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        list_folder = get_artifact_repository(self._location(source)).list_artifacts
        found, total = list_folder(None), 0
        while found:
            file = found.pop()
            if file.is_dir:
                found += list_folder(file.path)
            elif not file.path.endswith((".pyc", "registered_model_meta")):
                total += file.file_size or 0
        return total

    def _is_registered(self) -> bool:
        return bool(self.client.search_registered_models(f"name = '{MODEL}'"))

    def _aliased(self) -> "ModelVersion | None":
        aliases = self.client.get_registered_model(MODEL).aliases if self._is_registered() else {}
        return self.client.get_model_version(MODEL, aliases[ALIAS]) if ALIAS in aliases else None


def no_champion(home: Home) -> InputError:
    return InputError(f"{home} has no champion model. Train one with `toolwear run DATA`, or give --home.")
