import json
import re
import shutil
import subprocess
import sys
from importlib import metadata

import numpy as np
import pandas as pd
import pytest

from tests.data.test_nasa import save_mill
from toolwear_assets.deployment import open_home
from toolwear_assets.registry import Registry
from toolwear_ml.errors import InputError

VERDICT = ["cutter", "cut", "wear_um", "low_um", "high_um", "stage", "cuts_left"]


def test_bad_input_exits_2_without_a_traceback(tmp_path):
    command = [sys.executable, "-m", "toolwear_assets", "run", tmp_path / "nowhere", "--home", tmp_path / "home"]

    ended = subprocess.run(command, capture_output=True, text=True)

    assert ended.returncode == 2
    assert f"{tmp_path / 'nowhere'} does not exist" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert not (tmp_path / "home").exists()


def remove_wear(*cutters):
    return lambda shop: [(shop.data / cutter / f"{cutter}_wear.csv").unlink() for cutter in cutters]


def drop_a_channel(shop):
    for cut in range(1, 13):
        file = shop.cut_file("c3", cut)
        pd.read_csv(file, header=None).iloc[:, :6].to_csv(file, header=False, index=False)


@pytest.mark.parametrize(
    ("command", "spoil", "cause"),
    [
        (
            "evaluate",
            remove_wear("c1", "c2", "c3"),
            "no cutter has measured wear.*Put a wear table",
        ),
        ("evaluate", remove_wear("c1", "c2"), r"only one cutter \(c3\).*Add a second"),
        ("evaluate", drop_a_channel, "cuts of c3 disagree"),
        ("run", drop_a_channel, "cuts of c3 disagree"),
    ],
)
def test_a_folder_that_cannot_be_trained_on_is_refused_before_any_work(new_shop, spoil, cause, command):
    shop = new_shop()
    spoil(shop)

    with pytest.raises(InputError, match=cause):
        shop.command(command, shop.data)

    assert not (shop.home.store.root / "cleaned_signals").exists()


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--set=imag_size=3", "Did you mean `image_size`"), ("--preset=slow", "'quick' or 'paper'"), ("--set=x", "NAME=")],
)
def test_a_bad_setting_is_refused(trained, option, cause):
    with pytest.raises(InputError, match=cause):
        trained.command("run", trained.data, option)


def test_features_need_no_labels(new_shop):
    shop = new_shop(cutters=["c1"])
    remove_wear("c1")(shop)

    assert set(shop.run("--until", "features")) == {"cleaned_signals", "domain_features", "gasf_images"}


def test_check_and_simulate(trained, tmp_path):
    trained.command("simulate", tmp_path / "new", "--cutters", 2, "--cuts", 5, "--samples", 800)

    report = json.loads(trained.command("check", tmp_path / "new", "--json").stdout)

    assert {name: (each["cuts"], each["labelled"]) for name, each in report["cutters"].items()} == {
        "c1": (5, 5),
        "c2": (5, 5),
    }


@pytest.mark.parametrize("every", [None, 4])
def test_predict_gives_what_evaluate_scored(trained_tracker, new_shop, tmp_path, every):
    shop, everyone = trained_tracker, new_shop(cutters=["c1", "c2", "c3", "c4"])
    inspections = ["--inspect-every", every] if every else []
    shop.command("evaluate", everyone.data, "--predictions", tmp_path / "scored.csv", *inspections)
    wear_file = everyone.data / "c4" / "c4_wear.csv"
    wear = pd.read_csv(wear_file)
    wear[wear["cut"] % (every or 99) == 0].to_csv(wear_file, index=False)

    predicted = pd.DataFrame(json.loads(shop.command("predict", everyone.data / "c4", "--json").stdout))

    scored = pd.read_csv(tmp_path / "scored.csv").query("cutter == 'c4'").reset_index()
    unmeasured = predicted["cut"] % (every or 99) != 0
    pd.testing.assert_frame_equal(predicted[VERDICT][unmeasured], scored[VERDICT][unmeasured], check_dtype=False)
    assert (predicted["wear_um"] != scored["wear_um"])[~unmeasured].all()
    assert "SIMULATED: c4 at cut 12" in shop.command("predict", everyone.data / "c4").stdout


def test_evaluate_gives_its_figures_as_json_and_the_command_its_version(new_shop, tmp_path):
    shop = new_shop()
    shop.edit_wear("c3", lambda wear: wear[::-1])

    figures = json.loads(shop.command("evaluate", shop.data, "--json", "--predictions", tmp_path / "out.csv").stdout)

    scored = pd.read_csv(tmp_path / "out.csv").query("cutter != 'c3'")
    assert figures["metrics"]["mae_um"] == pytest.approx((scored["wear_um"] - scored["measured_um"]).abs().mean())
    assert (list(figures["cutters"]), figures["simulated"]) == (["c1", "c2"], True)
    assert "c3 is neither learnt from nor scored" in figures["notes"][0]
    assert shop.command("--version").stdout == f"toolwear {metadata.version('toolwear')}\n"
    with pytest.raises(InputError, match="has scored no cutter yet"):
        shop.command("status")


def test_predict_refuses_another_rig_by_name_and_a_home_without_a_model(trained, new_shop, tmp_path):
    other = new_shop(cutters=["c4"])
    (other.data / "toolwear.toml").write_text('channels = ["a", "b", "c", "d", "e", "f", "g"]')

    with pytest.raises(InputError, match=r"channels a, b, c.*trained on Fx, Fy"):
        trained.command("predict", other.data / "c4")
    with pytest.raises(InputError, match="has no champion"):
        other.command("predict", other.data / "c4")


@pytest.mark.system
def test_hostile_names_stay_text(new_shop, tmp_path):
    shop = new_shop(cutters=["c1", "c2", "c3", "c4"])
    names = {"c1": "<script>alert(1)", "c2": "a|b, é", "c3": "=1+1", "c4": "all"}
    for cutter, name in names.items():
        (shop.data / cutter / cutter).rename(shop.data / name)
        (shop.data / cutter / f"{cutter}_wear.csv").rename(shop.data / name / "wear.csv")
        shutil.rmtree(shop.data / cutter)
    (shop.data / "toolwear.toml").write_text('channels = ["<script>", "../x", "a|b", "=1+1", "$y^{$", "f", "g"]')

    made = shop.run(recipes="gan-fft,none-gasf")
    shop.command("evaluate", shop.data, "--predictions", tmp_path / "out.csv")

    assert len(made["synthetic_windows"]) == 4
    for page in ("index", "fleet"):
        text = shop.home.report(page).read_text()
        assert "&lt;script&gt;alert(1)" in text
        assert "<script>alert" not in text
    assert set(pd.read_csv(tmp_path / "out.csv")["cutter"]) == {"<script>alert(1)", "a|b, é", "'=1+1", "all"}
    assert {path.name for path in shop.home.root.parent.iterdir()} == {"data", "home"}


@pytest.mark.system
def test_a_summary_only_folder_goes_end_to_end(real_data, new_shop, tmp_path):
    shop = new_shop(cutters=[])
    shop.data, shop.home = real_data / "phm2010-summary", open_home(tmp_path)

    made = shop.run()
    rows = json.loads(shop.command("predict", shop.data / "c2", "--json").stdout)

    assert set(made) == {
        "wear_labels",
        "wear_tracker",
        "evaluation_report",
        "champion_model",
        "fleet_status",
        "live_accuracy",
    }
    assert [row["cut"] for row in rows] == list(range(1, 316))
    assert rows[0]["wear_um"] < 100 < rows[-1]["wear_um"]
    drifting = shop.check("fleet_status", "sensors_are_steady")
    assert {"c1", "c2", "c5"} <= {row.data["cutter"] for row in drifting.metadata["faults"].records}


def test_evaluate_predicts_a_suspect_cutter_but_neither_learns_from_it_nor_scores_it(new_shop, tmp_path):
    def evaluated(shop):
        printed = shop.command("evaluate", shop.data, "--predictions", tmp_path / "out.csv").stdout
        return printed, pd.read_csv(tmp_path / "out.csv").set_index("cutter")["wear_um"]

    shop = new_shop()
    _, honest = evaluated(shop)
    _, without = evaluated(new_shop(cutters=["c1", "c2"]))
    shop.edit_wear("c3", lambda wear: wear[::-1])

    printed, spoilt = evaluated(shop)

    assert "c3 is neither learnt from nor scored" in printed
    assert "24 cuts from 2 cutters" in printed
    assert spoilt["c3"].tolist() == honest["c3"].tolist()
    assert spoilt["c1"].tolist() == without["c1"].tolist()


def test_no_command_writes_over_the_data_or_repoints_a_home_unasked(trained, simulated):
    with pytest.raises(InputError, match="is part of the data"):
        trained.command("evaluate", trained.data, "--predictions", trained.data / "c1" / "c1_wear.csv")
    with pytest.raises(InputError, match="Give another --home"):
        trained.command("experiment", simulated)


def test_cuts_shorter_than_a_window_leave_the_tracker_to_ship_alone(new_shop):
    made = new_shop(cutters=["c1", "c2"]).run(window_samples=2048)

    assert "champion_model" in made
    assert "stage_classifier" not in made


@pytest.mark.system
def test_a_mill_mat_goes_end_to_end(new_shop, tmp_path):
    """Simulated signals in the published structure."""
    shop, random = new_shop(cutters=[]), np.random.default_rng(0)
    runs = [(case, run, run / 10, 3 * run, 1.5, 0.5, 1) for case in (1, 2, 3) for run in range(1, 9)]
    shop.settings = shop.settings | {"recipes": "none-fft"}
    shop.data = save_mill(tmp_path / "mill.mat", [(*run, *random.normal(5, 1 + run[2], (6, 400))) for run in runs])

    made = shop.run()
    rows = json.loads(shop.command("predict", shop.data / "case02", "--json").stdout)

    assert len(made["cleaned_signals"]) == 24
    assert "fleet_status" in made
    assert [row["cut"] for row in rows] == list(range(1, 9))
    assert shop.run() == {}


@pytest.mark.system
def test_a_plant_folder_has_a_model_for_each_rig_and_one_fleet_page(new_shop, tmp_path):
    shop = new_shop(tracker_alone=True, cutters=[])
    shop.data = tmp_path / "plant"
    shop.data.mkdir()
    for rig, cutters in {"mill-1": ["c1", "c2"], "旋盤": ["c1", "c3"], "new": ["c5"]}.items():
        new_shop(cutters=cutters).data.rename(shop.data / rig)
    limits = 'channels = ["a", "b", "c", "d", "e", "f", "g"]\nwear_unit = "um"\nwear_limit = 900'
    (shop.data / "旋盤" / "toolwear.toml").write_text(limits)

    shop.run()

    verdicts = [
        json.loads(shop.command("predict", shop.data / rig / "c1", "--json").stdout)[-1] for rig in ("mill-1", "旋盤")
    ]
    assert [row["verdict"] for row in verdicts] == ["replace", "keep"]
    assert all(f'data-rig="{rig}"' in shop.home.report("fleet").read_text() for rig in ("mill-1", "旋盤"))
    versions = {row["rig"]: row["model_version"] for row in json.loads(shop.command("status", "--json").stdout)}
    assert versions == {"mill-1": 1, "new": None, "旋盤": 1}
    links = re.findall(r'href="([^"]*cutters/[^"]*)"', shop.home.report("fleet").read_text())
    assert len(links) == 5 and all((shop.home.root / "reports" / link).exists() for link in links)
    assert shop.home.of_rig("mill-1").report("index").exists()
    assert Registry(shop.home.of_rig("mill-1")).uri == "models:/mill_1_toolwear@champion"
    with pytest.raises(InputError, match="Give --rig with one of mill-1, new, 旋盤"):
        shop.command("rollback")
    with pytest.raises(InputError, match="There is no other version"):
        shop.command("rollback", "--rig", "旋盤")

    shutil.rmtree(shop.data / "mill-1")
    (shop.data / "mill-1").mkdir()
    with pytest.raises(InputError, match=r"^mill-1: .*holds no cuts"):
        shop.run("--until", "features")
    assert "mill-1" in shop.home.rigs()
