import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.simulation import simulate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated")
    simulate(path, cutters=3, cuts=12, samples=1_000)
    return path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_layout_is_phm_2010s(folder):
    cuts = {f"c{n}/c{n}/c_{n}_{cut:03}.csv" for n in (1, 2, 3) for cut in range(1, 13)}
    files = contents(folder)
    assert set(files) == cuts | {f"c{n}/c{n}_wear.csv" for n in (1, 2, 3)} | {"toolwear.toml"}
    assert tomllib.loads(files["toolwear.toml"].decode()) == {"simulated": True}
    assert files["c1/c1_wear.csv"].startswith(b"cut,flute_1,flute_2,flute_3\n1,")
    assert re.fullmatch(rb"((-?\d+\.\d{3},){6}-?\d+\.\d{3}\n)+", files["c1/c1/c_1_001.csv"])
    lengths = {files[cut].count(b"\n") for cut in cuts}
    assert 970 <= min(lengths) < max(lengths) <= 1_030


def test_the_folder_is_recognised_and_its_cuts_are_healthy(folder):
    rig = open_folder(folder).rig
    assert (rig.simulated, rig.sample_rate_hz, rig.stage_limits_um) == (True, 50_000, (66, 165))
    cleaned = [clean(read_cut(path, rig.channels)) for path in folder.rglob("c_*.csv")]
    assert [cut.faults for cut in cleaned] == [()] * 36
    assert min(cut.values.shape[1] for cut in cleaned) > 800


def test_each_cutter_passes_through_all_stages(folder):
    for name in ("c1", "c2", "c3"):
        worst = pd.read_csv(folder / name / f"{name}_wear.csv", index_col="cut").max(axis=1)
        assert set(np.searchsorted([66, 165], worst)) == {0, 1, 2}


def test_a_seed_fixes_every_byte_whatever_the_number_of_cutters(folder, tmp_path):
    simulate(tmp_path / "same", cutters=2, cuts=12, samples=1_000)
    simulate(tmp_path / "other", cutters=1, cuts=12, samples=1_000, seed=1)
    first = contents(folder).items()
    assert contents(tmp_path / "same").items() < first
    assert [name for name, _ in contents(tmp_path / "other").items() & first] == ["toolwear.toml"]


def test_progress_names_each_cutter(tmp_path):
    lines = []
    simulate(tmp_path, cutters=2, cuts=1, samples=100, progress=lines.append)
    assert lines == ["Simulated c1: cut 1 of 1", "Simulated c2: cut 1 of 1"]


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"cutters": 0}, "cutters = 0"),
        ({"cuts": -3}, "cuts = -3"),
        ({"samples": 10}, "samples = 10"),
        ({"samples": 10**9}, "samples = 1000000000"),
        ({"seed": -1}, "seed = -1"),
        ({"cutters": 10**9}, "are free"),
    ],
)
def test_senseless_sizes_are_refused_before_anything_is_written(tmp_path, sizes, cause):
    with pytest.raises(InputError, match=cause):
        simulate(tmp_path / "new", **sizes)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (".", "not an empty folder"),
        ("notes.txt", "not an empty folder"),
        ("notes.txt/new", "cannot be written"),
    ],
)
def test_existing_files_are_left_alone(tmp_path, target, cause):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=cause):
        simulate(tmp_path / target, cutters=1, cuts=1, samples=100)
    assert contents(tmp_path) == {"notes.txt": b"mine"}
