import re

import dagster as dg
import numpy as np
import pytest

from toolwear_assets.results.reports import experiment_cells
from toolwear_ml.balance import synthesis
from toolwear_ml.classifiers import networks
from toolwear_ml.experiment import CATALOGUE

RECIPES = ["smote-fft", "undersample-gasf", "undersample-gasf:warm_start=true", "none-mtf:image_channels=all"]


def experiment(shop, *recipes, seeds=1):
    named = [f"--recipe={recipe}" for recipe in recipes]
    return shop.command("experiment", shop.data, *named, "--seeds", seeds, *shop.options())


def row(output, name):
    line = next(line for line in output.splitlines() if re.match(rf"\| {re.escape(name)} +\|", line))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_the_whole_plan_has_both_papers_protocols(trained):
    cells = experiment_cells(trained.training_set(), [], seeds=3)

    def folds(recipe):
        return {cell.fold.key for cell in cells if cell.recipe.name == recipe}

    assert {cell.recipe.name for cell in cells} >= set(CATALOGUE)
    for balancer in ("none", "augment", "smote", "undersample", "weights", "gan", "cgan"):
        for classifier in ("time", "fft", "cwt", "ensemble"):
            assert folds(f"{balancer}-{classifier}") == {"c1", "c2", "c3", "all"}
    assert folds("none-cifar") == {"c1", "c2", "c3", "only:c1", "only:c2", "only:c3"}
    assert folds("gan-ensemble:seed=2") == {"c1", "c2", "c3"}
    assert folds("gan-fft:seed=2") == set()


def test_a_failed_cell_is_shown_and_a_second_run_does_only_that_cell(new_shop, monkeypatch):
    shop = new_shop()
    real_loss, calls = networks.cross_entropy, iter(range(10**6))
    with monkeypatch.context() as patch:
        patch.setattr(networks, "cross_entropy", lambda *given: real_loss(*given) * (1 if next(calls) else np.nan))
        failed = experiment(shop, *RECIPES)

    assert failed.exit_code == 1
    assert "diverged" in shop.home.report("comparison").read_text()
    assert "Failed cells: 1" in failed.stdout
    assert row(failed.stdout, "smote") == ["failed"]
    assert 0 <= float(row(failed.stdout, "undersample-gasf")[3]) <= 1
    with shop.home.instance() as instance:
        statuses = instance.get_status_by_partition(
            dg.AssetKey("stage_classifier"),
            [f"{fold}|smote-fft" for fold in ("all", "c1", "c2", "c3")],
            shop.definitions.resolve_assets_def("stage_classifier").partitions_def,
        )
    assert sorted(status.value for status in statuses.values()) == ["FAILED", *["MATERIALIZED"] * 3]
    assert not shop.registry.champion()

    resumed = experiment(shop, *RECIPES)

    assert resumed.exit_code == 0
    assert resumed.stderr.count("Training ") == 1
    assert all(0 <= float(figure) <= 1 for recipe in RECIPES for figure in row(resumed.stdout, recipe)[:4])
    assert all(0 <= float(accuracy) <= 1 for accuracy in row(resumed.stdout, "c2"))
    assert all(title in resumed.stdout for title in ("SIMULATED", "Tables 5 and 7", "Warm-started", "no sensor"))

    reseeded = experiment(shop, "smote-fft", seeds=2)
    assert " to " in row(reseeded.stdout, "smote-fft")[5]


def test_the_split_within_one_cutter_is_70_30_and_shares_no_item(trained):
    cell = experiment_cells(trained.training_set(), ["none-gasf"], seeds=1)[-1]
    everything = cell.items.everything()

    chosen = cell.items.is_trained_on(everything, cell.fold)

    assert chosen.sum() == round(0.7 * (everything.rows["cutter"] == cell.fold.training[0]).sum()) > 0
    assert set(everything[chosen].rows["cutter"]) == set(cell.fold.training)
    assert np.array_equal(everything[chosen].values, cell.items.training(cell.fold).values)


@pytest.mark.parametrize(
    ("check", "fake"),
    [("gan_has_not_collapsed", lambda real: real[:1] * 0), ("gan_is_not_copying", lambda real: real)],
)
def test_the_gan_checks_fire_in_dagster(new_shop, monkeypatch, check, fake):
    shop = new_shop(cutters=["c1", "c2"])
    honest = synthesis.judge

    def judge(real, synthetic, *rest):
        for stage in np.unique(synthetic.stages):
            own = synthetic.stages == stage
            synthetic.values[own] = np.resize(fake(real.values[real.stages == stage]), synthetic.values[own].shape)
        return honest(real, synthetic, *rest)

    monkeypatch.setattr(synthesis, "judge", judge)
    shop.command("experiment", shop.data, "--recipe=gan-fft", "--seeds=1", *shop.options(windows_per_cut=8))

    assert not shop.check("synthetic_windows", check).passed
