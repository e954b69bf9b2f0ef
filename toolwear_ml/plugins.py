"""Features, tracker members, views and balancers that installed packages add through entry points.

Code is found only through those entry points. A recipe or a saved model gives a plug-in's name, never its module.
"""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from toolwear_ml.errors import InputError

Kind = Literal["feature", "member", "view", "balancer"]
_KIND_OF_GROUP: dict[str, Kind] = {
    "toolwear.features": "feature",
    "toolwear.members": "member",
    "toolwear.views": "view",
    "toolwear.balancers": "balancer",
}
_NAME = re.compile(r"[a-z][a-z0-9_]*")
_imported_versions: dict[str, str] = {}


class PluginError(InputError):
    """A plug-in is missing, is of another version, or has failed."""


@dataclass(frozen=True, order=True)
class Plugin:
    """One entry point, with the package that has it and that package's version."""

    kind: Kind
    name: str
    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.kind} `{self.name}` of the plug-in {self.package} {self.version}"

    @property
    def requirement(self) -> str:
        return f"{self.package}=={self.version}"

    def load(self) -> Any:
        """Return what its entry point names, or raise PluginError unless this very version is installed."""
        if self not in (found := _entry_points()):
            others = [each.version for each in found if each.package == self.package and each.version != self.version]
            raise PluginError(
                f"The model needs the {self}, {f'but {others[0]} is' if others else 'which is not'} installed. "
                f"Use `pip install {self.requirement}`, or train a model with what is installed."
            )
        # Python would go on running the old code, and its results would be stored under the new version.
        if _imported_versions.setdefault(self.package, self.version) != self.version:
            raise PluginError(f"The {self} was installed after this process had loaded another version. Restart it.")
        with self.blamed():
            return found[self].load()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn any error into one that names this plug-in."""
        try:
            yield
        except Exception as error:
            raise PluginError(
                f"The {self} failed ({type(error).__name__}: {error}). Mend it, or use `pip uninstall {self.package}`."
            ) from error


def installed(*kinds: Kind) -> list[Plugin]:
    """Return the plug-ins of these kinds in a fixed order, importing none of them."""
    return [plugin for plugin in _entry_points() if plugin.kind in kinds]


def by_name(kind: Kind, built_in: Collection[str] = ()) -> dict[str, Plugin]:
    """Return the plug-ins of a kind, or raise PluginError if one's name is malformed or taken."""
    found: dict[str, Plugin] = {}
    for plugin in installed(kind):
        if not _NAME.fullmatch(plugin.name):
            raise PluginError(f"The {plugin} needs a name of small letters, digits and _. Rename it.")
        if plugin.name in built_in or plugin.name in found:
            owner = found[plugin.name].package if plugin.name in found else "toolwear"
            raise PluginError(f"The {plugin} has a name that {owner} already uses. Rename or uninstall it.")
        found[plugin.name] = plugin
    return found


def _entry_points() -> dict[Plugin, metadata.EntryPoint]:
    """Return them as they are now, so that a running daemon sees a package come or go."""
    folders = []
    for folder in map(Path, sys.path):
        # The working directory is on the path under `python -m`, and may be a data folder.
        with suppress(OSError):
            if not folder.samefile("."):
                folders.append((str(folder), folder.stat().st_mtime_ns))
    return _scan(tuple(folders))


@lru_cache(maxsize=1)
def _scan(folders: tuple[tuple[str, int], ...]) -> dict[Plugin, metadata.EntryPoint]:
    found, versions = {}, dict[str, str]()
    for package in metadata.distributions(path=[folder for folder, _ in folders]):
        for point in (point for point in package.entry_points if point.group in _KIND_OF_GROUP):
            name = re.sub(r"[-_.]+", "-", package.name).lower()
            # Of two copies on the path, the first is the one that is imported.
            if versions.setdefault(name, package.version) == package.version:
                found[Plugin(_KIND_OF_GROUP[point.group], point.name, name, package.version)] = point
    return dict(sorted(found.items()))
