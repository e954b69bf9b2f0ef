"""Fingerprints that say, without reading a cut, whether there is anything to do."""

import time

import dagster as dg

from toolwear_assets.alerts import has_webhook
from toolwear_assets.events import latest_version
from toolwear_assets.home import Home
from toolwear_assets.pipeline.fleet import Fleet
from toolwear_assets.pipeline.quarantine import Screened
from toolwear_assets.pipeline.sources import cut_keys, cuts_state, digest_of_file, file_state, tables_of
from toolwear_assets.pipeline.versions import code_version, fingerprint
from toolwear_assets.registry import Registry
from toolwear_assets.resources import Workspace
from toolwear_ml.data.folder import DataFolder

_VERSION_TAG, _CONTENT_TAG = "toolwear/fleet_version", "toolwear/fleet_content"


def folder_state(workspace: Workspace, folder: DataFolder) -> str:
    """Changes whenever a file is touched or a cutter is released."""
    recordings = {name: cuts_state(cutter) for name, cutter in folder.cutters.items()}
    tables = [(str(path), file_state(path)) for path in tables_of(folder)]
    return fingerprint(folder.rig, recordings, tables, folder.faults, workspace.home.released())


def settings_state(workspace: Workspace) -> str:
    return fingerprint(workspace.settings.of_training(), code_version("library"))


def fleet_version(workspace: Workspace, folder: DataFolder | str) -> str:
    """Changes with anything that could change a verdict or an alert. A text is why the folder does not open."""
    champion = Registry(workspace.home).last_known_champion()
    model = champion and (champion.version, champion.run)
    data = folder if isinstance(folder, str) else folder_state(workspace, folder)
    return fingerprint(data, model, workspace.settings.replace_risk, has_webhook(), code_version("fleet_status"))


def fleet_tags(version: str, folder: DataFolder | str) -> dict[str, str]:
    """What the launcher of a scoring saw."""
    return {_VERSION_TAG: version, _CONTENT_TAG: _content(folder)}


def scored_version(workspace: Workspace, folder: DataFolder | str, run: dg.DagsterRun) -> str:
    """A worker's mount may give the same files other times, or may lag. Only in the first case is it up to date."""
    sees_the_same = run.tags.get(_CONTENT_TAG) == _content(folder)
    return run.tags[_VERSION_TAG] if sees_the_same else fleet_version(workspace, folder)


def _content(folder: DataFolder | str) -> str:
    if isinstance(folder, str):
        return fingerprint(folder)
    sizes = [(name, cut, file_state(folder.cutters[name].cuts[cut])[:1]) for name, cut in cut_keys(folder)]
    return fingerprint(folder.rig, sizes, list(map(digest_of_file, tables_of(folder))))


def fleet_is_current(instance: dg.DagsterInstance, home: Home, version: str) -> bool:
    is_scored = version == latest_version(instance, "fleet_status") and home.report("fleet").exists()
    fleet = Fleet.load(home)
    return is_scored and time.time() < fleet.expires and not fleet.crashed


def training_signature(workspace: Workspace, screened: Screened) -> str:
    """Changes with the labelled data, settings or code, but not with cuts made since a cutter's last inspection.

    The settings are the home's, so that the sensor does not undo a training launched by hand with others.
    """
    folder, table, labels = screened.folder, screened.table, screened.table.labels.reset_index()
    last_measured = labels.dropna(subset="wear_um").groupby("cutter")["cut"].max()
    labelled = labels[labels["cut"] <= labels["cutter"].map(last_measured)].set_index(["cutter", "cut"])
    up_to = map(table.tools.folder_key, last_measured.items())
    recordings = [cuts_state(folder.cutters[name], cut) for name, cut in up_to]
    data = (folder.rig, labelled, recordings, table.summaries[table.summaries.index.isin(labelled.index)])
    doubts = (sorted(screened.quarantined), workspace.home.released())
    return fingerprint(data, doubts, settings_state(Workspace(home_folder=workspace.home_folder)))
