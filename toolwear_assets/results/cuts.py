"""What is stored for each cut."""

import io
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from toolwear_assets.results.sources import Source, has_changed, hashed, sources_in
from toolwear_assets.store import Entry, Facts, Key, LostError, Store
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.table import load_cut, with_summaries
from toolwear_ml.errors import InputError
from toolwear_ml.parallel import in_parallel
from toolwear_ml.plugins import Plugin
from toolwear_ml.records import CleanedCut, CutTable, Fault
from toolwear_ml.rig import Rig
from toolwear_ml.settings import Settings
from toolwear_ml.signals.summary import added_features, summarise
from toolwear_ml.signals.windows import Imaging, Windowing
from toolwear_ml.tools import CutKey

CLEANED, FEATURES, IMAGES = CUT_ASSETS = ("cleaned_signals", "domain_features", "gasf_images")
_SIGNALS, _ITEMS = "signals.parquet", "items.npy"


class Stored(NamedTuple):
    """One of a cut's results."""

    asset: str
    source: Source
    version: str
    address: str
    facts: Facts
    recomputed: bool


@dataclass(frozen=True)
class CutStore:
    """Its summaries have the `features` of a model that is to read them, or else all that are installed."""

    store: Store
    rig: Rig
    settings: Settings
    features: tuple[Plugin, ...] | None = None

    @cached_property
    def _features(self) -> tuple[Plugin, ...]:
        return added_features() if self.features is None else self.features

    def entry(self, asset: str, source: Source) -> Entry:
        return self.entries(source, [asset])[asset]

    def entries(self, source: Source, assets: Sequence[str]) -> dict[str, Entry]:
        # The name counts because a fault's message quotes it.
        file = (Path(source.path).parts[-2:], source.digest)
        cleaned = self.store.entry(
            CLEANED, file, self.rig.channels, self.rig.sample_rate_hz, self.rig.spindle_rpm, self.rig.split_cuts
        )

        def derived(asset: str) -> Entry:
            features = self._features if asset == FEATURES else ()
            return self.store.entry(asset, cleaned.version, self._taker(asset, source), *features)

        return {asset: cleaned if asset == CLEANED else derived(asset) for asset in assets}

    def ensure(self, source: Source, *assets: str) -> list[Stored]:
        """Compute whichever of `assets` are missing, from one read of the cut, and return what is stored of each."""
        stored, cut, was_read = [], None, False
        for asset, entry in self.entries(source, assets).items():
            if recomputed := not entry.exists():
                cut, was_read = (cut, was_read) if cut else self._cleaned(source)
                recomputed = was_read if asset == CLEANED else self._store_items(entry, asset, source, cut)
            stored.append(Stored(asset, source, entry.version, entry.address, entry.facts, recomputed))
        return stored

    def ensure_all(self, sources: list[Source], assets: Sequence[str]) -> Generator[list[Stored], None, None]:
        """Yield `ensure` of each cut, in order, from every core."""
        return in_parallel(
            lambda each: self.ensure(hashed(self.store, each), *assets), sources, portable=self.store.is_portable
        )

    def ready(self, asset: str, source: Source) -> Entry:
        if not (entry := self.entry(asset, source)).exists():
            self.ensure(source, asset)
        return entry

    def items(self, asset: str, source: Source) -> NDArray[np.float32]:
        """Return the windows of `domain_features`, or the PAA vectors of `gasf_images`."""
        if not (entry := self.ready(asset, source)).has_files:
            return self._taker(asset, source)(self.cleaned(source))
        try:
            folder = entry.folder
        except LostError:
            folder = self.ready(asset, source).folder
        return np.load(folder / _ITEMS)

    def summaries(self, sources: list[Source]) -> dict[CutKey, dict[str, float]]:
        """Return each cut's summary, which is empty for a cut that was set aside."""
        return {source.key: facts["summary"] for source, facts in self._facts(FEATURES, sources)}

    def stored_facts(self, asset: str, sources: Mapping[Key, Source]) -> dict[Key, Facts]:
        """Return the facts of those that are stored, and compute nothing."""
        return dict(self.store.facts_of(asset, {key: self.entry(asset, each).version for key, each in sources.items()}))

    def with_recordings(
        self, table: CutTable, folder: DataFolder, more: Callable[[Source], dict[str, float]] | None = None
    ) -> CutTable:
        """Return the table with its recordings' summaries and faults. `more` adds to each usable cut's summary."""
        sources = sources_in(self.store, folder, table)
        summaries = self.summaries(sources)
        if more:
            summaries = {each.key: summaries[each.key] | more(each) for each in sources if summaries[each.key]}
        faults = [fault for each, facts in self._facts(CLEANED, sources) for fault in faults_in(facts, each.key)]
        return with_summaries(table, summaries, faults)

    def faults(self, source: Source) -> list[Fault]:
        return faults_in(self.ready(CLEANED, source).facts, source.key)

    def cleaned(self, source: Source) -> CleanedCut:
        return self._cleaned(source)[0]

    def image_windows(self, source: Source) -> NDArray[np.float32]:
        """Return the samples behind each of the cut's images."""
        return self._imaging(source).windows(self.cleaned(source))

    def _imaging(self, source: Source) -> Imaging:
        return Imaging.of(self.settings, self.rig.channels, self.rig.sample_rate_hz, source.rpm)

    def _cleaned(self, source: Source) -> tuple[CleanedCut, bool]:
        """Return the cleaned cut, and whether it was missing from the store."""
        entry = self.entry(CLEANED, source)
        try:
            with suppress(LostError):
                if entry.exists():
                    return self._stored(entry) if entry.has_files else self._read(source), False
            if self._is_copied(cut := self._read(source)):
                entry.ensure(lambda folder: _write_cleaned(folder, cut))
            else:
                entry.write_record(_cleaned_facts(cut), {})
            return cut, True
        finally:
            # Signals are most of the store, and seldom read twice.
            entry.release_copy()

    def _taker(self, asset: str, source: Source) -> Windowing | Imaging:
        return Windowing.of(self.settings) if asset == FEATURES else self._imaging(source)

    def _read(self, source: Source) -> CleanedCut:
        cut = load_cut(source.path, self.rig)
        if has_changed(self.store, source):
            raise InputError(f"{source.path} changed or vanished during the run. Run again.")
        return cut

    def _stored(self, entry: Entry) -> CleanedCut:
        columns = pq.ParquetFile(entry.folder / _SIGNALS).read().columns
        facts = entry.facts
        values = np.stack([column.to_numpy() for column in columns])
        return CleanedCut(self.rig.channels, values, facts["start"], facts["recorded_samples"])

    def _store_items(self, entry: Entry, asset: str, source: Source, cut: CleanedCut) -> bool:
        taker = self._taker(asset, source)
        items = taker(cut)
        np.save(file := io.BytesIO(), items)
        facts: Facts = {"count": len(items), "samples": taker.length}
        if asset == FEATURES:
            facts["summary"] = summarise(cut, self._features, self.rig.sample_rate_hz) if cut.usable else {}

        def write(folder: Path) -> Facts:
            (folder / _ITEMS).write_bytes(file.getbuffer())
            return facts

        if self._is_copied(cut):
            return entry.ensure(write)
        entry.write_record(facts, {_ITEMS: file.getvalue()})
        return True

    def _is_copied(self, cut: CleanedCut) -> bool:
        return cut.recorded_samples * len(cut.channels) >= self.store.smallest_copy

    def _facts(self, asset: str, sources: list[Source]) -> list[tuple[Source, Facts]]:
        found = self.stored_facts(asset, dict(enumerate(sources)))
        missing = [at for at in range(len(sources)) if at not in found]
        made = self.ensure_all([sources[at] for at in missing], [asset])
        found |= {at: stored.facts for at, (stored,) in zip(missing, made, strict=True)} if missing else {}
        return [(source, found[at]) for at, source in enumerate(sources)]


def opinion_of(cuts: CutStore, run: str, source: Source) -> Entry:
    """Return where the output on a cut is kept, of the classifier that MLflow run `run` registered."""
    return cuts.store.entry("opinions", run, cuts.entry(CLEANED, source).version, source.rpm)


def faults_in(cleaned_facts: Facts, key: CutKey) -> list[Fault]:
    return [Fault(**fault | {"cutter": key[0], "cut": key[1]}) for fault in cleaned_facts["faults"]]


def _write_cleaned(folder: Path, cut: CleanedCut) -> Facts:
    table = pa.table(dict(zip(cut.channels, cut.values, strict=True)))
    # A dictionary would nearly halve the file, but costs more than parsing the cut does.
    pq.write_table(table, folder / _SIGNALS, use_dictionary=False, use_byte_stream_split=True, write_statistics=False)
    return _cleaned_facts(cut)


def _cleaned_facts(cut: CleanedCut) -> Facts:
    return {
        "start": cut.start,
        "samples": cut.values.shape[1],
        "recorded_samples": cut.recorded_samples,
        "faults": [asdict(fault) for fault in cut.faults],
    }
