"""Dagster's own scheduler and sensor loops, a pass at a time in this process, on a clock that the test sets."""

import logging
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from dagster._core.execution.api import execute_run
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import freeze_time
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import InProcessWorkspaceLoadTarget
from dagster._daemon.sensor import execute_sensor_iteration
from dagster._scheduler.scheduler import launch_scheduled_runs

from toolwear_assets import alerts
from toolwear_assets.home import HOME_VARIABLE

LOCATION = """
from toolwear_assets import build_definitions

defs = build_definitions(home={home!r})
"""


class Daemon:
    def __init__(self, shop, context):
        self.shop, self.context, self.instance = shop, context, context.instance
        self.now = datetime.now(UTC)

    def only(self, *names):
        (location,) = self.context.create_request_context().code_locations
        (repository,) = location.get_repositories().values()
        for sensor in repository.get_sensors():
            if sensor.name not in names:
                self.instance.stop_sensor(sensor.get_remote_origin_id(), sensor.selector_id, sensor)

    def sensors(self):
        """Return the runs that the next ticks launch."""
        self.now += timedelta(seconds=20)
        return self._launched(execute_sensor_iteration(self.context, logging.getLogger(), None, None))

    def schedules(self, now):
        self.now = now
        return self._launched(launch_scheduled_runs(self.context, logging.getLogger(), now, {}))

    def last_tick(self, name):
        (state,) = [each for each in self.instance.all_instigator_state() if each.instigator_name == name]
        return self.instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)[0]

    def execute(self, run):
        """As the run's own process would, once it has left the queue."""
        job = dg.build_reconstructable_job("toolwear_assets.cli.driver", "job_named", (None, run.job_name))
        self.instance.report_dagster_event(dg.DagsterEvent("PIPELINE_STARTING", run.job_name), run.run_id)
        return execute_run(job, self.instance.get_run_by_id(run.run_id), self.instance)

    def _launched(self, loop):
        before = set(self.instance.get_run_ids())
        with freeze_time(self.now):
            assert not any(list(loop))
        return [run for run in self.instance.get_runs() if run.run_id not in before]


@pytest.fixture
def daemon(new_shop, tmp_path, monkeypatch):
    shop = new_shop(tracker_alone=True, cutters=["c1", "c2"])
    monkeypatch.setenv(HOME_VARIABLE, str(shop.home.root))
    shop.home.remember(shop.data, shop.settings | {"settle_seconds": 0}, [])
    (file := tmp_path / "location.py").write_text(LOCATION.format(home=str(shop.home.root)))
    origin = InProcessCodeLocationOrigin(LoadableTargetOrigin(python_file=str(file)), location_name="toolwear")
    location = InProcessWorkspaceLoadTarget(origin)
    with shop.home.instance() as instance, WorkspaceProcessContext(instance, location) as context:
        yield Daemon(shop, context)


def test_the_nightly_ticks_prune_and_then_retrain_once_and_skip_a_night_without_news(daemon):
    midnight = (daemon.now + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)

    def at(**time):
        return daemon.schedules(midnight + timedelta(**time))

    assert at(minutes=30) == []
    assert [run.job_name for run in at(hours=1, minutes=59)] == ["prune"]
    (run,) = at(hours=2)
    assert (run.job_name, run.status) == ("retrain", dg.DagsterRunStatus.QUEUED)
    assert at(hours=2, minutes=1) == []

    assert daemon.execute(run).success
    assert daemon.shop.registry.champion().version == "1"
    assert [run.job_name for run in at(days=1, hours=2)] == ["prune"]
    assert "as they were at the last training" in daemon.last_tick("scheduled_retraining").skip_reason

    daemon.shop.edit_wear("c1", lambda wear: wear + 1)
    assert {run.job_name for run in at(days=2, hours=2)} == {"prune", "retrain"}


def test_work_is_launched_again_after_an_older_failed_run_is_deleted(daemon):
    daemon.only("new_cuts")
    failed = []
    for _ in range(2):
        failed += daemon.sensors()
        daemon.instance.report_run_failed(failed[-1])
    daemon.instance.delete_run(failed[0].run_id)

    (run,) = daemon.sensors()

    assert len(failed) == 2 and run.tags["toolwear/work"] == failed[1].tags["toolwear/work"]


def test_a_receiver_that_fails_hangs_and_recovers_gets_each_message_once_and_in_order(daemon, webhook, monkeypatch):
    monkeypatch.setenv(alerts.URL_VARIABLE, webhook.url)
    monkeypatch.setattr(alerts, "_SECONDS_TO_ANSWER", 0.5)
    daemon.only("new_cuts", "run_failed", "alerts_waiting")
    failed, launched = [], daemon.sensors()

    for webhook.status in (500, None):
        failed += launched
        daemon.instance.report_run_failed(failed[-1])
        tries, launched = webhook.tries, daemon.sensors() + daemon.sensors()
        assert webhook.tries > tries and webhook.messages == []
        assert daemon.last_tick("alerts_waiting").skip_reason.endswith(f"has not accepted: {len(failed)}.")

    monkeypatch.setattr(alerts, "_SECONDS_TO_ANSWER", 30)
    webhook.status = 204
    for _ in range(2):
        daemon.sensors()

    assert [each["run_id"] for each in webhook.messages] == [run.run_id for run in failed]
    assert len({each["id"] for each in webhook.messages}) == 2


def test_an_answer_whose_body_never_comes_is_delivery(new_shop, webhook, monkeypatch):
    monkeypatch.setenv(alerts.URL_VARIABLE, webhook.url)
    home, webhook.status, webhook.stalls = new_shop(cutters=[]).home, 200, True

    alerts.announce(home, [alerts.Alert({"event": "alarm", "text": "Once."})])

    assert (alerts.deliver(home), webhook.tries) == (0, 1)
