"""How many cells this machine can train side by side."""

from toolwear_assets.results.classifiers import Cell
from toolwear_ml import spill

_MOST_CORES = 8
_PROCESS_BYTES = 2 * 2**30
_COPIES_OF_ITEMS = 4


def cores_for(cells: list[Cell]) -> int:
    """Return 1 unless the networks are all small. Then as many as torch would use for one, if the memory allows."""
    networks = [cell for cell in cells if cell.recipe.is_network]
    if len(networks) < 2:
        return 1
    import torch

    from toolwear_ml.training import is_small

    if not all(is_small(cell.recipe.settings) for cell in networks):
        return 1
    needed = _PROCESS_BYTES + _COPIES_OF_ITEMS * max(map(_most_item_bytes, networks))
    return max(min(torch.get_num_threads(), _MOST_CORES, spill.memory() // needed), 1)


def _most_item_bytes(cell: Cell) -> int:
    settings = cell.recipe.settings
    samples = max(settings.windows_per_cut * settings.window_samples, settings.images_per_cut * settings.image_size)
    return 4 * samples * len(cell.data.rig.channels) * len(cell.data.sources)
