"""examples/plugin, installed by pip into a folder that only the test at hand has on its path."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from toolwear_ml import plugins

SOURCE = Path(__file__).parents[1] / "examples" / "plugin"


def pip_install(folder):
    """Return the folder that it was installed into. pip builds in the source, so that is a copy."""
    source = shutil.copytree(SOURCE, folder / "source")
    options = ["--quiet", "--no-index", "--no-build-isolation", "--no-compile", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return folder / "site"


@dataclass
class Example:
    """Each change is followed by what a restart would do, unless `restart` is false."""

    built: Path
    site: Path
    patch: pytest.MonkeyPatch

    def __post_init__(self):
        self.site.mkdir()
        self.patch.syspath_prepend(self.site)
        self.patch.setenv("PYTHONPATH", str(self.site), prepend=os.pathsep)

    def install(self, version="1.0", code="", entry_points=("", ""), restart=True):
        """`code` is added to its module, and `entry_points` is a pattern and its replacement in those."""
        self.uninstall(restart)
        shutil.copytree(self.built, self.site, dirs_exist_ok=True)
        info = next(self.site.glob("*.dist-info"))
        for name, change in {"METADATA": ("n: 1.0", f"n: {version}"), "entry_points.txt": entry_points}.items():
            (info / name).write_text(re.sub(*change, (info / name).read_text()))
        with (self.site / "toolwear_example.py").open("a") as module:
            module.write(code)
        # copytree gave the folder its source's time, where pip would leave the present one.
        self.site.touch()
        importlib.invalidate_caches()

    def uninstall(self, restart=True):
        shutil.rmtree(self.site)
        self.site.mkdir()
        if restart:
            sys.modules.pop("toolwear_example", None)
            plugins._imported_versions.clear()
