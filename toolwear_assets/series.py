"""Runs that divide one backlog of cuts. The checks read every cut's record, so only the last to finish makes them."""

import uuid

import dagster as dg

_SERIES, _READ = "toolwear/series", "toolwear/has_read"


def series_tags(runs: int) -> dict[str, str]:
    return {_SERIES: f"{uuid.uuid4().hex[:12]}/{runs}"} if runs > 1 else {}


def is_in_a_series(run: dg.DagsterRun) -> bool:
    return _SERIES in run.tags


def finishes_its_series(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Call it once the run has read its cuts."""
    if not (series := run.tags.get(_SERIES)):
        return True
    instance.add_run_tags(run.run_id, {_READ: "true"})
    return instance.get_runs_count(dg.RunsFilter(tags={_SERIES: series, _READ: "true"})) >= int(series.split("/")[1])
