"""The labelled cutters as they stood at one moment, so that cuts arriving later cannot disturb a training."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from toolwear_assets.pipeline.cuts import CLEANED, FEATURES, CutStore
from toolwear_assets.pipeline.folds import ALL, Fold, held_out_keys
from toolwear_assets.pipeline.quarantine import Screened
from toolwear_assets.pipeline.sources import Source, sources_in
from toolwear_assets.pipeline.store import Entry, Facts, Store
from toolwear_assets.pipeline.versions import code_version, fingerprint
from toolwear_ml.data.table import with_summaries
from toolwear_ml.records import CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings


@dataclass(frozen=True)
class TrainingSet:
    """`logged` has the summaries of cutters without waveforms; `sources` the files of those with them."""

    store: Store
    settings: Settings
    root: str
    rig: Rig
    labels: pd.DataFrame
    logged: pd.DataFrame
    sources: list[Source]
    quarantined: dict[str, str]
    _no_sensor: dict[Fold, pd.Series] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, store: Store, settings: Settings, screened: Screened) -> Self:
        folder, table = screened.folder, screened.table.of(screened.trainable_cutters())
        found = [(each, table.tools.key(*each.key)) for each in sources_in(store, folder, table)]
        sources = [replace(source, cutter=tool, cut=age) for source, (tool, age) in found]
        root = str(folder.root)
        return cls(store, settings, root, folder.rig, table.labels, table.summaries, sources, screened.quarantined)

    @classmethod
    def load(cls, store: Store, settings: Settings, entry: Entry) -> Self:
        facts = entry.facts
        labels, logged = (pd.read_parquet(entry.folder / f"{name}.parquet") for name in ("labels", "logged"))
        sources = [Source(**source) for source in facts["sources"]]
        return cls(store, settings, facts["root"], Rig(**facts["rig"]), labels, logged, sources, facts["quarantined"])

    @cached_property
    def entry(self) -> Entry:
        inputs = (self.root, self.rig, self.labels, self.logged, self.sources, sorted(self.quarantined))
        return self.store.entry("wear_labels", *inputs)

    def save(self, folder: Path) -> Facts:
        self.labels.to_parquet(folder / "labels.parquet")
        self.logged.to_parquet(folder / "logged.parquet")
        sources = list(map(asdict, self.sources))
        return {
            "root": self.root,
            "rig": self.rig.model_dump(),
            "sources": sources,
            "quarantined": self.quarantined,
        }

    @cached_property
    def cutters(self) -> list[str]:
        return sorted(self.labels.index.unique("cutter"))

    @cached_property
    def recorded_cutters(self) -> list[str]:
        """Those with a measured cut that is long and sound enough for a window: what the folds divide."""
        measured = set(self.labels["wear_um"].dropna().index)
        found: set[str] = set()
        for source in self.sources:
            if (
                source.cutter not in found
                and source.key in measured
                and self._cuts.ready(FEATURES, source).facts["count"]
            ):
                found.add(source.cutter)
        return sorted(found)

    def fold(self, key: str) -> Fold:
        return Fold.parse(key, self.recorded_cutters)

    @cached_property
    def folds(self) -> list[Fold]:
        """The held-out folds, then `all`. None without two recorded cutters: the tracker runs alone."""
        if len(self.recorded_cutters) < 2:
            return []
        return [self.fold(key) for key in (*held_out_keys(self.recorded_cutters, self.settings.max_folds), ALL)]

    @cached_property
    def table(self) -> CutTable:
        return with_summaries(CutTable(self.rig, self.labels, self.logged), self._cuts.summaries(self.sources))

    @property
    def _cuts(self) -> CutStore:
        return CutStore(self.store, self.rig, self.settings)

    def no_sensor_wear(self, fold: Fold) -> pd.Series:
        from toolwear_ml.evaluation.stage_baselines import no_sensor_wear

        if fold not in self._no_sensor:
            self._no_sensor[fold] = no_sensor_wear(self.table, fold.training)
        return self._no_sensor[fold]

    @cached_property
    def version(self) -> str:
        """Unlike the entry's, it survives moving the data folder."""
        return self.table_version(tuple(self.cutters))

    @property
    def measured_version(self) -> str:
        """Of the measured cuts alone, so that it stays while a labelled cutter goes on cutting."""
        measured = self.labels[self.labels["wear_um"].notna()]
        keys = set(measured.index)
        return fingerprint(measured, [source.digest for source in self.sources if source.key in keys])

    def table_version(self, cutters: tuple[str, ...]) -> str:
        table = CutTable(self.rig, self.labels, self.logged).of(cutters)
        files = [self._cuts.entry(CLEANED, source).version for source in self.sources if source.cutter in cutters]
        return fingerprint(self.rig, table.labels, table.summaries, files, code_version(FEATURES))
