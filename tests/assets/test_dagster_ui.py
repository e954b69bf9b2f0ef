"""What Dagster's UI shows and does, through a real daemon and its GraphQL API."""

import dagster as dg
import pytest
import requests
from dagster_graphql import DagsterGraphQLClient

from tests.assets.servers import free_ports, ui, wait_for
from toolwear_assets.automation.recovery import UNFINISHED

pytestmark = pytest.mark.system

Status = dg.DagsterRunStatus
REPOSITORY = {"repositoryLocationName": "toolwear", "repositoryName": "__repository__"}


class Site:
    def __init__(self, shop, port):
        self.shop, self.url, self.instance = shop, f"http://127.0.0.1:{port}", shop.home.instance()
        self.client = DagsterGraphQLClient("127.0.0.1", port)

    def ask(self, query, **variables):
        answer = requests.post(f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=60).json()
        assert "errors" not in answer, answer
        return answer["data"]

    def node(self, asset, fields):
        return self.ask(
            f'{{ assetNodeOrError(assetKey: {{path: ["{asset}"]}}) {{ ... on AssetNode {{ {fields} }} }} }}'
        )["assetNodeOrError"]

    def launch(self, job, **overrides):
        return self.client.submit_job_execution(
            job, run_config={"resources": {"workspace": {"config": {"overrides": overrides}}}}
        )

    def ended(self, run_id):
        return wait_for(lambda: (run := self.instance.get_run_by_id(run_id)).is_finished and run)

    def backfill(self, **parameters):
        mutation = """mutation($given: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $given) {
            ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
        launched = self.ask(mutation, given=parameters)["launchPartitionBackfill"]["backfillId"]
        wait_for(lambda: self.instance.get_backfill(launched).status.value != "REQUESTED", seconds=240)
        assert self.instance.get_backfill(launched).status.value == "COMPLETED_SUCCESS"
        runs = self.instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": launched}))
        logs = [self.instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION) for run in runs]
        made = [event.asset_materialization for events in logs for event in events]
        return {(each.asset_key.path[0], each.partition) for each in made}


@pytest.fixture(scope="module")
def site(new_shop):
    shop, ports = new_shop(), free_ports(3)
    shop.settings = shop.settings | {"recipes": "none-tracker,none-fft"}
    shop.run("--until", "champion")
    with ui(shop, ports, "", retrain_after_seconds=3600):
        yield Site(shop, ports[0])


def test_the_drawn_graph_starts_at_the_data_folder(site):
    def parents(asset):
        return {key["path"][0] for key in site.node(asset, "dependencyKeys { path }")["dependencyKeys"]}

    assert parents("cleaned_signals") == {"data_folder"}
    assert parents("wear_labels") == {"data_folder", "domain_features", "previous_champion"}
    assert not site.node("data_folder", "isMaterializable")["isMaterializable"]


def test_a_job_backfill_over_recipes_and_folds_trains_every_cell(site):
    cells = [f"{fold}|{recipe}" for fold in ("c1", "c2", "c3", "all") for recipe in ("none-tracker", "none-fft")]
    selector = {"partitionSetName": "train_classifiers_partition_set", "repositorySelector": REPOSITORY}

    made = site.backfill(selector=selector, partitionNames=cells)

    assert {key for asset, key in made if asset == "stage_classifier"} == set(cells)
    assert site.instance.get_dynamic_partitions("recipe") == ["none-tracker", "none-fft"]


def test_a_mistyped_recipe_fails_on_its_plain_reason_and_leaves_nothing(site):
    def reason(run_id):
        assert site.ended(run_id).is_failure
        (failure,) = site.instance.all_logs(run_id, dg.DagsterEventType.STEP_FAILURE)
        return failure.dagster_event.step_failure_data.error.message

    typo, too_small = site.launch("retrain", recipes=["none-ftt"]), site.launch("retrain", max_folds=1)

    assert "Failure: `none-ftt` is not a recipe" in reason(typo)
    assert "`resources.workspace.config.overrides.max_folds` is 1" in reason(too_small)
    assert "none-ftt" not in site.instance.get_dynamic_partitions("recipe")


def test_a_retraining_that_is_terminated_is_canceled(site):
    with site.shop.home.lock("promotion"):
        run_id = site.launch("retrain")
        started = dg.DagsterEventType.STEP_START
        wait_for(lambda: any(event.step_key == "champion_model" for event in site.instance.all_logs(run_id, started)))

        site.client.terminate_run(run_id)

        assert site.ended(run_id).status == Status.CANCELED


def test_the_champion_and_the_fleet_follow_a_rollback_and_a_move_of_the_alias(site):
    def shows(version):
        return all(
            site.shop.metadata(asset)["champion version"] == version for asset in ("champion_model", "fleet_status")
        )

    retrain = site.launch("retrain", replace_risk=0.2)
    wait_for(lambda: "toolwear/plan_ended" in site.instance.get_run_by_id(retrain).tags, seconds=240)
    newest = site.shop.metadata("champion_model")["candidate version"]
    assert shows(newest) and newest > 1

    site.client.submit_job_execution("roll_back", run_config={"ops": {"move_alias": {"config": {"version": 1}}}})
    wait_for(lambda: shows(1))
    wait_for(lambda: getattr(site.shop.check("champion_model", "candidate_is_champion"), "passed", None) is False)
    assert site.shop.metadata("champion_model")["champion in MLflow"].endswith("/models/toolwear/versions/1")
    assert requests.get(site.shop.metadata("champion_model")["report"], timeout=9).ok

    site.shop.registry.client.set_registered_model_alias("toolwear", "champion", str(newest))
    wait_for(lambda: shows(newest))


def test_only_a_partition_that_is_stale_is_unsynced(site):
    def status(cut):
        return site.node("domain_features", f'staleStatus(partition: "{cut}")')["staleStatus"]

    wait_for(lambda: not site.instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)))
    site.ask(
        "mutation($it: SensorSelector!) { startSensor(sensorSelector: $it) { __typename } }",
        it=REPOSITORY | {"sensorName": "new_cuts"},
    )
    (sensor,) = [each for each in site.instance.all_instigator_state() if each.instigator_name == "new_cuts"]
    site.ask(
        "mutation($id: String) { stopSensor(id: $id) { __typename } }",
        id=f"{sensor.instigator_origin_id}::{sensor.selector_id}",
    )
    assert status("c1/003") == "FRESH"

    site.shop.cut_file("c1", 3).write_bytes(site.shop.cut_file("c1", 4).read_bytes())
    site.backfill(assetSelection=[{"path": ["cleaned_signals"]}], partitionNames=["c1/003", "c1/004"])

    assert [status("c1/003"), status("c1/004")] == ["STALE", "FRESH"]


def test_every_run_under_the_daemon_went_through_its_queue(site):
    runs = [run for run in site.instance.get_runs() if not run.tags.get("toolwear/lock", "").startswith("command")]

    assert len(runs) > 8
    assert all(site.instance.all_logs(run.run_id, dg.DagsterEventType.RUN_ENQUEUED) for run in runs)
