"""Keeping suspect wear tables out of training and out of verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from toolwear_assets.pipeline.champion import Packaged
from toolwear_assets.pipeline.cuts import CutStore
from toolwear_assets.pipeline.sources import cut_keys, sources_of
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_labels, read_labels_and_faults
from toolwear_ml.data.table import assemble_table
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import require_two_cutters
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.promotion.screening import unreleased_suspects
from toolwear_ml.records import Fault


@dataclass(frozen=True)
class Screened:
    """In `folder` and `labels` a quarantined cutter is unmeasured.

    `first_scores` is the champion's mean error in µm on each cutter whose labels are new to it.
    """

    folder: DataFolder
    labels: pd.DataFrame
    quarantined: dict[str, str] = field(default_factory=dict)
    first_scores: dict[str, float] = field(default_factory=dict)

    def trainable_cutters(self) -> list[str]:
        """Those with measured wear on a recorded cut; an error unless there are two."""
        measured = self.labels["wear_um"].dropna().index
        cutters = self.folder.cutters
        names = sorted({name for name, cut in measured if cut in cutters[name].cuts or cutters[name].summary_file})
        try:
            require_two_cutters(names, self.folder.root)
        except InputError as error:
            reasons = [f"{name} is quarantined: {reason}" for name, reason in self.quarantined.items()]
            raise InputError("\n".join([*reasons, str(error)])) from None
        return names


def screen(
    cuts: CutStore,
    folder: DataFolder,
    champion: Packaged | None,
    released: Mapping[str, str],
    lenient: bool,
) -> Screened:
    """When `lenient`, a table that cannot be read holds up no other cutter: a summary sets its cutter aside,
    and a wear table puts it in quarantine."""
    unreadable = {}
    if lenient:
        folder = _without_unreadable_summaries(folder)
        unreadable = _unreadable(folder)
    labels, faults = read_labels_and_faults(folder.without_wear(unreadable))
    folder = replace(folder, faults=(*folder.faults, *faults))
    versions = label_versions(labels)
    estimates = None
    if champion:
        known = champion.provenance["label_versions"]
        estimates = _estimates(
            cuts, folder.only(name for name in versions if versions[name] != known.get(name)), champion
        )
    suspects = unreleased_suspects(labels, folder.rig, released, estimates)
    quarantined = unreadable | suspects
    errors = pd.Series() if estimates is None else (estimates - labels["wear_um"]).abs().groupby("cutter").mean()
    trusted = folder.without_wear(quarantined)
    return Screened(trusted, read_labels(trusted) if suspects else labels, quarantined, errors.dropna().to_dict())


def _without_unreadable_summaries(folder: DataFolder) -> DataFolder:
    logging = folder.only(name for name, cutter in folder.cutters.items() if cutter.summary_file)
    problems = _unreadable(logging.without_wear())
    faults = [Fault("cutter_set_aside", f"{name} is set aside. {problem}", name) for name, problem in problems.items()]
    return replace(folder.only(folder.cutters.keys() - problems.keys()), faults=(*folder.faults, *faults))


def _unreadable(folder: DataFolder) -> dict[str, str]:
    problems = {}
    for name in folder.cutters:
        try:
            if read_labels(replace(folder.only([name]), conditions_file=None)).empty:
                problems[name] = f"{folder.cutters[name].summary_file} has no rows yet."
        except InputError as error:
            problems[name] = str(error)
    return problems


def _estimates(cuts: CutStore, folder: DataFolder, champion: Packaged) -> pd.Series | None:
    from toolwear_ml.evaluation.stage_baselines import uninspected_wear

    if not folder.cutters:
        return None
    tracker = champion.model().tracker
    try:
        tracker.require_same_rig(folder.rig)
        summaries = cuts.summaries(sources_of(cuts.store, folder, cut_keys(folder)))
        return uninspected_wear(tracker, assemble_table(folder, read_labels(folder.without_wear()), summaries))
    except InputError:
        # A champion of another rig, or one that needs conditions which these cutters lack, has no view on them.
        return None
