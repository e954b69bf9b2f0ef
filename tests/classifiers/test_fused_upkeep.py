"""The fused steps over time: resumed from a checkpoint, upgraded, and installed where nothing can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from toolwear_ml import checkpoints, fused, training
from toolwear_ml.balance import adversarial
from toolwear_ml.balance.paper_gan import PaperGan
from toolwear_ml.classifiers.networks import build_network, fit_network
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

WINDOWS = np.random.default_rng(0).standard_normal((12, 2, 64), np.float32)


def trained(kind, report):
    if kind == "gan":
        with training.seeded(0):
            gan = PaperGan(windows := torch.from_numpy(WINDOWS), windows)
            distance = lambda gan: gan.generate(torch.zeros(2, 0)).std().item()  # noqa: E731
            adversarial.train(gan, len(windows), 4, distance, kind, lambda name, step, *_: report(step))
        return gan.generator.state_dict()
    network, samples = build_network(kind, 2, 64, 2, Settings()), Samples(WINDOWS, pd.DataFrame({"stage": [0, 1] * 6}))
    fit_network(network, samples, batch=8, steps=4, weighted=False, seed=0, report=lambda step, *_: report(step))
    return network.state_dict()


@pytest.mark.parametrize("kind", ["gan", "fft", "gasf"])
def test_a_training_resumes_with_the_same_result_and_also_on_a_cpu_without_bfloat16(kind, tmp_path, monkeypatch):
    def stop_at_three(step):
        if step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(training, "best_device", lambda: torch.device("cpu"))
    monkeypatch.setattr(training, "fast_dtype", lambda device: torch.bfloat16)
    unbroken, steps = trained(kind, lambda step: None), []

    with checkpoints.kept_in(tmp_path / "first"), pytest.raises(KeyboardInterrupt):
        trained(kind, stop_at_three)
    with checkpoints.kept_in(shutil.copytree(tmp_path / "first", tmp_path / "second")):
        resumed = trained(kind, steps.append)
    monkeypatch.setattr(training, "fast_dtype", lambda device: torch.float32)
    with checkpoints.kept_in(tmp_path / "first"):
        trained(kind, steps.append)

    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    # In float32 the image networks have torch's own Adam, and start afresh.
    assert steps == [3, 4, *([1, 2] if kind == "gasf" else []), 3, 4]


@pytest.fixture
def installed(tmp_path):
    """A package with the project's compiler, and a loop that calls one in another file."""
    (package := tmp_path / "package").mkdir()
    shutil.copy(Path(fused.__file__).with_name("compiling.py"), package)
    loop = "from package.compiling import compiled\n{}\n@compiled\ndef {}():\n    return {}\n"
    (package / "outer.py").write_text(loop.format("from package.inner import inner", "outer", "inner()"))

    def run(value, **variables):
        (package / "inner.py").write_text(loop.format("", "inner", value))
        code = "from package.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment, text=True).split()

    return run


def test_compiled_code_is_kept_until_a_loop_that_it_calls_changes(installed):
    assert [installed(1), installed(1), installed(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_loops_run_where_their_code_cannot_be_kept(installed, tmp_path):
    (no_folder := tmp_path / "package" / "__pycache__").touch()

    assert installed(1, HOME=str(no_folder), XDG_CACHE_HOME=str(no_folder)) == ["1", "0"]
