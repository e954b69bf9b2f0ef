"""Old runs that nothing rests on. Dagster deletes a run's events with it, so a run stays while one of them counts."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import dagster as dg

from toolwear_assets.automation.recovery import UNFINISHED
from toolwear_assets.defs.events import History
from toolwear_assets.defs.steps import ENDED_TAG, FOLLOWED, PLAN_TAG, STARTS_A_PLAN
from toolwear_assets.pruning.disk import delete, size_of
from toolwear_assets.pruning.unused import Unused
from toolwear_assets.pruning.usage import current_partitions
from toolwear_assets.versions import VERSIONS

_A_QUERY = 500
_FAILED = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_FINISHED = [dg.DagsterRunStatus.SUCCESS, *_FAILED]


def old_runs(rigs: list[History], jobs: Collection[str], before: float) -> Iterator[Unused]:
    """Yield the runs of these rigs' `jobs`, or of their assets alone, that ended `before` and are not needed."""
    instance = rigs[0].instance
    ours = {rig.names.of(job) for rig in rigs for job in jobs}
    assets = {rig.names.key(asset) for rig in rigs for asset in VERSIONS}
    backfills = {run.tags.get("dagster/backfill") for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))}
    needed = {run for rig in rigs for run in (*_holding_events(rig), *_steering(rig, jobs))}
    old = dg.RunsFilter(statuses=_FINISHED, updated_before=datetime.fromtimestamp(before, UTC))
    for run_id in reversed(instance.get_run_ids(old)):
        if run_id in needed or not (run := instance.get_run_by_id(run_id)):
            continue
        is_ours = run.job_name in ours or bool(run.asset_selection and run.asset_selection <= assets)
        if is_ours and run.tags.get("dagster/backfill", "") not in backfills:
            size = sum(map(size_of, _files(instance, run_id)))
            yield Unused("runs", f"run {run_id} of {run.job_name}", size, partial(_delete, instance, run_id))


def _holding_events(rig: History) -> Iterator[str]:
    """Yield the runs with the latest event of an asset or a partition, or with an asset's last change."""
    instance = rig.instance
    for key in (key for key in instance.get_asset_keys() if key == rig.names.key(key.path[-1])):
        asset = key.path[-1]
        latest = instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION)
        deleted = rig.versions(asset).keys() - current_partitions(rig, asset).keys()
        events = [rig.changed_at(asset), *(event for partition, event in latest.items() if partition not in deleted)]
        for first in range(0, len(events), _A_QUERY):
            wanted = dg.AssetRecordsFilter(key, storage_ids=events[first : first + _A_QUERY])
            yield from (record.run_id for record in instance.fetch_materializations(wanted, _A_QUERY).records)
        yield from (record.run_id for record in instance.fetch_materializations(key, 1).records)


def _steering(rig: History, jobs: Collection[str]) -> Iterator[str]:
    """Yield the runs that the sensors decide by: each job's last success and failure, and those of an open plan."""
    instance = rig.instance
    for job in map(rig.names.of, jobs):
        for statuses in ([dg.DagsterRunStatus.SUCCESS], _FAILED):
            yield from instance.get_run_ids(dg.RunsFilter(job_name=job, statuses=statuses), limit=1)
    for job, count in (("retrain", 1), ("experiment", None)):
        wanted = dg.RunsFilter(job_name=rig.names.of(job), statuses=FOLLOWED, tags=STARTS_A_PLAN)
        for first in instance.get_runs(wanted, limit=count):
            if not first.tags.get(ENDED_TAG, "").startswith(first.run_id):
                yield from (first.run_id, *instance.get_run_ids(dg.RunsFilter(tags={PLAN_TAG: first.run_id})))


def _files(instance: dg.DagsterInstance, run_id: str) -> list[Path]:
    """Return what Dagster leaves of a deleted run: its captured output and, on SQLite, its emptied database."""
    shard = getattr(instance.event_log_storage, "path_for_shard", None)
    databases = [Path(shard(run_id) + suffix) for suffix in ("-wal", "-shm", "")] if shard else []
    return [*databases, Path(instance.storage_directory(), run_id)]


def _delete(instance: dg.DagsterInstance, run_id: str) -> bool:
    """The run itself goes last, so that the next prune finishes one that was killed."""
    instance.event_log_storage.delete_events(run_id)
    for path in _files(instance, run_id):
        delete(path)
    instance.run_storage.delete_run(run_id)
    return True
