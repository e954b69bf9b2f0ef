"""The registered models' versions in MLflow, which of them an alias names, and the home's copies of them."""

import hashlib
import json
import logging
import shutil
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar

import toolwear_ml
from toolwear_assets.home import Home
from toolwear_assets.mlflow_models import model_versions, network_models, network_name, registered_model
from toolwear_assets.results.champion import Champion, Packaged
from toolwear_assets.store import Entry, Facts, LostError
from toolwear_ml.checksums import checksum, seal, unseal
from toolwear_ml.errors import DamagedError, InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

ALIAS = "champion"
_POINTER = "champion.json"
_PACKAGE = Path("artifacts", "model")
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
class RegisteredModel(ABC):
    """`_answers` tells served_model.py which kind of model it runs."""

    home: Home

    alias: ClassVar[str]
    _description: ClassVar[str]
    _answers: ClassVar[str]

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def uri(self) -> str:
        return f"models:/{self.name}@{self.alias}"

    @property
    def _tags(self) -> dict[str, str]:
        return {}

    @cached_property
    def client(self) -> "MlflowClient":
        return self.home.mlflow.connect()

    def aliased(self) -> "ModelVersion | None":
        """Return MLflow's own account of the version that the alias names."""
        model = self._model() if self.home.mlflow.exists() else None
        if not model or self.alias not in model.aliases:
            return None
        with self.home.mlflow.explained():
            return self.client.get_model_version(self.name, model.aliases[self.alias])

    def versions(self) -> dict[str, "ModelVersion"]:
        """Return every version by its number, oldest first."""
        if not (self.home.mlflow.exists() and self._model()):
            return {}
        return {str(each.version): each for each in model_versions(self.client, self.name)}

    def find(self, fingerprint: str) -> "ModelVersion | None":
        """Return the newest whole version with that fingerprint."""
        found = (each for each in reversed(self.versions().values()) if each.tags.get("fingerprint") == fingerprint)
        return next(filter(self.is_whole, found), None)

    def is_whole(self, version: "ModelVersion") -> bool:
        """Return whether MLflow's files of a version are as they were registered, reading them all."""
        try:
            with self._fetched(version) as folder:
                if "sha256" not in version.tags:
                    self.tag(version, sha256=_checksum(folder))
        except DamagedError:
            return False
        return True

    def package(self, version: "ModelVersion") -> Packaged:
        """Return the home's copy of a version, which is fetched if it is missing or damaged."""
        entry = self._copy(str(version.run_id))
        is_there = entry.verify()
        # A copy of format 1 has no facts and no checksums, and gives way to one that has.
        if not (is_there and entry.facts):
            with suppress(*([DamagedError] if is_there else [])), self._fetched(version) as fetched:

                def keep(folder: Path) -> Facts:
                    shutil.copytree(fetched / _PACKAGE, folder / "model")
                    return {"version": str(version.version)}

                if is_there:
                    entry.discard()
                entry.ensure(keep)
        return Packaged(entry.folder / "model")

    def register(self, package: Packaged, run_id: str, tags: dict[str, str]) -> "ModelVersion":
        """Add a version. Call it inside the active MLflow run `run_id`.

        MLflow numbers a version only after its files are fixed, and tells a model server nothing of that number. So the
        files get the number that is due, and are logged again if MLflow gives another, as it does after a deletion.
        """
        if not self._model():
            self.client.create_registered_model(self.name, self._tags, self._description)
        due = max(map(int, self.versions()), default=0) + 1
        while int((version := self._add(package, run_id, tags, due)).version) != due:
            self.client.delete_model_version(self.name, version.version)
            due = int(version.version) + 1
        return version

    def _add(self, package: Packaged, run_id: str, tags: dict[str, str], number: int) -> "ModelVersion":
        import mlflow

        needs = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in _SERVING_NEEDS]
        # MLflow warns, past any filter, that it does not check all of a request; the model does that itself.
        with warnings.catch_warnings(record=True):
            logged = mlflow.pyfunc.log_model(
                name="toolwear",
                python_model=str(Path(__file__).with_name("model_loader.py")),
                artifacts={"model": str(package.folder)},
                code_paths=[str(Path(toolwear_ml.__file__).parent), str(Path(__file__).with_name("served_model.py"))],
                pip_requirements=[*needs, *sorted({plugin.requirement for plugin in package.plugins})],
                model_config={"answers": self._answers, "model_version": number},
            )
        with self._downloaded(self.client.get_logged_model(logged.model_id).artifact_location) as folder:
            if _checksum(folder / _PACKAGE) != _checksum(package.folder):
                raise DamagedError("MLflow did not keep the model's files as they were sent. Check its artifact store.")
            tags = tags | {"sha256": _checksum(folder), "answers_as": str(number)}
        return self.client.create_model_version(self.name, logged.model_uri, run_id, tags, model_id=logged.model_id)

    def set_alias(self, version: "ModelVersion") -> None:
        self.client.set_registered_model_alias(self.name, self.alias, version.version)

    def tag(self, version: "ModelVersion", **tags: str) -> None:
        for name, value in tags.items():
            self.client.set_model_version_tag(self.name, version.version, name, value)

    def _model(self) -> Any:
        """Return the registered model, unless it is someone else's."""
        mlflow, client = self.home.mlflow, self.client
        with mlflow.explained():
            model = registered_model(client, self.name)
            is_described = model is None or model.description == self._description
            if is_described or any("fingerprint" in each.tags for each in model_versions(client, self.name)):
                return model
        raise InputError(
            f"The model `{self.name}` in {mlflow.shown} was not registered by toolwear, and is left alone. "
            "Rename it there, or use another MLflow."
        )

    def _copy(self, run: str) -> Entry:
        return self.home.store.named("registered", run)

    @contextmanager
    def _fetched(self, version: "ModelVersion") -> Iterator[Path]:
        """Yield a version's files, or raise DamagedError."""
        with self._downloaded(self.client.get_model_version_download_uri(self.name, version.version)) as folder:
            if "sha256" in version.tags:
                whole = _checksum(folder) == version.tags["sha256"]
            else:
                size = sum(file.stat().st_size for file in _files(folder))
                whole = str(size) == version.tags.get("bytes") and Packaged(folder / _PACKAGE).loads()
            if not whole or version.tags.get("answers_as", str(version.version)) != str(version.version):
                raise DamagedError(
                    f"MLflow's files of version {version.version} are damaged. "
                    "`toolwear run` registers the model again."
                )
            yield folder

    @contextmanager
    def _downloaded(self, location: str) -> Iterator[Path]:
        from mlflow.artifacts import download_artifacts, list_artifacts

        uri = self.home.mlflow.uri
        with TemporaryDirectory() as folder:
            is_there = list_artifacts(location, tracking_uri=uri)
            yield Path(download_artifacts(location, dst_path=folder, tracking_uri=uri) if is_there else folder)


@dataclass(frozen=True)
class Registry(RegisteredModel):
    """The wear model, whose alias names the champion."""

    alias = ALIAS
    _description = "Wear, cuts left and a verdict from a raw cut."
    _answers = "verdicts"

    @property
    def name(self) -> str:
        return self.home.mlflow_name

    def last_known_champion(self) -> Champion | None:
        """Return the home's copy of the champion. MLflow is asked only to repair that copy."""
        known = self._cached(pointer := self._pointer())
        if self.home.notes.read(_POINTER) is not None and not (known and pointer.get("checked")):
            with suppress(InputError):
                return self.champion() or known
        return known

    def last_known_run(self) -> str | None:
        """Return the MLflow run of the home's champion, without looking at its files or at MLflow."""
        return self._pointer().get("run")

    def champion(self) -> Champion | None:
        """Return whichever version MLflow's alias names, so that moving the alias there counts too."""
        mlflow = self.home.mlflow
        with self.home.lock("champion"):
            stamp, version = mlflow.stamp(ALIAS), self.aliased()
            if version is None:
                # An MLflow that lacks the whole model is new to the home, which then registers its copy there.
                if mlflow.exists() and self._model():
                    self.home.notes.delete(_POINTER)
                return None
            champion = Champion(str(version.version), str(version.run_id), self.package(version))
            pointer = {
                "format": 2,
                "version": champion.version,
                "run": champion.run,
                "checked": bool(self._copy(champion.run).facts),
                "stamp": stamp if stamp == mlflow.stamp(ALIAS) else None,
            }
            if pointer != self._pointer():
                self.home.notes.write(_POINTER, seal(json.dumps(pointer)))
        return champion

    def verified_champion(self) -> Champion | None:
        """Return the champion, or None if MLflow's files of it are missing or damaged."""
        version = self.aliased()
        return self.champion() if version and self.is_whole(version) else None

    def champion_or_cached(self) -> Champion | None:
        """Return the champion, or the home's copy of the last one while MLflow cannot give it."""
        known = self._cached(pointer := self._pointer())
        try:
            # Importing MLflow takes longer than a verdict does, so it is left out while the alias has not moved.
            if not self.home.mlflow.exists() or (known and self._is_unmoved(pointer)):
                return known
            return self.champion() or self._cached(self._pointer())
        except Exception as error:
            if not known:
                raise
            logging.getLogger(__name__).warning("MLflow did not answer (%s); using version %s.", error, known.version)
            return known

    def champion_in_service(self) -> Champion | None:
        """Return `champion_or_cached`. It is None only where there has never been a champion."""
        if champion := self.champion_or_cached():
            return champion
        if self.home.notes.read(_POINTER) is None and all(
            "was_champion" not in each.tags for each in self.versions().values()
        ):
            return None
        raise InputError(
            f"{self.home} had a champion, but MLflow no longer names it and the home has no copy in service. "
            "Restore it in MLflow, or train one with `toolwear run DATA`."
        )

    def make_champion(self, version: "ModelVersion", **tags: str) -> None:
        """Move the alias, last and in one step, once the version is known to load."""
        self.package(version).model()
        self.tag(version, **tags)
        self.set_alias(version)
        self.tag(version, was_champion="true")
        self.champion()

    def _pointer(self) -> dict[str, Any]:
        try:
            return unseal((self.home.notes.read(_POINTER) or "").encode())
        except ValueError:
            return {}

    def _is_unmoved(self, pointer: dict[str, Any]) -> bool:
        return bool(pointer.get("stamp")) and pointer["stamp"] == self.home.mlflow.stamp(ALIAS)

    def _cached(self, pointer: dict[str, Any]) -> Champion | None:
        try:
            return Champion(pointer["version"], pointer["run"], Packaged(self._copy(pointer["run"]).folder / "model"))
        except (KeyError, LostError):
            return None


@dataclass(frozen=True)
class NetworkRegistry(RegisteredModel):
    """One recipe's network, whose alias names the version that was trained last."""

    recipe: str

    alias = "newest"
    _description = "The probability of each wear stage from a raw cut."
    _answers = "stages"

    @property
    def name(self) -> str:
        return network_name(self.home.mlflow_name, self.recipe)

    def is_newest(self, fingerprint: str) -> bool:
        """Return whether the alias names a whole version with that fingerprint."""
        version = self.aliased()
        return version is not None and version.tags.get("fingerprint") == fingerprint and self.is_whole(version)

    def newest(self) -> "ModelVersion":
        """Return the version that the alias names, or raise InputError."""
        if version := self.aliased():
            return version
        models = network_models(self.client, self.home.mlflow_name) if self.home.mlflow.exists() else []
        others = ", ".join(filter(None, (model.tags.get("recipe") for model in models if model.aliases))) or "none"
        raise InputError(
            f"{self.home} has no trained network of the recipe `{self.recipe}`; it has {others}. "
            "Name a network in the setting `recipes`, and `toolwear run DATA` trains and registers it."
        )

    @property
    def _tags(self) -> dict[str, str]:
        return {"recipe": self.recipe}


def no_champion(home: Home) -> InputError:
    return InputError(f"{home} has no champion model. Train one with `toolwear run DATA`, or give --home.")


def _files(folder: Path) -> list[Path]:
    """Return a model's files, without those that loading it adds."""
    found = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file for file in found if file.suffix != ".pyc" and file.name != "registered_model_meta")


def _checksum(folder: Path) -> str:
    listed = [(file.relative_to(folder).as_posix(), checksum(file)) for file in _files(folder)]
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()
