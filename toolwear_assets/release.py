"""A person's word that a quarantined cutter's wear is right."""

from toolwear_assets.resources import Workspace
from toolwear_ml.errors import InputError


def release(workspace: Workspace, cutter: str) -> str:
    """It holds for the wear table as it is now: an edit is screened afresh."""
    screened = workspace.screened()
    if cutter in screened.quarantined and cutter not in screened.suspects:
        raise InputError(f"The wear table of {cutter} cannot be read. {screened.quarantined[cutter]}")
    if cutter not in screened.suspects:
        raise InputError(f"`{cutter}` is not quarantined. In quarantine: {', '.join(screened.suspects) or 'none'}.")
    workspace.home.release(cutter, screened.suspects[cutter])
    return f"{cutter} is released, and joins the next training."
