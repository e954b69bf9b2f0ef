"""What can be tested of Windows on Linux: that toolwear does without the calls which Windows lacks."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.assets.servers import wait_for
from tests.data import writers
from toolwear_assets.cli import servers
from toolwear_ml.data.formats import isolated
from toolwear_ml.data.table import load_cut

pytestmark = pytest.mark.system

HERE = Path(__file__).parent
IMPORT_ALL = """
import importlib, pkgutil, toolwear_assets, toolwear_ml
left_out = ("toolwear_assets.cluster.", "toolwear_assets.__main__", "toolwear_assets.served_", "toolwear_assets.model_")
for package in (toolwear_ml, toolwear_assets):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.startswith(left_out):
            importlib.import_module(module.name)
assert -7 not in toolwear_ml.data.formats.isolated._DAMAGE_BY_EXIT, "SIGBUS is still there"
"""


@pytest.fixture
def python(tmp_path):
    """Its output is in Windows' code page, as it is there when redirected."""

    def run(*arguments):
        path = os.pathsep.join(map(str, [HERE / "without_posix", HERE.parents[1]]))
        variables = os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "cp1252"}
        command = [sys.executable, *arguments]
        ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, encoding="cp1252")
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    return run


def test_every_module_but_the_clusters_imports(python):
    python("-c", IMPORT_ALL)


def test_check_reads_a_binary_file(python, tmp_path):
    writers.hdf5(tmp_path / "cut_1.h5", {"spindle_load": np.random.default_rng(0).normal(size=300)})

    assert "spindle_load" in python("-m", "toolwear_assets", "check", "cut_1.h5")


def test_a_champion_is_trained_and_answers(python, new_shop):
    shop = new_shop(cutters=["c1", "c2"])

    assert "is champion" in python("-m", "toolwear_assets", "run", shop.data, *shop.options(recipes="none-fft"))
    assert "c1 at cut 12" in python("-m", "toolwear_assets", "predict", shop.data / "c1")


def test_a_reader_that_never_ends_is_stopped_by_the_clock(tmp_path, monkeypatch):
    writers.hdf5(path := tmp_path / "cut_1.h5", {"Fx": np.arange(300.0)})
    stuck = subprocess.Popen(["sleep", "600"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    monkeypatch.delattr(signal, "setitimer")
    monkeypatch.setattr(isolated, "_CPU_SECONDS", 0.02)
    monkeypatch.setattr(isolated, "_worker", lambda _: stuck)

    assert "never ends" in load_cut(path, ["Fx"]).faults[0].message
    assert stuck.poll() is not None


def test_a_server_is_stopped_with_its_children_without_process_groups(monkeypatch):
    server = subprocess.Popen(["sh", "-c", "sleep 600 & wait"])
    (child,) = wait_for(psutil.Process(server.pid).children)
    monkeypatch.delattr(os, "killpg")

    servers._stop(server)

    assert server.wait(30)
    wait_for(
        lambda: not any(each.info["status"] != "zombie" for each in psutil.process_iter(["status"]) if each == child)
    )
