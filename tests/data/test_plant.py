import json

import pytest

from toolwear_ml.data.check import check_path
from toolwear_ml.data.check_text import describe
from toolwear_ml.data.folder import open_folder, rigs_in
from toolwear_ml.errors import InputError

SETTINGS = 'sample_rate_hz = 1000\nwear_unit = "mm"\nstage_limits = [0.1]\nwear_limit = 0.3\n'


@pytest.mark.parametrize(
    "files",
    [
        ["toolwear.toml"],
        ["toolwear.toml", "T1/cut_1.csv"],
        ["mill.mat"],
        ["c1/c1/c_1_001.csv"],
        ["c1/c_1_001.csv"],
        ["c_1_001.csv", "c_4_001.csv"],
    ],
)
def test_a_rig_has_settings_or_is_a_published_layout(write, files):
    others = ["lathe/toolwear.toml", "photos/a.jpg", ".old/toolwear.toml", "README.md"]
    root = write(dict.fromkeys([*(f"cell/{file}" for file in files), *others], ""))

    assert list(rigs_in(str(root)).items()) == [("cell", root / "cell"), ("lathe", root / "lathe")]


@pytest.mark.parametrize(
    "files",
    [
        [],
        ["toolwear.toml", "old/toolwear.toml"],
        ["T1/cut_1.csv", "T2/summary.csv"],
        ["T1/cut_1.csv", "T1/toolwear.toml"],
        ["c1/c1/c_1_001.csv", "c4/c4/c_4_001.csv"],
        ["c1/c_1_001.csv", "demo/toolwear.toml"],
        ["first/c_1_001.csv", "second/c_4_001.csv"],
        ["mill.mat"],
    ],
)
def test_a_data_folder_is_no_plant(write, files):
    assert rigs_in(write(dict.fromkeys(files, ""))) == {}


def test_what_is_no_folder_is_no_plant(write):
    root = write({"cut_1.csv": ""})

    assert [rigs_in(path) for path in (root / "cut_1.csv", root / "absent", "~no-such-user/x", "a\0")] == [{}] * 4


def test_a_plant_is_checked_rig_by_rig_but_does_not_open(write, signal):
    root = write({"lathe/toolwear.toml": SETTINGS, "lathe/T1/cut_1.csv": signal(), "new/toolwear.toml": SETTINGS})
    report = json.loads(json.dumps(check_path(root)))

    assert (report["path"], report["rigs"]["lathe"]) == (str(root), check_path(root / "lathe"))
    assert "holds no cuts" in report["rigs"]["new"]["error"]
    assert all(part in describe(report) for part in ("Rig:         lathe", "Fx, Fy", "holds no cuts"))
    with pytest.raises(InputError, match="plant folder, with the rigs lathe, new"):
        open_folder(root)
