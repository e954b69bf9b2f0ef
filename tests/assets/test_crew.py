"""Real processes share tasks with this one. Each task is a function of this module and its arguments."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from toolwear_assets.cli.crew import Crew
from toolwear_ml.errors import InputError


def do(task):
    return task[0](*task[1:])


@contextmanager
def doing():
    yield do


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def meet(folder, owner, in_member=None):
    """Returns once two processes are here at the same time."""
    (folder / str(os.getpid())).touch()
    wait_for(lambda: len(list(folder.glob("[0-9]*"))) == 2)
    if in_member and os.getpid() != owner:
        in_member(folder)
    return os.getpid()


def hold_alone(file):
    file.touch(exist_ok=False)
    time.sleep(0.05)
    file.unlink()


def die(folder):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk(folder):
    raise RuntimeError("wrapped") from OSError("No space left")


def linger(folder):
    try:
        (folder / "lingering").touch()
        time.sleep(600)
    finally:
        (folder / "tidied").touch()


def command(folder):
    crew = Crew()
    crew.grow(1, doing)
    try:
        crew.map(do, [(meet, Path(folder), os.getpid(), linger)] * 2, [set()] * 2)
    finally:
        crew.dismiss()


@pytest.fixture
def crew():
    crew = Crew()
    crew.grow(1, doing)
    yield crew
    crew.dismiss()


def test_tasks_run_side_by_side_unless_they_share_something(crew, tmp_path):
    assert len(set(crew.map(do, [(meet, tmp_path, os.getpid())] * 2, [{"a"}, {"b"}]))) == 2
    assert crew.map(do, [(hold_alone, tmp_path / "held")] * 6, [{"a"}] * 6) == [None] * 6
    assert crew.map(do, [(abs, -number) for number in range(50)], [set()] * 50) == list(range(50))
    assert not crew.dismiss()


@pytest.mark.parametrize(("fault", "kind", "said"), [(die, InputError, "killed"), (fill_the_disk, OSError, "No space")])
def test_a_members_fault_is_raised_here(crew, tmp_path, fault, kind, said):
    with pytest.raises(kind, match=said):
        crew.map(do, [(meet, tmp_path, os.getpid(), fault)] * 2, [set()] * 2)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_member_outlives_the_command(tmp_path, sent):
    code = (
        "import signal, sys, test_crew; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "test_crew.command(sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parent) as process:
        wait_for((tmp_path / "lingering").exists)
        [member] = [psutil.Process(int(file.name)) for file in tmp_path.glob("[0-9]*") if file.name != str(process.pid)]
        process.send_signal(sent)

    wait_for(lambda: not member.is_running() or member.status() == psutil.STATUS_ZOMBIE)
    assert (tmp_path / "tidied").exists() == (sent == signal.SIGINT)
