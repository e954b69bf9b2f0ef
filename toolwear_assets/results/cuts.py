"""What is stored for each cut."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from toolwear_assets.results.sources import Source, digest_of, sources_in
from toolwear_assets.store import Entry, Facts, LostError, Store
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
        # The name counts because a fault's message quotes it.
        file = (Path(source.path).parts[-2:], source.digest)
        cleaned = self.store.entry(CLEANED, file, self.rig.channels, self.rig.sample_rate_hz)
        if asset == CLEANED:
            return cleaned
        features = self._features if asset == FEATURES else ()
        return self.store.entry(asset, cleaned.version, self._taker(asset, source), *features)

    def ensure(self, source: Source, *assets: str) -> set[str]:
        """Compute whichever of `assets` are missing, from one read of the cut, and return their names."""
        computed = set()

        @cache
        def cleaned() -> CleanedCut:
            cut, was_read = self._cleaned(source)
            if was_read:
                computed.add(CLEANED)
            return cut

        for asset in assets:
            entry = self.entry(asset, source)
            if not entry.exists():
                cut = cleaned()
                if entry.ensure(lambda folder: self._write_items(folder, asset, source, cut)):  # noqa: B023
                    computed.add(asset)
        return computed

    def ready(self, asset: str, source: Source) -> Entry:
        if not (entry := self.entry(asset, source)).exists():
            self.ensure(source, asset)
        return entry

    def items(self, asset: str, source: Source) -> NDArray[np.float32]:
        """Return the windows of `domain_features`, or the PAA vectors of `gasf_images`."""
        try:
            folder = self.ready(asset, source).folder
        except LostError:
            folder = self.ready(asset, source).folder
        return np.load(folder / _ITEMS)

    def summaries(self, sources: list[Source]) -> dict[CutKey, dict[str, float]]:
        """Return each cut's summary, which is empty for a cut that was set aside."""
        missing = [source for source in sources if not self.entry(FEATURES, source).exists()]
        list(in_parallel(lambda source: self.ensure(source, FEATURES), missing))
        return {source.key: self.entry(FEATURES, source).facts["summary"] for source in sources}

    def with_recordings(
        self, table: CutTable, folder: DataFolder, more: Callable[[Source], dict[str, float]] | None = None
    ) -> CutTable:
        """Return the table with its recordings' summaries and faults. `more` adds to each usable cut's summary."""
        sources = sources_in(self.store, folder, table)
        summaries = self.summaries(sources)
        if more:
            summaries = {each.key: summaries[each.key] | more(each) for each in sources if summaries[each.key]}
        return with_summaries(table, summaries, [fault for source in sources for fault in self.faults(source)])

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
        """Return the cleaned cut, and whether its file had to be read."""
        entry = self.entry(CLEANED, source)
        try:
            with suppress(LostError):
                if entry.exists():
                    return self._stored(entry), False
            cut = self._read(source)
            entry.ensure(lambda folder: _write_cleaned(folder, cut))
            return cut, True
        finally:
            # Signals are most of the store, and seldom read twice.
            entry.release_copy()

    def _taker(self, asset: str, source: Source) -> Windowing | Imaging:
        return Windowing.of(self.settings) if asset == FEATURES else self._imaging(source)

    def _read(self, source: Source) -> CleanedCut:
        cut = load_cut(source.path, self.rig.channels, self.rig.sample_rate_hz)
        if digest_of(self.store, Path(source.path)) != source.digest:
            raise InputError(f"{source.path} changed or vanished during the run. Run again.")
        return cut

    def _stored(self, entry: Entry) -> CleanedCut:
        columns = pq.ParquetFile(entry.folder / _SIGNALS).read().columns
        facts = entry.facts
        values = np.stack([column.to_numpy() for column in columns])
        return CleanedCut(self.rig.channels, values, facts["start"], facts["recorded_samples"])

    def _write_items(self, folder: Path, asset: str, source: Source, cut: CleanedCut) -> Facts:
        taker = self._taker(asset, source)
        items = taker(cut)
        np.save(folder / _ITEMS, items)
        facts: Facts = {"count": len(items), "samples": taker.length}
        if asset == FEATURES:
            facts["summary"] = summarise(cut, self._features, self.rig.sample_rate_hz) if cut.usable else {}
        return facts


def faults_in(cleaned_facts: Facts, key: CutKey) -> list[Fault]:
    return [Fault(**fault | {"cutter": key[0], "cut": key[1]}) for fault in cleaned_facts["faults"]]


def _write_cleaned(folder: Path, cut: CleanedCut) -> Facts:
    table = pa.table(dict(zip(cut.channels, cut.values, strict=True)))
    # A dictionary would nearly halve the file, but costs more than parsing the cut does.
    pq.write_table(table, folder / _SIGNALS, use_dictionary=False, use_byte_stream_split=True, write_statistics=False)
    return {
        "start": cut.start,
        "samples": cut.values.shape[1],
        "recorded_samples": cut.recorded_samples,
        "faults": [asdict(fault) for fault in cut.faults],
    }
