"""A person's word that a quarantined cutter's wear is right."""

from toolwear_assets.resources import Workspace
from toolwear_ml.data.labels import read_labels
from toolwear_ml.errors import InputError
from toolwear_ml.promotion.decision import label_versions


def release(workspace: Workspace, cutter: str) -> str:
    """It holds for the wear table as it is now: an edit is screened afresh."""
    folder = workspace.folder()
    quarantined = workspace.screened(folder).quarantined
    if cutter not in quarantined:
        raise InputError(f"`{cutter}` is not quarantined. In quarantine: {', '.join(quarantined) or 'none'}.")
    workspace.home.release(cutter, label_versions(read_labels(folder.only([cutter])))[cutter])
    return f"{cutter} is released, and joins the next training."
