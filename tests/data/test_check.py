import json

import pytest
from typer.testing import CliRunner

from toolwear_assets import cli
from toolwear_ml.data.check import check_path
from toolwear_ml.data.check_text import describe
from toolwear_ml.errors import InputError


def checked(path):
    return json.loads(json.dumps(check_path(path), allow_nan=False))


def test_a_file(write):
    rows = "".join(f"{row / 500},{row % 2 * 2},nan\n" for row in range(100))
    report = checked(write({"cut.csv": "time [s],Fx,AE\n" + rows}) / "cut.csv")
    assert (report["rows"], report["sample_rate_hz"]) == (100, 500)
    assert [(c["name"], c["mean"], c["std"]) for c in report["channels"]] == [
        ("Fx", 1, 1),
        ("AE", None, None),
    ]
    assert "AE" in [fault["channel"] for fault in report["faults"]]
    assert "100 rows at 500 Hz" in describe(report)


def test_a_headerless_file_takes_its_folders_names(shop, signal):
    report = checked(shop({"A/cut_2.csv": signal("")}) / "A/cut_2.csv")
    assert [channel["name"] for channel in report["channels"]] == ["Fx", "Fy"]


def test_a_folder_gathers_faults_of_every_kind(shop, signal):
    files = {
        "B/cut_2.csv": "",
        "B/cut_3.dwd": "",
        "B/wear.csv": "cut,vb\n9,0.1\n",
        "B/cut_4.csv": signal(rows=900),
    }
    report = checked(shop(files))
    assert [(cutter["cuts"], cutter["labelled"]) for cutter in report["cutters"].values()] == [(3, 3), (4, 0)]
    assert {(fault["cutter"], fault["cut"], fault["kind"]) for fault in report["faults"]} >= {
        ("B", None, "unsupported_format"),
        ("B", 9, "missing_cuts"),
        ("B", 2, "unreadable"),
        ("B", 4, "odd_length"),
    }
    assert report["rig"]["wear_limit_um"] == 300
    assert "B cut 2: " in describe(report)


def test_the_first_line_says_when_no_cut_is_usable(shop, signal, tmp_path):
    root = shop()
    assert describe(checked(root)).startswith("Data:")
    for path in root.glob("*/cut_*"):
        path.write_text(signal("Fx [N],Fy [µm]", rows=9), encoding="utf-8")
    assert describe(checked(root)).startswith("Not one cut is usable.")
    assert describe(checked(root.parent)).startswith("Not one cut is usable.")
    assert (text := describe(checked(root / "A/cut_1.csv"))).startswith("This cut is not usable.") and "µm" in text
    with pytest.raises(InputError, match="not one usable cut"):
        CliRunner().invoke(cli.app, ["check", str(root), "--home", str(tmp_path / "home")], catch_exceptions=False)


def test_a_cutters_folder(shop):
    assert list(checked(shop() / "A")["cutters"]) == ["A"]


def test_a_real_dynoware_export(real_data):
    report = checked(real_data / "formats/dynoware.csv")
    assert (report["rows"], report["sample_rate_hz"], report["faults"]) == (10_001, 10_000, [])
    assert [channel["name"] for channel in report["channels"]] == ["Fx", "Fy", "Fz"]
    assert report["channels"][0]["mean"] == pytest.approx(63.018, abs=0.001)


def test_real_faults_are_found(real_data):
    found = {(fault["cutter"], fault["cut"]) for fault in checked(real_data / "nuaa")["faults"]}
    assert found >= {("W2", 15), ("W6", 16)}
