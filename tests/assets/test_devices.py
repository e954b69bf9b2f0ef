"""No GPU is needed: torch is made to say what it says on one that it cannot use."""

import shutil
import subprocess
import sys

import pytest
import torch

from toolwear_ml import devices, training

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU driver."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nCompile with `TORCH_USE_CUDA_DSA`."


@pytest.fixture
def gpu(monkeypatch):
    """Gives the machine a card that torch counts, on which a kernel ends with the given error."""

    def plug_in(error, available=True):
        def use(*_):
            if error:
                raise RuntimeError(error)

        monkeypatch.setattr(devices, "_run_a_kernel", use)
        monkeypatch.setattr(torch.cuda, "get_rng_state", use)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA L4")
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        devices.gpu_fault.cache_clear()

    yield plug_in
    devices.gpu_fault.cache_clear()


def test_a_gpu_that_runs_a_kernel_is_chosen_and_named(gpu):
    gpu(None)

    assert (training.best_device().type, devices.device_name(), devices.has_idle_gpu()) == ("cuda", "NVIDIA L4", False)


@pytest.mark.parametrize(("error", "available"), [(OLD_DRIVER, False), (OLD_CARD, True)])
def test_one_that_runs_none_is_left_alone_and_the_cause_is_kept(gpu, error, available):
    gpu(error, available)

    with training.seeded(0):
        assert training.best_device().type == "cpu"
    assert devices.has_idle_gpu()
    assert f"built for CUDA 13.0, cannot use a GPU here ({error[:50]}" in devices.gpu_fault()
    assert "\n" not in devices.gpu_fault()


def test_each_training_names_its_device_and_an_idle_gpu_is_explained(gpu, new_shop):
    gpu(OLD_DRIVER, available=False)
    shop = new_shop(cutters=["c1", "c2"])

    shop.run(recipes="none-fft")

    trainings = [line for line in shop.output.splitlines() if line.startswith("Training ")]
    assert [line.rpartition(", ")[2] for line in trainings] == ["on the CPU"] * 3
    assert shop.output.count("driver on your system is too old") == 1
    runs = shop.registry.client.search_runs([shop.home.mlflow.experiment_id()], "params.device = 'CPU'")
    assert len(runs) == 3


def test_a_driver_is_noticed_by_a_torch_without_cuda(gpu, monkeypatch):
    gpu("Torch not compiled with CUDA enabled", available=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)

    for found in (None, "/usr/bin/nvidia-smi"):
        monkeypatch.setattr(shutil, "which", lambda _, found=found: found)
        assert devices.has_idle_gpu() == bool(found)


def test_a_worker_that_requires_a_gpu_stops_without_one(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = [sys.executable, "-m", "toolwear_assets", "cluster", "worker", "--require-gpu", "--home", tmp_path]

    ended = subprocess.run(command, capture_output=True, text=True)

    assert ended.returncode == 2
    assert ended.stderr.startswith(f"error: --require-gpu: torch {torch.__version__}, built ")
    assert "Traceback" not in ended.stderr
