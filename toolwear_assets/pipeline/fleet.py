"""The champion's verdict on each cutter, worked out again only for those that have changed."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from toolwear_assets.pipeline.champion import Champion
from toolwear_assets.pipeline.cuts import CLEANED, CutStore
from toolwear_assets.pipeline.quarantine import Screened
from toolwear_assets.pipeline.sources import Source, cut_keys, cuts_state, file_state, sources_of
from toolwear_assets.pipeline.store import Entry, Facts
from toolwear_ml.data.container import file_behind
from toolwear_ml.data.table import assemble_table
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault
from toolwear_ml.report.fleet_page import CutterStatus, by_urgency
from toolwear_ml.serving.model import WearModel, without_opinions

_IDLE = timedelta(days=14)
_PREDICTIONS = "predictions.parquet"


@dataclass(frozen=True)
class Fleet:
    cuts: CutStore
    screened: Screened
    champion: Champion

    def statuses(self) -> list[CutterStatus]:
        """A cutter stops running when it has been idle for long beside the others, or has been learnt from whole."""
        statuses = [self._status(name) for name in self.screened.folder.cutters]
        newest = max((status.arrived for status in statuses), default=datetime.now(UTC))
        return by_urgency([replace(each, running=each.running and newest - each.arrived < _IDLE) for each in statuses])

    @cached_property
    def _model(self) -> WearModel:
        return replace(self.champion.package.model(), risk=self.cuts.settings.replace_risk)

    def marks(self, name: str) -> list[str]:
        """A hash of each cut's summary, by which a tool is told from a later one of the same name."""
        return self._entries[name].facts["marks"]

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        shared = (self.champion.run, self.cuts.rig, self.cuts.settings.replace_risk)
        entries = {}
        for name, cutter in self.screened.folder.cutters.items():
            labels, logged = self.screened.labels.loc[[name]], cutter.summary_file and file_state(cutter.summary_file)
            entries[name] = self.cuts.store.entry("fleet_status", shared, cuts_state(cutter), logged, labels)
            entries[name].ensure(partial(self._score, name, labels))
        return entries

    def _status(self, name: str) -> CutterStatus:
        cutter, labels, entry = (
            self.screened.folder.cutters[name],
            self.screened.labels.loc[[name]],
            self._entries[name],
        )
        facts, measured = entry.facts, labels["wear_um"].droplevel("cutter")
        files = [*cutter.cuts.values(), *filter(None, [cutter.summary_file])]
        faults = [Fault(**fault) for fault in facts["faults"]]
        if reason := self.screened.quarantined.get(name):
            faults.append(Fault("quarantined", reason, name))
        learnt_whole = name in self.champion.package.provenance["label_versions"] and pd.notna(measured.iloc[-1])
        return CutterStatus(
            name=name,
            predictions=pd.read_parquet(entry.folder / _PREDICTIONS),
            measured_um=measured.dropna(),
            faults=faults,
            last_cut=int(max(cutter.cuts, default=measured.index[-1])),
            arrived=datetime.fromtimestamp(max(file_behind(file).stat().st_mtime for file in files), UTC),
            running=not learnt_whole,
            problem=facts["problem"],
        )

    def _score(self, name: str, labels: pd.DataFrame, draft: Path) -> Facts:
        folder = self.screened.folder.only([name])
        sources = sources_of(self.cuts.store, folder, cut_keys(folder))
        summaries = self.cuts.summaries(sources)
        faults = [fault for source in sources for fault in self.cuts.faults(source)]
        table = assemble_table(folder, labels, summaries)
        predictions, problem = pd.DataFrame(), None
        try:
            self._model.tracker.require_same_rig(folder.rig)
            faults += self._model.warnings(table)
            if self._model.classifier:
                heard = {each.key: summaries[each.key] | self._opinion(each) for each in sources if summaries[each.key]}
                table = assemble_table(folder, labels, heard)
            predictions = self._model.predict(table)
        except InputError as error:
            problem = str(error)
        predictions.to_parquet(draft / _PREDICTIONS)
        signals = without_opinions(table).summaries
        marks = pd.util.hash_pandas_object(signals).astype(str).tolist() if len(signals) else []
        return {"faults": list(map(asdict, faults)), "problem": problem, "marks": marks}

    def _opinion(self, source: Source) -> dict[str, float]:
        cut = self.cuts.entry(CLEANED, source).version
        entry = self.cuts.store.entry("opinions", self.champion.run, cut, source.rpm)
        entry.ensure(lambda _: self._model.opinion(self.cuts.cleaned(source), source.rpm))
        return entry.facts
