"""The labelled cutters: screened, then fixed as they stood at one moment, so that later cuts disturb no training."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import TypeAdapter

from toolwear_assets.results.champion import Packaged
from toolwear_assets.results.cuts import CLEANED, FEATURES, CutStore
from toolwear_assets.results.folds import ALL, Fold, held_out_keys
from toolwear_assets.results.sources import Source, sources_in
from toolwear_assets.store import Entry, Facts, LostError, Store
from toolwear_assets.versions import code_version, fingerprint
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables, read_tables_leniently
from toolwear_ml.data.table import with_summaries
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import TooLittleToLearn, require_two_cutters
from toolwear_ml.lives.history import teaches_lives, worn_tools_needed
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import QUARANTINED, CutTable
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings
from toolwear_ml.signals.summary import added_features
from toolwear_ml.tools import Tools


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
        """Return every tool if their lives teach, else those with measured wear on a recorded cut: two at least."""
        table, cutters = self.table, self.folder.cutters
        if teaches_lives(table):
            return sorted(table.labels.index.unique("cutter"))
        measured = {key: table.tools.folder_key(key) for key in table.labels["wear_um"].dropna().index}
        recorded = {key[0] for key, (name, cut) in measured.items() if cut in cutters[name].cuts}
        names = sorted(recorded | set(table.labelled_cutters))
        try:
            require_two_cutters(names, self.folder.root, worn_tools_needed(table))
        except TooLittleToLearn as error:
            reasons = [f"{name} is quarantined: {reason}" for name, reason in self.quarantined.items()]
            raise TooLittleToLearn("\n".join([*reasons, str(error)])) from None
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
        model = champion.model()
        model.rig.require_same(folder.rig)
        return uninspected_wear(model.tracker, replace(cuts, features=model.features).with_recordings(table, folder))
    except InputError:
        # A champion of another rig, or one that needs conditions which these cutters lack, has no view on them.
        return None


@dataclass(frozen=True)
class TrainingSet:
    """`logged` has the summaries of cutters without waveforms; `sources` the files of those with them.

    `tools` is there only if its changes teach lives.
    """

    store: Store
    settings: Settings
    root: str
    rig: Rig
    labels: pd.DataFrame
    logged: pd.DataFrame
    sources: list[Source]
    quarantined: dict[str, str]
    tools: Tools | None = None
    _no_sensor: dict[Fold, pd.Series] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, store: Store, settings: Settings, screened: Screened) -> Self:
        folder, table = screened.folder, screened.table.of(screened.trainable_cutters())
        found = [(each, table.tools.key(*each.key)) for each in sources_in(store, folder, table)]
        sources = [Source(*key, each.path, each.digest, each.rpm) for each, key in found]
        root, tools = str(folder.root), table.tools if teaches_lives(table) else None
        frames = table.labels, table.summaries
        return cls(store, settings, root, folder.rig, *frames, sources, screened.quarantined, tools)

    @classmethod
    def load(cls, store: Store, settings: Settings, entry: Entry) -> Self:
        facts = entry.facts
        labels, logged = (pd.read_parquet(entry.folder / f"{name}.parquet") for name in ("labels", "logged"))
        sources = [Source(**source) for source in facts["sources"]]
        rig, tools = Rig(**facts["rig"]), facts.get("tools") and TypeAdapter(Tools).validate_python(facts["tools"])
        return cls(store, settings, facts["root"], rig, labels, logged, sources, facts["quarantined"], tools)

    @cached_property
    def entry(self) -> Entry:
        inputs = (self.root, self.rig, self.labels, self.logged, self.sources, sorted(self.quarantined))
        return self.store.entry("wear_labels", *inputs, *self._changes)

    def save(self, folder: Path) -> Facts:
        self.labels.to_parquet(folder / "labels.parquet")
        self.logged.to_parquet(folder / "logged.parquet")
        sources = list(map(asdict, self.sources))
        return {
            "root": self.root,
            "rig": self.rig.model_dump(),
            "sources": sources,
            "quarantined": self.quarantined,
            **({"tools": asdict(self.tools)} if self.tools else {}),
        }

    @cached_property
    def cutters(self) -> list[str]:
        return sorted(self.labels.index.unique("cutter"))

    @cached_property
    def recorded_cutters(self) -> list[str]:
        """The cutters with a measured cut that is long and sound enough for a window: what the folds divide."""
        measured = set(self.labels["wear_um"].dropna().index.tolist())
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
        table = with_summaries(CutTable(self.rig, self.labels, self.logged), self._cuts.summaries(self.sources))
        return replace(table, tools=self.tools or Tools())

    @property
    def _changes(self) -> list[tuple[str, int, str]]:
        """Each change by its place among its folder's cuts, which a late file can move."""
        tools = self.tools or Tools()
        return [(each.cutter, tools.named(each.cutter).place_of(each.cut), each.reason) for each in tools.changes]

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
        version = self.table_version(self.cutters)
        return fingerprint(version, self._changes) if self.tools else version

    @property
    def measured_version(self) -> str:
        """A fingerprint of the measured cuts and the changes, which stays while a cutter goes on cutting."""
        measured = self.labels[self.labels["wear_um"].notna()]
        keys = set(measured.index)
        return fingerprint(measured, [source.digest for source in self.sources if source.key in keys], *self._changes)

    def table_version(self, cutters: Iterable[str]) -> str:
        """Return a fingerprint of these cutters' labels and statistics, to which no other cutter adds a column."""
        return fingerprint(self.rig, [self._cutter_versions[cutter] for cutter in cutters])

    @cached_property
    def _cutter_versions(self) -> dict[str, str]:
        """They are stored, since making them reads every cut's record."""
        code = code_version(CLEANED), code_version(FEATURES), *added_features()
        entry = self.store.entry("wear_labels", "versions of its cutters", self.entry.version, *code)
        with suppress(LostError, PermissionError):
            entry.ensure(lambda _: self._hash_cutters())
            return entry.facts
        return self._hash_cutters()

    def _hash_cutters(self) -> dict[str, str]:
        labels, summaries = (dict(list(each.groupby("cutter"))) for each in (self.labels, self.table.summaries))
        frames = {name: (labels[name], summaries.get(name, pd.DataFrame())) for name in labels}
        return {name: fingerprint([each.dropna(axis=1, how="all") for each in own]) for name, own in frames.items()}
