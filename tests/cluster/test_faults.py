"""Services going down for real. Each test leaves the cluster working."""

import re
import shutil

import dagster as dg
import psutil
import pytest
from dagster_graphql import DagsterGraphQLClient

from tests.assets.conftest import timeless
from tests.assets.servers import wait_for
from tests.cluster.conftest import ENDED
from tests.cluster.stack import page_of
from toolwear_assets.defs.steps import LOCK_TAG
from toolwear_assets.registry import Registry

Status = dg.DagsterRunStatus


def arrive(cluster, cut, nodes=None):
    """A cut of the cutter `new`."""
    for node in nodes or cluster.stack.nodes:
        (node.data / "new").mkdir(exist_ok=True)
        conditions = (node.data / "conditions.csv").read_text()
        (row,) = [line for line in conditions.splitlines() if line.startswith(f"case11,{cut},")]
        (node.data / "conditions.csv").write_text(f"{conditions}{row.replace('case11', 'new')}\n")
        shutil.copyfile(node.data / "case11" / f"run_{cut}.csv", node.data / "new" / f"run_{cut}.csv")


def wait_until_scored(cluster, cut):
    scored = re.compile(rf'data-cutter="new"[^>]*data-cut="{cut}"')
    wait_for(lambda: scored.search(page_of(cluster.home, "fleet")), seconds=240)
    cluster.wait_until_idle()


def restart(container):
    container.kill()
    container.start()
    container.wait_until_healthy()


class EndlessTraining:
    """Launched as from the UI."""

    def __init__(self, cluster):
        self.ui = DagsterGraphQLClient(cluster.stack["webserver"].address, 3000)
        self.trainer = cluster.stack["cpu-trainer"]
        self.lines = self._progress_lines()
        endless = {"recipes": ["none-time:view_steps=0:view_epochs=100000"], "seeds": 1}
        first = self.ui.submit_job_execution(
            "experiment", None, None, {"ops": {"backfill_recipes": {"config": endless}}}
        )
        following = dg.RunsFilter(job_name="train_classifiers", tags={"toolwear/plan": first})
        self.run = wait_for(lambda: cluster.instance.get_runs(following))[0].run_id

    def process(self):
        """The one that trains, once it does."""
        wait_for(lambda: self._progress_lines() > self.lines)
        self.lines = self._progress_lines() + 1
        processes = psutil.Process(self.trainer.process.pid).children(recursive=True)
        return max(processes, key=lambda process: process.memory_info().rss)

    def _progress_lines(self):
        return len(re.findall(r"step [\d,]+ of [\d,]{7}", self.trainer.log))


def test_verdicts_go_on_without_mlflow_and_training_does_not(cluster, embedded):
    scorings = len(cluster.runs("score_fleet"))
    cluster.stack["mlflow"].kill()
    restart(cluster.stack["code"])

    arrive(cluster, 1)

    wait_until_scored(cluster, 1)
    assert "new at cut 1" in cluster.command("predict", "/data/new").stdout
    refused = cluster.command("run", "/data", *embedded.options())
    assert (refused.returncode, "MLflow server did not answer" in refused.stderr) == (2, True)
    restart(cluster.stack["mlflow"])
    assert len(cluster.runs("score_fleet")) - scorings in (1, 2)


def test_a_cut_that_reaches_the_workers_late_is_still_scored(cluster):
    *workers, code = cluster.stack.nodes
    scorings = len(cluster.runs("score_fleet", Status.SUCCESS))
    arrive(cluster, 2, [code])
    wait_for(lambda: len(cluster.runs("score_fleet", Status.SUCCESS)) > scorings + 1)

    arrive(cluster, 2, workers)

    wait_until_scored(cluster, 2)


@pytest.mark.parametrize(("service", "cut"), [("redis", 3), ("s3", 4), ("daemon", 5)])
def test_a_service_restarts_alone(cluster, service, cut):
    restart(cluster.stack[service])

    arrive(cluster, cut)

    wait_until_scored(cluster, cut)


def test_terminating_a_job_in_the_ui_stops_the_training_on_its_worker(cluster):
    training = EndlessTraining(cluster)
    process = training.process()

    training.ui.terminate_run(training.run)

    cluster.wait_until_idle()
    wait_for(lambda: not process.is_running())
    assert cluster.runs("train_classifiers")[0].status == Status.CANCELED
    assert wait_for(lambda: cluster.runs("experiment")[0].tags.get(ENDED)).endswith("canceled")


def test_a_step_that_kills_three_workers_fails(cluster):
    training = EndlessTraining(cluster)

    for _ in range(3):
        training.process().kill()

    cluster.wait_until_idle()
    (failure,) = cluster.instance.all_logs(training.run, dg.DagsterEventType.RUN_FAILURE)
    assert "3 workers were lost in this step" in str(failure.dagster_event.job_failure_data.error)


def test_when_postgres_restarts_in_a_run_the_run_fails_and_nothing_stays_stuck(cluster):
    process, code = EndlessTraining(cluster).process(), cluster.stack["code"]

    restart(cluster.stack["postgres"])

    assert code.process.wait(60) == 2
    restart(code)
    cluster.wait_until_idle()
    assert cluster.runs("train_classifiers")[0].status == Status.FAILURE
    wait_for(lambda: not process.is_running())
    arrive(cluster, 6)
    wait_until_scored(cluster, 6)


def test_it_comes_back_whole_after_a_power_cut(cluster, embedded):
    verdicts = timeless(cluster.command("predict", "/data/case11", "--json").stdout)
    trained = {job: len(cluster.runs(job)) for job in ("synthesise", "train_classifiers", "publish")}
    for each in cluster.stack:
        each.kill()

    cluster.stack.up()

    assert "@champion, version 1" in cluster.command("run", "/data", *embedded.options()).stdout
    assert {job: len(cluster.runs(job)) for job in trained} == trained
    assert timeless(cluster.command("predict", "/data/case11", "--json").stdout) == verdicts
    assert cluster.home.mlflow.open_runs() == {}


def test_a_new_version_is_promoted_and_rolled_back(cluster, embedded):
    ran = cluster.command("run", "/data", *embedded.options(replace_risk=0.2))
    assert "version 2" in ran.stdout, ran.stderr

    assert "Version 1 is champion" in cluster.command("rollback").stdout

    wait_for(lambda: cluster.metadata("fleet_status")["champion version"] == 1)
    cluster.wait_until_idle()


def test_a_command_spreads_its_cuts_and_a_workers_error_fails_only_its_cells(cluster, embedded):
    networks = cluster.stack["cpu-trainer"].folder / "state" / "cluster" / "copies" / "networks"
    shutil.rmtree(networks)
    networks.touch()
    recipes = ["--recipe", "none-fft", "--recipe", "none-tracker", "--seeds", "1"]

    ran = cluster.command("experiment", "/data", *recipes, *embedded.options(windows_per_cut=2))

    assert "Failed cells: 4" in ran.stderr
    assert "Traceback" not in ran.stderr
    assert "File exists" in page_of(cluster.home, "comparison")
    ingests = [run for run in cluster.runs("ingest") if LOCK_TAG in run.tags]
    assert {worker for run in ingests for worker in cluster.workers_of(run.run_id)} == {"worker-1", "worker-2"}


def test_a_plant_folder_is_served_rig_by_rig(cluster, embedded):
    """It comes last, since it turns the data folder into a plant."""
    for node in cluster.stack.nodes:
        for rig, cases in {"iron": ["case04", "case10"], "steel": ["case05", "case08"]}.items():
            (node.data / "plant" / rig).mkdir(parents=True)
            for name in ("toolwear.toml", "conditions.csv"):
                shutil.copy(node.data / name, node.data / "plant" / rig)
            for name in cases:
                shutil.copytree(node.data / name, node.data / "plant" / rig / name)
    code = cluster.stack["code"]
    cluster.stack["daemon"].kill()
    code.service["command"] = [part.replace("/data", "/data/plant") for part in code.service["command"]]
    cluster.home.remember("/data/plant", embedded.settings | {"recipes": "none-tracker"}, ["iron", "steel"])
    for each in cluster.stack.nodes:
        restart(each)

    wait_for(
        lambda: all(f'data-rig="{rig}"' in page_of(cluster.home, "fleet") for rig in ("iron", "steel")), seconds=400
    )

    assert [Registry(cluster.home.of_rig(rig)).champion().version for rig in ("iron", "steel")] == ["1", "1"]
    assert "case05 at cut 6" in cluster.command("predict", "/data/plant/steel/case05").stdout
