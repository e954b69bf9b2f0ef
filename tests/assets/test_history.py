"""The promotion rule over a real registry's history. The versions share one model, and differ in their records."""

import shutil

import pytest

from toolwear_assets import build_definitions, promotion
from toolwear_assets.defs.run_logger import _borrowed_globals
from toolwear_assets.deployment import open_home
from toolwear_assets.registry import Registry
from toolwear_assets.results.champion import Packaged
from toolwear_ml.errors import InputError


@pytest.fixture
def registry(tmp_path):
    return Registry(open_home(tmp_path / "home"))


@pytest.fixture
def offer(trained, registry, tmp_path):
    """Registers a version whose held-out error is as given, and returns the decision."""
    import mlflow

    model = trained.registry.champion().package

    def offer(error, extra_cutters=()):
        number = str(len(registry.versions()) + 1)
        rows = model.record().predictions
        for offset, name in enumerate(extra_cutters, 1):
            extra = rows[rows["cutter"] == "c1"].assign(cutter=name, measured_um=rows["measured_um"] + offset)
            rows = rows.merge(extra, how="outer")
        folder = shutil.copytree(model.folder, tmp_path / number / "model")
        rows = rows.assign(wear_um=rows["measured_um"] + error, no_sensor_um=0.0)
        rows.to_parquet(folder / "held_out.parquet")
        experiment = registry.home.mlflow.experiment_id()
        with _borrowed_globals(registry.home.mlflow.uri), mlflow.start_run(experiment_id=experiment) as run:
            version = registry.register(Packaged(folder), run.info.run_id, {"fingerprint": number})
        return promotion.consider(registry, version, 0.05, ask_champion=None)

    return offer


def test_creep_stops_at_the_margin_and_a_person_may_start_afresh(registry, offer):
    assert [offer(error).partition(":")[0] for error in (10, 10.3)] == ["Promoted", "Promoted"]
    assert "version 1's 10.00 µm" in offer(10.6)
    assert registry.champion().version == "2"

    job = build_definitions(home=registry.home.root).resolve_job_def("promote")
    job.execute_in_process({"ops": {"overrule_refusal": {"config": {"version": 3}}}})

    assert registry.champion().version == "3"
    assert offer(10.9).startswith("Promoted")
    promotion.promote(registry, 3)
    assert "no new labelled cutter" in offer(1)


@pytest.mark.parametrize("how", ["in MLflow", "by format 1"])
def test_an_alias_that_went_back_by_other_means_holds_too(registry, offer, how):
    offer(10)
    offer(9, ["second"])
    assert "above the" in offer(50, ["second", "refused"])
    if how == "by format 1":
        registry.client.delete_model_version_tag("toolwear", "2", "was_champion")
        registry.client.set_model_version_tag("toolwear", "2", "rolled_back", "true")
    registry.client.set_registered_model_alias("toolwear", "champion", "1")

    assert "no new labelled cutter" in offer(8, ["second", "refused"])
    assert offer(8, ["second", "refused", "new"]).startswith("Promoted")


def test_a_version_that_is_damaged_everywhere_is_not_made_champion(registry, offer):
    offer(10)
    offer(50)
    for file in registry.home.root.rglob("model.json"):
        file.write_text(file.read_text().replace('"risk":0.1', '"risk":0.9'))

    with pytest.raises(InputError, match="version 2 are damaged"):
        promotion.promote(registry, 2)
    assert str(registry.aliased().version) == "1"
