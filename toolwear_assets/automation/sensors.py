"""What runs by itself. Each decides from what Dagster has recorded, so a restart loses and repeats nothing."""

import json
import os
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import dagster as dg

from toolwear_assets import alerts
from toolwear_assets.automation.jobs import ExperimentConfig
from toolwear_assets.automation.plan import Plan, Run, Work, scoring_run
from toolwear_assets.automation.recovery import UNFINISHED, close_killed_runs, close_leftovers
from toolwear_assets.automation.scoring import score_in_place
from toolwear_assets.defs import changes
from toolwear_assets.defs.cuts import SERIES_TAG
from toolwear_assets.defs.events import History
from toolwear_assets.defs.model import FOLLOWS_ALIAS_TAG
from toolwear_assets.defs.partitions import partitioned_cuts
from toolwear_assets.defs.steps import ENDED_TAG, FOLLOWED, PLAN_TAG, STARTS_A_PLAN
from toolwear_assets.defs.workspace import Workspace, config_of
from toolwear_assets.home import BusyError
from toolwear_assets.registry import Registry
from toolwear_assets.results.cuts import FEATURES
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.folds import cut_of
from toolwear_assets.results.sources import Settling, cuts_state, file_age, file_state, tables_of
from toolwear_assets.versions import VERSIONS, fingerprint
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.errors import InputError

CRON_VARIABLE = "TOOLWEAR_RETRAIN_CRON"
_STAGE_TAG = "toolwear/stage"
_WORK_TAG, _OPTIONAL_TAG = "toolwear/work", "toolwear/optional"
_CUTTERS_A_TICK, _CUTS_THE_FLEET_READS_ITSELF, _OPEN_EXPERIMENTS = 10, 50, 5
# The daemon ticks no oftener than this, whatever a sensor asks for.
_SECONDS_A_TICK = 5
_TRIES_AT_ONCE, _FIRST_REST_SECONDS, _REST_GROWTH = 3, 300, 4
_RESTING = (
    f"This work failed {_TRIES_AT_ONCE} times or more on this data, and is tried ever less often. "
    "Fix the cause and launch it, or change the data."
)

Decision = dg.SensorResult | dg.RunRequest | str


@dataclass(frozen=True)
class Automation:
    """A rig's sensors and schedule. Each is the method of its name, which returns a text to skip its tick."""

    workspace: Workspace
    jobs: Mapping[str, Any]

    def sensors(self) -> list[dg.SensorDefinition]:
        planned = [name for name in self.jobs if not isinstance(self.jobs[name], dg.JobDefinition)]
        timed: list[tuple[Callable[[Any], Decision], int, list[str]]] = [
            (self.new_cuts, 5, ["ingest"]),
            (self.fleet_changed, 3, ["score_fleet"]),
            (self.champion_moved, 10, ["publish"]),
            (self.labels_changed, 10, ["retrain"]),
            (self.plan_continues, 3, planned),
            (self.alerts_waiting, 15, []),
        ]
        on = dg.DefaultSensorStatus.RUNNING
        found = [
            dg.sensor(
                jobs=[self.jobs[job] for job in jobs] or None,
                minimum_interval_seconds=seconds,
                default_status=on,
                **self._named(decide),
            )(_skipping(decide))
            for decide, seconds, jobs in timed
        ]
        failed = dg.run_failure_sensor(minimum_interval_seconds=10, default_status=on, **self._named(self.run_failed))
        return [*found, failed(lambda context: self.run_failed(context))]

    def schedule(self) -> dg.ScheduleDefinition:
        return dg.schedule(
            job=self.jobs["retrain"],
            cron_schedule=os.environ.get(CRON_VARIABLE, "0 2 * * *"),
            default_status=dg.DefaultScheduleStatus.RUNNING,
            **self._named(self.scheduled_retraining),
        )(_skipping(self.scheduled_retraining))

    def new_cuts(self, context: dg.SensorEvaluationContext) -> Decision:
        """Registers new, changed and removed cuts, and materialises just those."""
        instance, workspace = context.instance, self.workspace
        if self._running(instance, "ingest"):
            return "Waiting for the cuts that are being read."
        folder, settled = workspace.folder(), json.loads(context.cursor or "{}")
        conditions = folder.conditions_file and file_state(folder.conditions_file)
        settings = workspace.settings
        shared = fingerprint(folder.rig, conditions, changes.settings_state(settings), settings.max_cut_partitions)
        states = {name: fingerprint(shared, cuts_state(cutter)) for name, cutter in folder.cutters.items()}
        if states == settled:
            return "No new or changed cut." + (
                f" {len(folder.arriving)} still being written." if folder.arriving else ""
            )
        changed = [name for name in states if states[name] != settled.get(name)]
        # Drawn by chance, so that cutters that change all the time cannot keep the others waiting.
        looked_at = random.sample(changed, min(len(changed), _CUTTERS_A_TICK))
        work, requests = Plan(workspace, instance).ingest(folder, looked_at), []
        # A cutter counts as settled only once a tick has found all its cuts materialised.
        unfinished = set(changed) - set(looked_at)
        for run in work.runs:
            unfinished |= (cutters := {cut_of(key)[0] for key in run.keys})
            requests.append(
                self._attempt(instance, run, fingerprint(run.keys, sorted(states[name] for name in cutters)))
            )
        context.update_cursor(json.dumps({name: state for name, state in states.items() if name not in unfinished}))
        idle = _RESTING if requests else f"Nothing to read for {', '.join(sorted(looked_at)) or 'a removed cutter'}."
        return _result(work, [request for request in requests if request], idle)

    def fleet_changed(self, context: dg.SensorEvaluationContext) -> Decision:
        """Scores the fleet when a cut, an inspection, a tool change or a new champion arrives, or a feed stops."""
        instance, workspace = context.instance, self.workspace
        history = History(instance, workspace.names)
        if not history.version("fleet_status") and self._first_model_is_due(instance):
            return "Waiting for the first model."
        if self._running(instance, "score_fleet"):
            return "The fleet is being scored."
        with suppress(BusyError), workspace.home.lock("fleet", wait=False):
            return self._scoring(context, history)
        return "The fleet is being scored."

    def champion_moved(self, context: dg.SensorEvaluationContext) -> Decision:
        """Shows the champion that a rollback, a promotion by hand or a move of the alias in MLflow has made."""
        shown = History(context.instance, self.workspace.names).metadata("champion_model").get("champion version")
        if not shown:
            return "There is no champion yet."
        if self._running(context.instance, "publish") or self._running(context.instance, "retrain"):
            return "A model is being published."
        champion = Registry(self.workspace.home).champion_or_cached()
        if not champion or champion.version == str(shown):
            return f"The alias has not moved from version {shown}."
        run = Run("publish", "", assets=["champion_model"], tags={FOLLOWS_ALIAS_TAG: champion.version})
        return self._attempt(context.instance, run, champion.run) or _RESTING

    def labels_changed(self, context: dg.SensorEvaluationContext) -> Decision:
        """Retrains once the labelled data has changed and then lain still."""
        instance, workspace, folder = context.instance, self.workspace, self.workspace.folder()
        last_state, signature, since = json.loads(context.cursor or '["", "", 0]')
        state = changes.folder_state(workspace, folder) + changes.settings_state(workspace.settings)
        if state != last_state:
            now = changes.training_signature(workspace, workspace.screened(folder, ask_champion=False))
            signature, since = now, since if now == signature else time.time()
            context.update_cursor(json.dumps([state, signature, since]))
        if reason := self._reason_not_to_retrain(instance, signature):
            return reason
        if (wait := since + workspace.settings.retrain_after_seconds - time.time()) > 0:
            return f"The labelled data has changed. Retraining in {wait:.0f} s if it changes no more."
        if any(SERIES_TAG in run.tags for run in self._running(instance, "ingest")):
            return "Waiting for a backlog of cuts to be read."
        return self._attempt(instance, self._retraining(folder, signature), signature) or _RESTING

    def scheduled_retraining(self, context: dg.ScheduleEvaluationContext) -> Decision:
        """Retrains if anything has changed, even where the data never lies still or the sensor is resting."""
        screened = self.workspace.screened(ask_champion=False)
        signature = changes.training_signature(self.workspace, screened)
        if reason := self._reason_not_to_retrain(context.instance, signature):
            return reason
        return dg.RunRequest(tags={_WORK_TAG: signature, **self._retraining(screened.folder, signature).tags})

    def plan_continues(self, context: dg.SensorEvaluationContext) -> Decision:
        """Launches, stage by stage, what follows a retraining or an experiment: the networks, then the reports."""
        instance, said = context.instance, "No retraining or experiment has anything left to launch."
        # A newer retraining takes over from the one before.
        for job, count in (("retrain", 1), ("experiment", _OPEN_EXPERIMENTS)):
            wanted = dg.RunsFilter(job_name=self.jobs[job].name, statuses=FOLLOWED, tags=STARTS_A_PLAN)
            for first in instance.get_runs(wanted, limit=count):
                if first.tags.get(ENDED_TAG, "").startswith(first.run_id):
                    continue
                try:
                    outcome = self._next_stage(instance, first, is_experiment=job == "experiment")
                except InputError as error:
                    outcome, said = None, str(error)
                if isinstance(outcome, dg.SensorResult):
                    return outcome
                if outcome:
                    instance.add_run_tags(first.run_id, {ENDED_TAG: f"{first.run_id} {outcome}"})
                    with suppress(InputError):
                        close_leftovers(instance, self.workspace.home)
                elif said.startswith("No retraining"):
                    said = f"Waiting for the runs that follow run {first.run_id}."
        return said

    def alerts_waiting(self, _: dg.SensorEvaluationContext) -> Decision:
        """Sends again each message that the webhook has not accepted."""
        if not alerts.has_webhook():
            return f"{alerts.URL_VARIABLE} is not set."
        return f"Messages that the webhook has not accepted: {alerts.deliver(self.workspace.home)}."

    def run_failed(self, context: dg.RunFailureSensorContext) -> None:
        """Tells the webhook, if one is set, of a failed run of this rig's jobs or assets."""
        run, names = context.dagster_run, self.workspace.names
        has_our_asset = any(
            key == names.key(key.path[-1]) and key.path[-1] in VERSIONS for key in run.asset_selection or ()
        )
        if has_our_asset or run.job_name in map(names.of, self.jobs):
            text = f"The `{run.job_name}` run {run.run_id} failed."
            message = {"event": "run_failed", "text": text, "job": run.job_name, "run_id": run.run_id}
            home = self.workspace.home
            alerts.announce(home, [alerts.Alert(message | {"rig": Fleet.load(home).rig_name(home)})])

    def _scoring(self, context: dg.SensorEvaluationContext, history: History) -> Decision:
        instance, workspace = context.instance, self.workspace
        plan, settling = Plan(workspace, instance), Settling(workspace.settings.settle_seconds)
        version = plan.unscored_version(folder := workspace.folder_or_cause(settling))
        if not version and settling.wait(_SECONDS_A_TICK):
            version = plan.unscored_version(folder := workspace.folder_or_cause())
        if not version:
            return "The fleet page is up to date."
        if not isinstance(folder, str):
            # Only once in a row, so that a table that is rewritten without pause cannot hold up the verdicts.
            is_written = any(file_age(path) < settling.seconds for path in tables_of(folder))
            context.update_cursor("waited" if is_written and context.cursor != "waited" else "")
            if context.cursor:
                return "A table is still being written."
            # A few new cuts are scored at once, without waiting for `ingest`; a backlog is left to it while it works.
            unread = partitioned_cuts(folder, workspace.settings.max_cut_partitions).keys() - history.versions(FEATURES)
            if len(unread) <= _CUTS_THE_FLEET_READS_ITSELF:
                if result := score_in_place(workspace, history, folder, version):
                    return result
            elif not self._last_failed(instance, "ingest"):
                return f"Waiting for {len(unread):,} new cuts to be read."
        run = scoring_run(version, folder)
        return self._attempt(instance, run, fingerprint(run.tags)) or _RESTING

    def _next_stage(
        self, instance: dg.DagsterInstance, first: dg.DagsterRun, is_experiment: bool
    ) -> dg.SensorResult | str | None:
        """Return the next stage's runs, or how the plan ended, or None while a stage is under way."""
        runs = instance.get_runs(dg.RunsFilter(tags={PLAN_TAG: first.run_id}))
        if any(run.status == dg.DagsterRunStatus.CANCELED for run in runs):
            for run in (run for run in runs if run.status == dg.DagsterRunStatus.QUEUED):
                instance.run_coordinator.cancel_run(run.run_id)
            return "canceled"
        close_killed_runs(instance, self.workspace.home)
        if not all(run.is_finished for run in runs):
            return None
        if any(run.is_failure and _OPTIONAL_TAG not in run.tags for run in runs):
            return "failed"
        config = ExperimentConfig(**config_of(first, "ops", self.workspace.names.of("backfill_recipes")))
        plan = Plan(self.workspace.of_run(first), instance, (config.recipes, config.seeds) if is_experiment else None)
        done = max((int(run.tags[_STAGE_TAG]) for run in runs), default=-1)
        for number, stage in list(enumerate(plan.stages()))[done + 1 :]:
            # Labels that have changed since the retraining are for the next one.
            work = Work() if stage == plan.labels and not is_experiment else stage()
            if any(self._running(instance, job) for job in {run.job for run in work.runs} & {"ingest", "score_fleet"}):
                return None
            if work.runs:
                tags, resources = (
                    {PLAN_TAG: first.run_id, _STAGE_TAG: str(number)},
                    first.run_config.get("resources", {}),
                )
                return _result(work, [self._request(run, tags, {"resources": resources}) for run in work.runs])
        return "finished"

    def _first_model_is_due(self, instance: dg.DagsterInstance) -> bool:
        """Return whether a first model can be trained, and no retraining has tried yet."""
        tried = dg.RunsFilter(job_name=self.jobs["retrain"].name, statuses=[*FOLLOWED, dg.DagsterRunStatus.CANCELED])
        if Registry(self.workspace.home).last_known_champion() or instance.get_runs_count(tried):
            return False
        return not self.workspace.too_little_to_learn()

    def _retraining(self, folder: DataFolder, signature: str) -> Run:
        self.workspace.screened(folder, ask_champion=False).trainable_cutters()
        return Run("retrain", "", tags=changes.seen_tags(changes.RECORDED, signature, folder))

    def _reason_not_to_retrain(self, instance: dg.DagsterInstance, signature: str) -> str | None:
        if signature == self.workspace.home.notes.read(changes.TRAINED):
            return "The labelled data and the settings are as they were at the last training."
        with suppress(BusyError), self.workspace.home.lock("refresh", wait=False):
            if not self._running(instance, "retrain"):
                return None
        return "A retraining is under way."

    def _running(self, instance: dg.DagsterInstance, job: str) -> list[dg.DagsterRun]:
        if runs := list(instance.get_runs(dg.RunsFilter(job_name=self.jobs[job].name, statuses=UNFINISHED))):
            close_killed_runs(instance, self.workspace.home)
        return runs

    def _last_failed(self, instance: dg.DagsterInstance, job: str) -> bool:
        return any(run.is_failure for run in instance.get_runs(dg.RunsFilter(job_name=self.jobs[job].name), limit=1))

    def _attempt(self, instance: dg.DagsterInstance, run: Run, work: str) -> dg.RunRequest | None:
        """Return None while the same work rests after failures: briefly at first, so as to outlast an outage."""
        records = instance.get_run_records(dg.RunsFilter(job_name=self.jobs[run.job].name, tags={_WORK_TAG: work}))
        failures = list(takewhile(lambda record: not record.dagster_run.is_success, records))
        if len(failures) >= _TRIES_AT_ONCE:
            rested = time.time() - failures[0].update_timestamp.timestamp()
            if rested < _FIRST_REST_SECONDS * _REST_GROWTH ** (len(failures) - _TRIES_AT_ONCE):
                return None
        return self._request(run, {_WORK_TAG: work})

    def _request(self, run: Run, tags: dict[str, str], config: dict[str, Any] | None = None) -> dg.RunRequest:
        return dg.RunRequest(
            job_name=self.jobs[run.job].name,
            run_config=config,
            asset_selection=[self.workspace.names.key(asset) for asset in run.assets] or None,
            tags=run.all_tags | tags | ({_OPTIONAL_TAG: "true"} if run.optional else {}),
        )

    def _named(self, method: Callable[..., Any]) -> dict[str, Any]:
        return {"name": self.workspace.names.of(method.__name__), "description": method.__doc__}


def _result(work: Work, requests: list[dg.RunRequest], idle: str = "") -> dg.SensorResult:
    keys = [request for change in work.keys for request in change.requests()]
    return dg.SensorResult(requests, None if requests else idle, dynamic_partitions_requests=keys)


def _skipping(decide: Callable[[Any], Decision]) -> Callable[[Any], Any]:
    """A fault in the data folder is a reason to wait, which the UI shows, and not a crash."""

    def tick(context: Any) -> Any:
        try:
            decision = decide(context)
        except InputError as error:
            decision = str(error)
        return dg.SkipReason(decision) if isinstance(decision, str) else decision

    return tick
