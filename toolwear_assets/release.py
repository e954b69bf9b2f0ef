"""A person's word that a quarantined cutter's wear is right."""

import dagster as dg

from toolwear_assets.resources import Workspace
from toolwear_assets.state import LATEST_RELEASE, Notebook
from toolwear_ml.data.labels import read_labels
from toolwear_ml.errors import InputError
from toolwear_ml.promotion.decision import label_versions


def release(workspace: Workspace, instance: dg.DagsterInstance, cutter: str) -> str:
    """It holds for the wear table as it is now: an edit is screened afresh."""
    folder = workspace.folder()
    quarantined = workspace.screened(instance, folder).quarantined
    if cutter not in quarantined:
        raise InputError(f"`{cutter}` is not quarantined. In quarantine: {', '.join(quarantined) or 'none'}.")
    version = label_versions(read_labels(folder.only([cutter])))[cutter]
    Notebook(instance, "released")[cutter] = version
    Notebook(instance, "latest")[LATEST_RELEASE] = f"{cutter} {version}"
    return f"{cutter} is released, and joins the next training."
