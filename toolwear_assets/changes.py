"""Fingerprints that say, without reading a cut, whether there is anything to do."""

from toolwear_assets.pipeline.sources import cuts_state, file_state, tables_of
from toolwear_assets.pipeline.versions import code_version, fingerprint
from toolwear_assets.registry import Registry
from toolwear_assets.resources import Workspace
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.table import assemble_table


def folder_state(workspace: Workspace, folder: DataFolder) -> str:
    """Changes whenever a file is touched or a cutter is released."""
    recordings = {name: cuts_state(cutter) for name, cutter in folder.cutters.items()}
    tables = [(str(path), file_state(path)) for path in tables_of(folder)]
    return fingerprint(folder.rig, recordings, tables, folder.faults, workspace.home.released())


def settings_state(workspace: Workspace) -> str:
    return fingerprint(workspace.settings.of_training(), code_version("library"))


def fleet_version(workspace: Workspace, folder: DataFolder) -> str:
    """Changes with anything that could change a verdict."""
    champion = Registry(workspace.home).last_known_champion()
    model = champion and (champion.version, champion.package.folder)
    return fingerprint(
        folder_state(workspace, folder), model, workspace.settings.replace_risk, code_version("fleet_status")
    )


def training_signature(workspace: Workspace, folder: DataFolder) -> str:
    """Changes with the labelled data, settings or code, but not with cuts made since a cutter's last inspection.

    The settings are the home's, so that the sensor does not undo a training launched by hand with others.
    """
    screened = workspace.screened(folder, ask_champion=False)
    labels = screened.labels.reset_index()
    last_measured = labels.dropna(subset="wear_um").groupby("cutter")["cut"].max()
    labelled = labels[labels["cut"] <= labels["cutter"].map(last_measured)].set_index(["cutter", "cut"])
    logged = assemble_table(screened.folder.only(last_measured.index), labelled, {}).summaries
    recordings = [cuts_state(folder.cutters[name], up_to) for name, up_to in last_measured.items()]
    data = (folder.rig, labelled, recordings, logged[logged.index.isin(labelled.index)])
    doubts = (sorted(screened.quarantined), workspace.home.released())
    return fingerprint(data, doubts, settings_state(Workspace(home_folder=workspace.home_folder)))
