"""A home that a released toolwear made, opened by this one. It needs that commit in the checkout's history."""

import json
import shutil
import sys

import dagster as dg
import pytest

from tests.assets.conftest import TRACKER_ALONE, Shop
from tests.assets.test_serving import signals
from tests.release.installation import CHECKOUT, bare_environment, output_of, set_options
from toolwear_assets.deployment import open_home
from toolwear_ml.simulation import simulate

FORMAT_1 = "d078455"
# Only today's code gives a reason.
ASK = """
import json, sys, mlflow
mlflow.set_tracking_uri(sys.argv[1])
models = {number: mlflow.pyfunc.load_model(f"models:/toolwear/{number}") for number in sys.argv[2]}
request = json.load(open("request.json"))
print(json.dumps({number: "reason" in model.predict([request])[0] for number, model in models.items()}))
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Trained twice on simulated cutters by the old code. `before` is what that said of an unmeasured cutter."""
    root = tmp_path_factory.mktemp("upgrade")
    output_of("git", "archive", "--output", root / "old.tar", FORMAT_1, cwd=CHECKOUT)
    shutil.unpack_archive(root / "old.tar", root / "old")
    shop = Shop(root / "data", open_home(root / "home"), TRACKER_ALONE)
    simulate(shop.data, cutters=5, cuts=12, samples=1500)
    (shop.data / "c1" / "c1_wear.csv").unlink()

    def old(*arguments):
        command = [sys.executable, "-m", "toolwear_assets", *arguments, "--home", shop.home.root]
        return output_of(*command, cwd=root / "old", env=bare_environment() | {"PYTHONPATH": str(root / "old")})

    later = (shop.data / "c4").rename(root / "c4")
    old("run", shop.data, *set_options(shop.settings))
    later.rename(shop.data / "c4")
    old("run", shop.data, *set_options(shop.settings | {"promotion_margin": 10}))
    shop.before = json.loads(old("predict", shop.data / "c1", "--json"))
    assert "reason" not in shop.before[0]
    return shop


def estimates(shop):
    return [row["wear_um"] for row in json.loads(shop.command("predict", shop.data / "c1", "--json").stdout)]


def test_its_champion_answers_as_it_did_and_it_keeps_its_history_and_versions_through_a_run(shop):
    with shop.home.instance() as instance:
        runs = {run.run_id for run in instance.get_runs()}
    assert estimates(shop) == pytest.approx([row["wear_um"] for row in shop.before])
    assert shop.registry.champion().version == "2"

    shop.run(promotion_margin=10)

    assert (list(shop.registry.versions()), shop.registry.champion().version) == (["1", "2", "3"], "3")
    with shop.home.instance() as instance:
        assert len(runs) > 8 and runs < {run.run_id for run in instance.get_runs()}
        assert len(instance.fetch_materializations(dg.AssetKey("champion_model"), limit=9).records) == 3
        assert instance.get_dynamic_partitions("recipe") == ["none-tracker"]
    assert 'data-cutter="c1"' in shop.home.report("fleet").read_text().partition("</main>")[0]

    (shop.data.parent / "request.json").write_text(json.dumps({"cut": 1, "signals": signals(shop.data, 1)}))
    for order in ("23", "32"):
        asked = output_of(sys.executable, "-c", ASK, shop.home.mlflow.uri, order, cwd=shop.data.parent)
        assert json.loads(asked.splitlines()[-1]) == {"2": False, "3": True}

    shop.command("rollback")
    assert estimates(shop) == pytest.approx([row["wear_um"] for row in shop.before])
    shop.command("rollback", "--to", 1)
    assert len(estimates(shop)) == 12
