"""`prune`."""

import math

from toolwear_assets.automation.jobs import build_jobs
from toolwear_assets.claims import claims_on
from toolwear_assets.defs.workspace import Names
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.home import Home
from toolwear_assets.pruning.prune import Prune
from toolwear_ml.errors import InputError


def prune(home: Home, dry_run: bool, runs_older_than_days: float | None, forget: list[str]) -> None:
    if not math.isfinite(runs_older_than_days or 0):
        raise InputError(f"--runs-older-than {runs_older_than_days}: give a number of days.")
    if not (on_a_cluster() or home.dagster.exists() or claims_on(home)):
        raise InputError(f"{home} is not a home that anything has run in. Give another with --home.")
    with home.instance() as instance:
        pruning = Prune(home, instance, build_jobs(Names(None)), dry_run)
        removed = pruning.run(runs_older_than_days, forget)
    for each in removed if dry_run else ():
        print(each.place)
    print(pruning.summary(removed))
