"""A virtual environment outside the checkout, and commands that can see nothing of the checkout."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from shutil import which

CHECKOUT = Path(__file__).parents[2]
_OUR_VARIABLES = ("PYTHON", "VIRTUAL_ENV", "TOOLWEAR_", "DAGSTER_", "MLFLOW_")
_OUR_COMMANDS = ("toolwear", "dagster", "mlflow")


def bare_environment():
    path = [folder for folder in os.get_exec_path() if not any(which(name, path=folder) for name in _OUR_COMMANDS)]
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_OUR_VARIABLES)}
    return kept | {"PATH": os.pathsep.join(path), "OMP_NUM_THREADS": "1"}


def output_of(*command, cwd, env=None):
    command = list(map(str, command))
    ended = subprocess.run(
        command, cwd=cwd, env=env or bare_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert ended.returncode == 0, f"{' '.join(command)}\n{ended.stdout}\n{ended.stderr}"
    return ended.stdout


def set_options(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


@dataclass(frozen=True)
class Installation:
    bin: Path

    @classmethod
    def create(cls, folder):
        output_of(sys.executable, "-m", "venv", folder, cwd=folder)
        return cls(folder / "bin")

    def install(self, requirement):
        """In place of any earlier toolwear, whose dependencies stay."""
        self.pip("uninstall", "--yes", "toolwear")
        self.pip("install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", requirement)

    def pip(self, *arguments):
        return output_of(self.bin / "pip", *arguments, cwd=self.bin)

    def activated(self):
        """The docs import MLflow without toolwear, which would otherwise be the one to turn its telemetry off."""
        bare = bare_environment()
        return bare | {"PATH": f"{self.bin}{os.pathsep}{bare['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}
