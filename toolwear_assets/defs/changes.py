"""Fingerprints that say, without reading a cut, whether there is anything to do."""

import dagster as dg
import pandas as pd

from toolwear_assets.alerts import has_webhook
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.registry import Registry
from toolwear_assets.results.labels import Screened
from toolwear_assets.results.sources import cut_keys, cuts_state, digest_of_file, file_state, tables_of
from toolwear_assets.versions import code_version, fingerprint, training_code_version
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.lives.history import RUNNING, teaches_lives, tool_lives
from toolwear_ml.plugins import installed
from toolwear_ml.recipes import plugins_of
from toolwear_ml.settings import Settings

RECORDED, TRAINED = "recorded-signature", "trained-signature"
_STATE_TAG, _CONTENT_TAG = "toolwear/state", "toolwear/content"


def folder_state(workspace: Workspace, folder: DataFolder) -> str:
    """Return a text that changes whenever a file is touched or a cutter is released."""
    recordings = {name: cuts_state(cutter) for name, cutter in folder.cutters.items()}
    tables = [(str(path), file_state(path)) for path in tables_of(folder)]
    return fingerprint(folder.rig, recordings, tables, folder.faults, workspace.home.released())


def settings_state(settings: Settings) -> str:
    plugins = [*installed("feature", "member"), *(each for name in settings.recipes for each in plugins_of(name))]
    return fingerprint(settings.of_training(), training_code_version(), *plugins)


def fleet_version(workspace: Workspace, folder: DataFolder | str) -> str:
    """Return a text that changes with anything behind a verdict or an alert. A text for `folder` is why it is shut."""
    champion = Registry(workspace.home).last_known_champion()
    model = champion and (champion.version, champion.run, *champion.package.missing_plugins())
    data = folder if isinstance(folder, str) else (folder_state(workspace, folder), folder.nominal_life)
    return fingerprint(data, model, workspace.settings.replace_risk, has_webhook(), code_version("fleet_status"))


def training_signature(workspace: Workspace, screened: Screened) -> str:
    """Return a text that changes with the labelled data, but not with cuts made since a cutter's last inspection.

    Where lives teach, it changes when a tool comes out, and not while one runs.
    It also changes with the code and the home's own settings, so a training launched with others is not undone.
    """
    folder, table, labels = screened.folder, screened.table, screened.table.labels.reset_index()
    last_measured = labels.dropna(subset="wear_um").groupby("cutter")["cut"].max()
    lives = tool_lives(table).loc[lambda each: each["fate"] != RUNNING] if teaches_lives(table) else None
    if lives is not None:
        last_measured = pd.concat([last_measured, lives["cut"]]).groupby("cutter").max()
    labelled = labels[labels["cut"] <= labels["cutter"].map(last_measured)].set_index(["cutter", "cut"])
    up_to = map(table.tools.folder_key, last_measured.items())
    recordings = [cuts_state(folder.cutters[name], cut) for name, cut in up_to]
    data: tuple[object, ...] = (
        folder.rig,
        labelled,
        recordings,
        table.summaries[table.summaries.index.isin(labelled.index)],
    )
    data += () if lives is None else (lives,)
    doubts = (sorted(screened.quarantined), workspace.home.released())
    return fingerprint(data, doubts, settings_state(Settings.resolve(workspace.home.remembered()[1])))


def seen_tags(kind: str, state: str, folder: DataFolder | str) -> dict[str, str]:
    """Return tags that tell a run what its launcher saw."""
    return {_STATE_TAG: state, _CONTENT_TAG: _content(kind, folder)}


def launchers_state(kind: str, run: dg.DagsterRun, folder: DataFolder | str) -> str | None:
    """Return the state in `seen_tags` if this machine sees the same files, to which its mount may give other times."""
    return run.tags[_STATE_TAG] if run.tags.get(_CONTENT_TAG) == _content(kind, folder) else None


def _content(kind: str, folder: DataFolder | str) -> str:
    if isinstance(folder, str):
        return fingerprint(kind, folder)
    sizes = [(name, cut, file_state(folder.cutters[name].cuts[cut])[:1]) for name, cut in cut_keys(folder)]
    return fingerprint(kind, folder.rig, sizes, list(map(digest_of_file, tables_of(folder))))
