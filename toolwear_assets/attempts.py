"""How often a sensor tries the same work: soon enough to outlast an outage, seldom enough to waste little."""

import time
from itertools import takewhile

import dagster as dg

WORK_TAG = "toolwear/work"
_AT_ONCE = 3
_FIRST_REST_SECONDS, _GROWTH = 300, 4


def attempt(instance: dg.DagsterInstance, work: str, tags: dict[str, str] | None = None) -> dg.RunRequest | None:
    """One run key for each attempt at the same work; None while it rests after failures."""
    records = instance.get_run_records(dg.RunsFilter(tags={WORK_TAG: work}))
    failures = list(takewhile(lambda record: not record.dagster_run.is_success, records))
    if len(failures) >= _AT_ONCE:
        rested = time.time() - failures[0].update_timestamp.timestamp()
        if rested < _FIRST_REST_SECONDS * _GROWTH ** (len(failures) - _AT_ONCE):
            return None
    return dg.RunRequest(run_key=f"{work}-{len(records)}", tags={WORK_TAG: work, **(tags or {})})


def resting(job: str) -> dg.SkipReason:
    return dg.SkipReason(
        f"`{job}` failed {_AT_ONCE} times or more on this data, and is tried ever less often. "
        "Fix the cause and launch it, or change the data."
    )
