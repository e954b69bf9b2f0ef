"""What runs by itself. Each decides from what Dagster has recorded, so a restart loses and repeats nothing."""

import json
import os
import random
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

import dagster as dg

from toolwear_assets import alerts, jobs, partitions
from toolwear_assets.arrivals import stale_cuts
from toolwear_assets.attempts import WORK_TAG, attempt, resting
from toolwear_assets.changes import (
    fleet_is_current,
    fleet_tags,
    fleet_version,
    folder_state,
    settings_state,
    training_signature,
)
from toolwear_assets.events import partition_versions
from toolwear_assets.keys import cut_of
from toolwear_assets.pipeline.cuts import FEATURES
from toolwear_assets.pipeline.sources import cut_keys, cuts_state, file_age, file_state, tables_of
from toolwear_assets.pipeline.versions import fingerprint
from toolwear_assets.recovery import REFRESH_TAG, UNFINISHED, close_refreshes_if_abandoned
from toolwear_assets.registry import Registry
from toolwear_assets.resources import Workspace
from toolwear_assets.series import is_in_a_series, series_tags
from toolwear_assets.state import LATEST_TRAINING, Notebook
from toolwear_ml.errors import InputError

CRON_VARIABLE = "TOOLWEAR_RETRAIN_CRON"
_CUTTERS_A_TICK = 10
_CUTS_THE_FLEET_READS_ITSELF = 50
_ON = dg.DefaultSensorStatus.RUNNING

Decision = dg.RunRequest | list[dg.RunRequest] | dg.SkipReason


def _explained(decide: Callable[..., Decision]) -> Callable[..., Decision]:
    """A fault in the data folder is a reason to wait, which the UI shows, and not a crash."""

    @wraps(decide)
    def explained(*arguments: Any, **named: Any) -> Decision:
        try:
            return decide(*arguments, **named)
        except InputError as error:
            return dg.SkipReason(str(error))

    return explained


def _is_running(instance: dg.DagsterInstance, workspace: Workspace, job: str) -> bool:
    runs = instance.get_runs(dg.RunsFilter(job_name=job, statuses=UNFINISHED))
    if any(REFRESH_TAG in run.tags for run in runs):
        close_refreshes_if_abandoned(instance, workspace.home)
    return bool(runs)


@dg.sensor(
    job_name="ingest",
    minimum_interval_seconds=5,
    default_status=_ON,
    description="Registers new, changed and removed cuts, and materialises just those.",
)
@_explained
def new_cuts(context: dg.SensorEvaluationContext, workspace: Workspace) -> Decision:
    if _is_running(context.instance, workspace, "ingest"):
        return dg.SkipReason("Waiting for the cuts that are being read.")
    folder, settled = workspace.folder(), json.loads(context.cursor or "{}")
    conditions = folder.conditions_file and file_state(folder.conditions_file)
    shared = fingerprint(folder.rig, conditions, settings_state(workspace))
    states = {name: fingerprint(shared, cuts_state(cutter)) for name, cutter in folder.cutters.items()}
    if states == settled:
        waiting = f" {len(folder.arriving)} still being written." if folder.arriving else ""
        return dg.SkipReason(f"No new or changed cut.{waiting}")
    changed = [name for name in states if states[name] != settled.get(name)]
    # Drawn by chance, so that cutters that change all the time cannot keep the others waiting.
    looked_at = random.sample(changed, min(len(changed), _CUTTERS_A_TICK))
    requests, unfinished = [], set(changed) - set(looked_at)
    idle = dg.SkipReason(f"Nothing to read for {', '.join(sorted(looked_at)) or 'a removed cutter'}.")
    for keys, _ in stale_cuts(workspace, context.instance, folder, looked_at):
        cutters = sorted({cut_of(key)[0] for key in keys})
        work = fingerprint(keys, [states[name] for name in cutters])
        unfinished.update(cutters)
        if request := attempt(context.instance, work, partitions.range_tags(keys[0], keys[-1])):
            requests.append(request)
        else:
            idle = resting("ingest")
    # A cutter counts as settled only once a tick has found all its cuts materialised.
    context.update_cursor(json.dumps({name: state for name, state in states.items() if name not in unfinished}))
    series = series_tags(len(requests))
    requests = [request.with_replaced_attrs(tags={**request.tags, **series}) for request in requests]
    return requests or idle


@dg.sensor(
    job_name="score_fleet",
    minimum_interval_seconds=3,
    default_status=_ON,
    description="Scores the fleet when a cut, an inspection or a new champion arrives.",
)
@_explained
def fleet_changed(context: dg.SensorEvaluationContext, workspace: Workspace) -> Decision:
    instance = context.instance
    if not Registry(workspace.home).last_known_champion() and not workspace.home.report("fleet").exists():
        return dg.SkipReason("There is no champion yet.")
    if _is_running(instance, workspace, "score_fleet"):
        return dg.SkipReason("The fleet is being scored.")
    folder = workspace.folder_or_cause()
    version = fleet_version(workspace, folder)
    if fleet_is_current(instance, workspace.home, version):
        return dg.SkipReason("The fleet page is up to date.")
    if isinstance(folder, str):
        return attempt(instance, version, fleet_tags(version, folder)) or resting("score_fleet")
    # Only once in a row, so that a table that is rewritten without pause cannot hold up the verdicts.
    settling = not all(file_age(path) >= workspace.settings.settle_seconds for path in tables_of(folder))
    context.update_cursor("waited" if settling and context.cursor != "waited" else "")
    if context.cursor:
        return dg.SkipReason("A table is still being written.")
    # A few new cuts are scored at once, without waiting for `ingest`; a backlog is left to it.
    read = set(map(cut_of, partition_versions(instance, FEATURES)))
    if (backlog := len(set(cut_keys(folder)) - read)) > _CUTS_THE_FLEET_READS_ITSELF:
        return dg.SkipReason(f"Waiting for {backlog:,} new cuts to be read.")
    return attempt(instance, version, fleet_tags(version, folder)) or resting("score_fleet")


def _reason_not_to_retrain(instance: dg.DagsterInstance, workspace: Workspace, signature: str) -> dg.SkipReason | None:
    if _is_running(instance, workspace, jobs.retrain.name):
        return dg.SkipReason("A retraining is under way.")
    if signature == Notebook(instance, "latest")[LATEST_TRAINING]:
        return dg.SkipReason("The labelled data and the settings are as they were at the last training.")
    return None


@dg.sensor(
    job=jobs.retrain,
    minimum_interval_seconds=10,
    default_status=_ON,
    description="Retrains once the labelled data has changed and then lain still.",
)
@_explained
def labels_changed(context: dg.SensorEvaluationContext, workspace: Workspace) -> Decision:
    instance, folder = context.instance, workspace.folder()
    last_state, signature, since = json.loads(context.cursor or '["", "", 0]')
    state = folder_state(workspace, folder) + settings_state(workspace)
    if state != last_state:
        screened = workspace.screened(folder, ask_champion=False)
        last_signature, signature = signature, training_signature(workspace, screened)
        since = since if signature == last_signature else time.time()
        context.update_cursor(json.dumps([state, signature, since]))
    if reason := _reason_not_to_retrain(instance, workspace, signature):
        return reason
    if (wait := since + workspace.settings.retrain_after_seconds - time.time()) > 0:
        return dg.SkipReason(f"The labelled data has changed. Retraining in {wait:.0f} s if it changes no more.")
    if any(map(is_in_a_series, instance.get_runs(dg.RunsFilter(job_name="ingest", statuses=UNFINISHED)))):
        return dg.SkipReason("Waiting for a backlog of cuts to be read.")
    workspace.require_trainable()
    return attempt(instance, signature) or resting("retrain")


@dg.schedule(
    job=jobs.retrain,
    cron_schedule=os.environ.get(CRON_VARIABLE, "0 2 * * *"),
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Retrains if anything has changed, even where the data never lies still or the sensor is resting.",
)
@_explained
def scheduled_retraining(context: dg.ScheduleEvaluationContext, workspace: Workspace) -> Decision:
    screened = workspace.screened(ask_champion=False)
    signature = training_signature(workspace, screened)
    if reason := _reason_not_to_retrain(context.instance, workspace, signature):
        return reason
    screened.trainable_cutters()
    return dg.RunRequest(tags={WORK_TAG: signature})


@dg.run_failure_sensor(minimum_interval_seconds=10, default_status=_ON, description="Tells the webhook, if one is set.")
def run_failed(context: dg.RunFailureSensorContext, workspace: Workspace) -> None:
    run = context.dagster_run
    text = f"The `{run.job_name}` run {run.run_id} failed."
    message = {"event": "run_failed", "text": text, "job": run.job_name, "run_id": run.run_id}
    alerts.announce(workspace.home, [alerts.Alert(message)])


@dg.sensor(
    minimum_interval_seconds=15,
    default_status=_ON,
    description="Sends again each message that the webhook has not accepted.",
)
def alerts_waiting(workspace: Workspace) -> dg.SkipReason:
    if not alerts.has_webhook():
        return dg.SkipReason(f"{alerts.URL_VARIABLE} is not set.")
    return dg.SkipReason(f"Messages that the webhook has not accepted: {alerts.deliver(workspace.home)}.")
