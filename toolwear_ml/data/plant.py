"""Tells a plant folder, which holds a data folder for each rig, from a data folder."""

from pathlib import Path

from toolwear_ml.data.file_names import holds_cuts
from toolwear_ml.data.layouts import is_download
from toolwear_ml.data.layouts.folders import entries, has_settings
from toolwear_ml.errors import InputError


def rig_folders(root: Path) -> list[Path]:
    """Return the data folders in `root`, sorted, unless it is one itself."""
    files, folders = entries(root)
    return [] if has_settings(files) or is_download(root) else list(filter(_is_rig, folders))


def _is_rig(folder: Path) -> bool:
    try:
        files, folders = entries(folder)
        is_cutter = not folders and any(map(holds_cuts, files))
        return (has_settings(files) and not is_cutter) or is_download(folder)
    except (InputError, OSError):
        return False
