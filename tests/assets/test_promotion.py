import json
import shutil

import pandas as pd
import pytest

from tests.assets.conftest import timeless
from toolwear_ml.errors import InputError


@pytest.fixture
def shop(trained_tracker):
    return trained_tracker


def add_cutter(shop, simulated, name):
    shutil.copytree(simulated / name, shop.data / name)


def retrain_leniently(shop):
    shop.run("--until", "champion", promotion_margin=10)


def estimates_in(predicted):
    return [row["wear_um"] for row in json.loads(predicted.stdout)]


def champion(shop):
    return shop.registry.champion()


def test_a_version_records_where_it_came_from(trained):
    version = trained.registry.client.get_model_version_by_alias("toolwear", "champion")
    package = champion(trained).package

    with trained.home.instance() as instance:
        assert instance.get_run_by_id(version.tags["dagster_run"]).job_name == "publish"
    assert json.loads(version.tags["settings"])["view_steps"] == 2
    assert version.tags["code_version"] == package.provenance["code_version"]
    assert set(package.provenance["cutter_versions"]) == {"c1", "c2", "c3"}
    assert len(package.record().predictions) == 36


def test_a_cutter_with_suspect_labels_is_quarantined_and_blocks_nothing(shop, simulated):
    add_cutter(shop, simulated, "c4")
    shop.edit_wear("c4", lambda wear: wear[::-1])

    made = shop.run()

    check = shop.check("wear_labels", "no_cutter_is_quarantined")
    assert [row.data["cutter"] for row in check.metadata["quarantined"].records] == ["c4"]
    assert "champion_model" not in made
    assert "c4 is quarantined" in shop.output
    assert "c4 is quarantined" in shop.home.report("index").read_text()

    add_cutter(shop, simulated, "c5")
    retrain_leniently(shop)
    assert set(champion(shop).package.provenance["label_versions"]) == {"c1", "c2", "c3", "c5"}


def test_a_released_cutter_trains_but_a_worse_model_does_not_ship(shop, simulated):
    add_cutter(shop, simulated, "c4")
    shop.edit_wear("c4", lambda wear: 2 * wear[::-1])
    shop.run()
    with pytest.raises(InputError, match=r"`c1` is not quarantined\. In quarantine: c4"):
        shop.command("release", "c1")

    ignoring = shop.command("predict", shop.data / "c4", "--json")
    (shop.data / "c4" / "c4_wear.csv").rename(shop.home.root / "aside")
    assert "wear is ignored" in ignoring.stderr
    assert estimates_in(ignoring) == estimates_in(shop.command("predict", shop.data / "c4", "--json"))
    (shop.home.root / "aside").rename(shop.data / "c4" / "c4_wear.csv")

    shop.command("release", "c4")
    assert "wear is ignored" not in shop.command("predict", shop.data / "c4").stderr
    shop.run()

    decision = shop.metadata("champion_model")
    assert (decision["candidate version"], decision["champion version"]) == (2, 1)
    assert not shop.check("champion_model", "candidate_is_champion").passed
    assert shop.check("wear_labels", "no_cutter_is_quarantined").passed
    assert "Version 1 stays champion" in shop.output
    assert shop.run() == {}

    (shop.data / "toolwear.toml").write_text('simulated = true\nwear_unit = "um"\nwear_limit = 900')
    newest = json.loads(shop.command("predict", shop.data / "c1", "--json").stdout)[-1]
    assert (newest["verdict"], newest["wear_um"] > 165) == ("keep", True)
    (shop.data / "toolwear.toml").write_text("simulated = true")

    assert "`toolwear promote 2` overrules" in decision["decision"]
    with pytest.raises(InputError, match="There is no version 7"):
        shop.command("promote", 7)
    assert "Version 2 is champion" in shop.command("promote", 2).output
    shop.run()
    assert shop.metadata("fleet_status")["champion version"] == 2
    assert shop.check("champion_model", "candidate_is_champion").passed


def test_predict_ignores_wear_that_only_the_champion_finds_wrong_as_the_fleet_does(shop, simulated):
    add_cutter(shop, simulated, "c4")
    shop.edit_wear("c4", lambda wear: 2 * wear / wear.max())

    ignoring = shop.command("predict", shop.data / "c4", "--json")
    shop.run()

    assert "the champion expects" in shop.home.report("fleet").read_text()
    assert "the champion expects" in ignoring.stderr
    (shop.data / "c4" / "c4_wear.csv").unlink()
    assert estimates_in(ignoring) == estimates_in(shop.command("predict", shop.data / "c4", "--json"))


def test_a_fast_wearing_cutter_is_scored_by_the_champion_first_and_let_in(shop, simulated):
    add_cutter(shop, simulated, "c4")
    shop.edit_wear("c4", lambda wear: 2 * wear)

    shop.run("--until", "champion")

    metadata = shop.metadata("wear_labels")
    assert metadata["quarantined"] == "none"
    (first,) = metadata["the champion on newly labelled cutters"].records
    assert first.data["cutter"] == "c4"
    assert float(first.data["error µm"]) > 50


def test_one_command_rolls_back_and_it_stays_rolled_back(shop, simulated):
    def estimates():
        return pd.DataFrame(json.loads(shop.command("predict", simulated / "c5", "--json").stdout))["wear_um"].tolist()

    with pytest.raises(InputError, match="There is no other version"):
        shop.command("rollback")
    first = estimates()
    add_cutter(shop, simulated, "c4")
    retrain_leniently(shop)
    assert champion(shop).version == "2"
    assert estimates() != first

    shop.command("rollback")
    shop.edit_wear("c1", lambda wear: wear + 0.1)
    retrain_leniently(shop)

    assert "no new labelled cutter" in shop.output
    assert champion(shop).version == "1"
    assert estimates() == first
    assert shop.metadata("fleet_status")["champion version"] == 1
    shop.registry.client.set_registered_model_alias("toolwear", "champion", "2")
    assert shop.registry.champion().version == "2"
    assert estimates() != first
    shop.command("rollback", "--to", 1)

    add_cutter(shop, simulated, "c5")
    retrain_leniently(shop)
    assert champion(shop).version == "4"


def test_a_missing_cutter_and_another_rig_leave_the_champion_answering(shop, simulated):
    before = timeless(shop.command("predict", simulated / "c5", "--json").stdout)
    shutil.rmtree(shop.data / "c3")
    retrain_leniently(shop)
    assert "lost 12 of the champion's 36 measurements" in shop.output

    other = shop.data = shop.data.with_name("lathe")
    for name, rate in (("T1", 10), ("T2", 12), ("T3", 14)):
        (other / name).mkdir(parents=True)
        cuts = pd.DataFrame({"cut": range(1, 13)}).set_index("cut")
        cuts.assign(load_rms=50 + rate * cuts.index).to_csv(other / name / "summary.csv")
        cuts.assign(wear_um=30 + rate * cuts.index).to_csv(other / name / "wear.csv")
    (other / "toolwear.toml").write_text('simulated = true\nwear_unit = "um"\nstage_limits = [60]\nwear_limit = 140')
    retrain_leniently(shop)

    assert "another rig" in shop.output
    assert timeless(shop.command("predict", simulated / "c5", "--json").stdout) == before
