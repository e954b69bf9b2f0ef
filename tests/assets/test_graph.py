import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import numpy as np
import pandas as pd
import pytest
import yaml
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_assets import ToolwearRig
from toolwear_assets.definitions import defs
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.results.cuts import CUT_ASSETS
from toolwear_assets.results.folds import Fold, cut_of, cut_partition, held_out_keys
from toolwear_assets.versions import VERSIONS

ROOT = Path(__file__).parents[2]
FOLDS = {"c1", "c2", "c3", "all"}
RECIPES = ("none-tracker", "weights-time", "gan-ensemble", "undersample-gasf")


def cells(folds, recipes=RECIPES):
    return {f"{fold}|{recipe}" for fold in folds for recipe in recipes}


def unsynced(shop):
    """The assets and partitions that Dagster's UI marks so."""
    graph = shop.definitions.resolve_asset_graph()
    with shop.home.instance() as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        found = [
            (key, each)
            for key in graph.get_all_asset_keys()
            for each in instance.get_materialized_partitions(key) or [None]
        ]
        return {(key.path[0], each) for key, each in found if resolver.get_status(key, each).value == "STALE"}


def test_a_named_rig_prefixes_everything_global_and_a_component_builds_it(tmp_path):
    named = ToolwearRig(name="mill", data="data", home=str(tmp_path)).build_defs(SimpleNamespace(project_root=tmp_path))
    merged = dg.Definitions.merge(named, defs).get_repository_def()
    own = named.get_repository_def()

    assert named.executor is None
    assert named.resources["mill_workspace"].data == tmp_path / "data"
    assert len(merged.job_names) == 2 * len(own.job_names) - 1
    names = [*set(own.job_names) - {"__ASSET_JOB"}, *(each.name for each in (*own.sensor_defs, *own.schedule_defs))]
    assert all(name.startswith("mill_") for name in (*names, *named.resources))
    assert {key.path[0] for key in own.asset_graph.get_all_asset_keys()} == {"mill"}


def test_straight_after_a_run_nothing_is_unsynced_and_the_images_are_pytss(trained):
    assert unsynced(trained) == set()
    check = trained.check("gasf_images", "images_match_pyts")
    assert check.passed and check.description.startswith("9 images")
    with trained.home.instance() as instance:
        assert instance.get_dynamic_partitions("recipe") == list(RECIPES)


def test_the_champion_comes_first_and_no_gan_trains_unless_a_recipe_uses_one(trained, new_shop):
    with trained.home.instance() as instance:
        jobs = [run.job_name for run in instance.get_runs(ascending=True)]
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])

    assert jobs[:5] == ["ingest", "record_labels", "publish", "score_fleet", "synthesise"]
    assert shop.run("--until", "champion").keys() - CUT_ASSETS == {
        "wear_labels",
        "wear_tracker",
        "champion_model",
        "fleet_status",
        "live_accuracy",
    }
    assert "synthetic_windows" not in shop.run()


def test_a_new_version_of_code_that_gives_the_same_cuts_retrains_nothing(new_shop, monkeypatch):
    shop = new_shop(cutters=["c1", "c2"])
    shop.run(recipes="none-fft")
    monkeypatch.setitem(VERSIONS, "cleaned_signals", -1)

    made = shop.run(recipes="none-fft")

    assert made.keys() == set(CUT_ASSETS)
    assert len(made["domain_features"]) == 24


def test_the_definitions_are_these():
    dg.Definitions.validate_loadable(defs)
    repository = defs.get_repository_def()

    assert {key.path[0] for key in defs.resolve_asset_graph().get_all_asset_keys()} == {
        *("cleaned_signals", "domain_features", "gasf_images", "wear_labels", "synthetic_windows"),
        *("stage_classifier", "classifier_evaluation", "registered_networks", "wear_tracker", "evaluation_report"),
        *("experiment_comparison", "champion_model", "fleet_status", "data_folder", "previous_champion"),
        "live_accuracy",
    }
    assert set(repository.job_names) - {"__ASSET_JOB"} == {
        *("ingest", "record_labels", "synthesise", "train_classifiers", "publish", "compare", "score_fleet"),
        *("retrain", "experiment", "release_cutter", "roll_back", "check_images", "promote", "register_networks"),
        "prune",
    }
    automatic = [*repository.sensor_defs, *repository.schedule_defs]
    assert {each.name for each in automatic if each.default_status.value == "RUNNING" and each.description} == {
        *(
            "new_cuts",
            "fleet_changed",
            "labels_changed",
            "run_failed",
            "alerts_waiting",
            "champion_moved",
            "plan_continues",
            "scheduled_retraining",
            "scheduled_pruning",
        )
    }


def test_everything_in_the_ui_is_described_and_training_holds_the_gpu_pool():
    specs = defs.resolve_all_asset_specs()
    fields = Workspace.to_config_schema().as_field().config_type.fields

    assert all(spec.description and spec.kinds and spec.group_name for spec in specs)
    assert all(spec.code_version for spec in specs if spec.deps)
    assert {spec.key.path[0] for spec in specs if spec.freshness_policy} == {"champion_model", "fleet_status"}
    assert all(field.description for field in [*fields.values(), *fields["overrides"].config_type.fields.values()])
    assert {defs.resolve_assets_def(name).op.pool for name in ("synthetic_windows", "stage_classifier")} == {"gpu"}


def test_plain_dagster_dev_is_configured_as_a_home_is():
    plain, home = (
        yaml.safe_load((ROOT / file).read_text()) for file in ("dagster.yaml", "toolwear_assets/dagster.yaml")
    )

    assert plain.items() >= home.items()
    assert plain["storage"]["sqlite"]["base_dir"] == ".toolwear/dagster"


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("toolwear_assets.cli", {"dagster", "mlflow", "torch", "pandas", "numpy"}),
        ("toolwear_assets.cli.scoring, toolwear_assets.registry", {"dagster", "mlflow", "torch"}),
        ("toolwear_assets.cli.status, toolwear_assets.web", {"dagster", "mlflow", "torch"}),
        ("toolwear_assets.definitions", {"mlflow", "torch", "pyts", "sklearn", "matplotlib"}),
        ("toolwear_ml.serving.requests, toolwear_ml.report.page", {"dagster", "mlflow", "torch"}),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(module, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)

    assert not heavy & set(loaded.split())


NAMES = st.text(min_size=1, max_size=6) | st.sampled_from(["all", "a|b", "../x", "a+b", "only:x", "...", "%41"])


@given(st.lists(NAMES, min_size=2, max_size=40, unique=True), st.integers(0, 10**6))
def test_any_name_survives_in_partition_keys(cutters, cut):
    cutters = sorted(cutters)
    keys = held_out_keys(cutters, 4)

    assert cut_of(cut_partition((cutters[0], cut))) == (cutters[0], cut)
    assert sorted(name for key in keys for name in Fold.parse(key, cutters).held_out) == cutters
    assert not re.search(r"[|,\[\]\s<>]|\.\.", "".join([*keys, cut_partition((cutters[0], cut))]))


def test_a_first_run_materialises_every_asset(trained):
    cuts = {f"c{cutter}/{cut:03d}" for cutter in (1, 2, 3) for cut in range(1, 13)}

    assert trained.made == {
        **dict.fromkeys(("cleaned_signals", "domain_features", "gasf_images"), cuts),
        "synthetic_windows": FOLDS,
        **dict.fromkeys(("stage_classifier", "classifier_evaluation"), cells(FOLDS)),
        **{name: {None} for name in ("wear_labels", "wear_tracker", "evaluation_report", "champion_model")},
        "fleet_status": {None},
        "registered_networks": {None},
        "live_accuracy": {None},
    }
    assert "data:image/jpeg" in trained.metadata("gasf_images", "c2/001")["preview"]
    assert Path(trained.metadata("cleaned_signals", "c1/001")["path"]).exists()


def test_the_gan_fills_every_stage_up_to_the_majority(trained):
    metadata = trained.metadata("synthetic_windows", "c1")
    real = np.array([int(metadata["real windows"].records[0].data[name]) for name in ("initial", "uniform", "failure")])
    synthetic = np.bincount(pd.read_parquet(Path(metadata["path"]) / "rows.parquet")["stage"], minlength=3)

    assert real.sum() == 2 * 12 * 3
    assert (real + synthetic).tolist() == [real.max()] * 3


def test_each_training_is_a_closed_mlflow_run_with_curves_and_a_link(trained):
    client = trained.registry.client
    link = trained.metadata("stage_classifier", "c2|gan-ensemble")["MLflow run"]
    run = client.get_run(link.rpartition("/")[2])
    runs = client.search_runs([run.info.experiment_id])

    assert (run.data.params["recipe"], run.data.params["training_cutters"]) == ("gan-ensemble", "c1, c3")
    assert [point.step for point in client.get_metric_history(run.info.run_id, "cwt/loss")] == [1, 2]
    assert "held_out_macro_f1" in run.data.metrics
    assert "dagster_run_id" in client.get_run(run.data.tags["mlflow.parentRunId"]).data.tags
    assert any(name.endswith("/frechet") for each in runs for name in each.data.metrics)
    assert {each.info.status for each in runs} == {"FINISHED"}


def test_the_report_is_one_page_that_opens_on_the_answer(trained):
    page = trained.home.report("index").read_text()

    assert page.index("Simulated cutters") < page.index("a cutter that it has not seen?") < page.index("<table")
    assert all(text in page for text in (*RECIPES, "no sensor", "majority stage", "training accuracy"))
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert not re.search(r"\bnan\b", re.sub(r'"data:[^"]*"', "", page))


def test_a_second_run_does_nothing(trained):
    assert trained.run() == {}
    assert "nothing was recomputed" in trained.output


def test_a_change_recomputes_only_what_depends_on_it(trained, trained_copy):
    shop = trained_copy

    def weights(shop):
        return {cell: Path(shop.metadata("stage_classifier", cell)["path"]).name for cell in cells({"c1"})}

    def recomputed(asset, made):
        return {key for key in made[asset] if shop.metadata(asset, key)["recomputed"]}

    shop.cut_file("c1", 3).touch()
    assert set(shop.run()) == {"fleet_status", "live_accuracy"}

    shop.cut_file("c1", 3).write_bytes(shop.cut_file("c1", 4).read_bytes())
    made = shop.run()
    assert made["cleaned_signals"] == made["gasf_images"] == {"c1/003"}
    assert recomputed("synthetic_windows", made) == FOLDS - {"c1"}
    assert recomputed("stage_classifier", made) == cells(FOLDS - {"c1"})
    assert unsynced(shop) == set()
    assert weights(shop) == weights(trained)

    made = shop.run(image_size=18)
    assert set(made) == {
        "gasf_images",
        "stage_classifier",
        "classifier_evaluation",
        "wear_tracker",
        "evaluation_report",
        "registered_networks",
    }
    assert not shop.metadata("wear_tracker")["recomputed"]
    assert made["stage_classifier"] == cells(FOLDS, ["undersample-gasf"])


def test_a_held_out_cutters_labels_change_nothing_that_its_fold_trained(trained, new_shop):
    """In a fresh home, so that everything is really trained again."""
    other = new_shop()
    other.edit_wear("c1", lambda wear: 0.55 * wear)
    other.run()

    def stored(shop, fold):
        folders = [shop.metadata("synthetic_windows", fold)["path"]]
        folders += [shop.metadata("stage_classifier", cell)["path"] for cell in sorted(cells({fold}))]
        files = [file for folder in folders for file in sorted(Path(folder).iterdir()) if file.name != "record.json"]
        return [file.read_bytes() for file in files]

    assert len(stored(trained, "c1")) > 15
    assert stored(other, "c1") == stored(trained, "c1")
    assert stored(other, "c2") != stored(trained, "c2")


def test_bad_recordings_are_reported_and_stop_nothing(new_shop):
    shop = new_shop()
    shop.cut_file("c1", 2).write_text("not a recording\n")
    signals = pd.read_csv(shop.cut_file("c2", 5), header=None)
    signals[0] = 0.0
    pd.concat([signals] * 4).to_csv(shop.cut_file("c2", 5), header=False, index=False)

    shop.cut_file("c3", 9).unlink()

    assert "champion_model" in shop.run(max_folds=2)
    assert "folder_is_understood of wear_labels: 1 missing_cuts" in shop.output

    def faults(check):
        result = shop.check("cleaned_signals", check)
        assert not result.passed
        return [(row.data["cutter"], row.data["cut"], row.data["kind"]) for row in result.metadata["faults"].records]

    assert faults("cuts_are_usable") == [("c1", "2", "unreadable")]
    assert ("c2", "5", "dead") in faults("channels_are_sound")
    assert faults("lengths_are_usual") == [("c2", "5", "odd_length")]
    assert shop.metadata("domain_features", "c2/005")["count"] == 3

    for cut in (1, 5):
        shop.cut_file("c3", cut).write_bytes(shop.cut_file("c3", 2).read_bytes())
    shop.run("--until", "features")
    assert faults("cuts_are_usable") == [("c1", "2", "unreadable")]
