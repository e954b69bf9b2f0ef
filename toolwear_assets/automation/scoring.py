"""Scores a few changes in the code server, which has imported everything, where a run would take seconds to start."""

import logging
import time

import dagster as dg

from toolwear_assets import claims
from toolwear_assets.defs.accuracy import ACCURACY_INPUTS, accuracy_on_record
from toolwear_assets.defs.events import History, without_a_run
from toolwear_assets.defs.fleet import FLEET_INPUTS, published, scored
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.registry import Registry
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.verdicts import OutOfTime
from toolwear_ml.data.folder import DataFolder

# Dagster gives a tick a minute, of which the pages and the webhook need their share.
_SECONDS_TO_SCORE = 15


def score_in_place(workspace: Workspace, history: History, folder: DataFolder, version: str) -> dg.SensorResult | None:
    """Return the events of a scoring, or None where it is work for a run. The caller holds the `fleet` lock.

    A run takes over on a cluster, for a new champion or much work, and after a failure, which it logs and retries.
    """
    home, known = workspace.home, Fleet.load(workspace.home)
    if on_a_cluster() or known.crashed or known.root != str(folder.root):
        return None
    try:
        champion = Registry(home).champion_in_service()
        if known.model_version != (champion and int(champion.version)):
            return None
        claims.register(home, history.instance, str(workspace.data))
        fleet = scored(known, workspace, folder, champion, time.monotonic() + _SECONDS_TO_SCORE)
        result, accuracy = published(home, fleet, version), accuracy_on_record(home)
    except OutOfTime:
        return None
    except Exception:
        logging.getLogger(__name__).exception("The fleet could not be scored in the code server, so a run will try.")
        return None
    events = without_a_run(history, "fleet_status", history.input_versions(FLEET_INPUTS), result)
    events += without_a_run(history, "live_accuracy", dict.fromkeys(ACCURACY_INPUTS, version), accuracy)
    return dg.SensorResult(skip_reason="The fleet has been scored, which needed no run.", asset_events=events)
