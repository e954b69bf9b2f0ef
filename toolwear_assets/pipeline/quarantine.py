"""Keeping suspect wear out of training."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from toolwear_assets.pipeline.champion import Packaged
from toolwear_assets.pipeline.cuts import CutStore
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables, read_tables_leniently
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import require_two_cutters
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import QUARANTINED, CutTable


@dataclass(frozen=True)
class Screened:
    """`table` holds what the folder's tables say, less the wear that is suspect.

    `suspects` has the version of each tool's labels that lost anything. `first_scores` is the champion's mean error
    in µm on each tool whose labels are new to it.
    """

    folder: DataFolder
    table: CutTable
    quarantined: dict[str, str]
    suspects: dict[str, str]
    first_scores: dict[str, float]

    def trainable_cutters(self) -> list[str]:
        """Return the tools with measured wear on a recorded cut. It is an error unless there are two."""
        table, cutters = self.table, self.folder.cutters
        measured = {key: table.tools.folder_key(key) for key in table.labels["wear_um"].dropna().index}
        recorded = {key[0] for key, (name, cut) in measured.items() if cut in cutters[name].cuts}
        names = sorted(recorded | set(table.labelled_cutters))
        try:
            require_two_cutters(names, self.folder.root)
        except InputError as error:
            reasons = [f"{name} is quarantined: {reason}" for name, reason in self.quarantined.items()]
            raise InputError("\n".join([*reasons, str(error)])) from None
        return names


def screen_folder(
    cuts: CutStore, folder: DataFolder, champion: Packaged | None, released: Mapping[str, str], lenient: bool
) -> Screened:
    """When `lenient`, a table that cannot be read holds up no other cutter."""
    table = read_tables_leniently(folder) if lenient else read_tables(folder)
    unreadable = {str(fault.cutter): fault.message for fault in table.faults if fault.kind == QUARANTINED}
    versions, estimates = label_versions(table.labels), None
    if champion:
        known = champion.provenance["label_versions"]
        estimates = _estimates(
            cuts, folder, table.of([name for name in versions if versions[name] != known.get(name)]), champion
        )
    screening = screen(table, released.values(), estimates)
    wear_um = screening.table.labels["wear_um"]
    errors = pd.Series() if estimates is None else (estimates - wear_um).abs().groupby("cutter").mean()
    suspects = {name: versions[name] for name in screening.suspects}
    return Screened(folder, screening.table, unreadable | screening.quarantined, suspects, errors.dropna().to_dict())


def _estimates(cuts: CutStore, folder: DataFolder, table: CutTable, champion: Packaged) -> pd.Series | None:
    from toolwear_ml.evaluation.stage_baselines import uninspected_wear

    if table.labels.empty:
        return None
    try:
        tracker = champion.model().tracker
        tracker.require_same_rig(folder.rig)
        return uninspected_wear(tracker, cuts.with_recordings(table, folder))
    except InputError:
        # A champion of another rig, or one that needs conditions which these cutters lack, has no view on them.
        return None
