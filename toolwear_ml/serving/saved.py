"""A model as a folder: `model.json`, which holds its own checksum and those of any networks beside it."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from toolwear_ml.checksums import checksum, seal, unseal
from toolwear_ml.errors import DamagedError, InputError
from toolwear_ml.lives import AnyTracker
from toolwear_ml.monitoring.envelope import Envelope
from toolwear_ml.plugins import Plugin
from toolwear_ml.rig import Rig

if TYPE_CHECKING:
    from toolwear_ml.classifiers.classifier import StageClassifier

_MANIFEST = "model.json"
_REMEDY = "Restore it from a copy, or train one with `toolwear run`."


class Manifest(BaseModel):
    """All that a model is, apart from its networks. It cannot answer without its `plugins`."""

    format: Literal[1, 2] = 2
    checksums: dict[str, str] = {}
    plugins: tuple[Plugin, ...] = ()


class WearManifest(Manifest):
    risk: float
    tracker: AnyTracker
    envelope: Envelope


class StageManifest(Manifest):
    rig: Rig


Read = TypeVar("Read", bound=Manifest)


def save_model(folder: Path, manifest: Manifest, classifier: "StageClassifier | None") -> None:
    """Write the networks, then the manifest that vouches for them."""
    folder.mkdir(parents=True, exist_ok=True)
    files = classifier.save(folder) if classifier else []
    manifest = manifest.model_copy(update={"checksums": {file.name: checksum(file) for file in files}})
    (folder / _MANIFEST).write_bytes(seal(manifest.model_dump_json()).encode())


def load_manifest(folder: Path, kind: type[Read]) -> Read:
    """Return what `save_model` wrote, once every byte is known to be as it was and its plug-ins to load."""
    manifest = _read_manifest(folder / _MANIFEST, kind)
    for name, expected in manifest.checksums.items():
        if not (file := folder / name).is_file() or checksum(file) != expected:
            raise DamagedError(f"{file} is missing or damaged. {_REMEDY}")
    for plugin in manifest.plugins:
        plugin.load()
    return manifest


def _read_manifest(file: Path, kind: type[Read]) -> Read:
    try:
        stored = file.read_bytes()
        unseal(stored)
        return kind.model_validate_json(stored)
    except OSError as error:
        raise InputError(f"{file.parent} holds no whole toolwear model. Train one with `toolwear run`.") from error
    except ValidationError as error:
        raise DamagedError(f"{file} is damaged, or was saved by a later toolwear. {_REMEDY}") from error
    except ValueError as error:
        raise DamagedError(f"{file} is damaged: it is not as it was saved. {_REMEDY}") from error
