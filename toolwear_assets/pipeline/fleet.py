"""The champion's verdict on each cutter, worked out again only for those that have changed."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from toolwear_assets.pipeline.champion import Packaged
from toolwear_assets.pipeline.cuts import CLEANED, CutStore
from toolwear_assets.pipeline.quarantine import Screened
from toolwear_assets.pipeline.sources import Source, cut_keys, cuts_state, file_state, sources_of
from toolwear_assets.pipeline.store import Facts
from toolwear_ml.data.folder import file_behind
from toolwear_ml.data.records import Fault
from toolwear_ml.data.table import assemble_table
from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.drift import drift_faults
from toolwear_ml.report.fleet_page import CutterStatus, by_urgency
from toolwear_ml.serving.model import WearModel

_IDLE = timedelta(days=14)
_PREDICTIONS = "predictions.parquet"


@dataclass(frozen=True)
class Fleet:
    cuts: CutStore
    screened: Screened
    champion: Packaged

    def statuses(self) -> list[CutterStatus]:
        """A cutter stops running when it has been idle for long beside the others, or has been learnt from whole."""
        statuses = [self._status(name) for name in self.screened.folder.cutters]
        newest = max((status.arrived for status in statuses), default=datetime.now(UTC))
        return by_urgency([replace(each, running=each.running and newest - each.arrived < _IDLE) for each in statuses])

    @cached_property
    def _model(self) -> WearModel:
        return self.champion.model()

    def _status(self, name: str) -> CutterStatus:
        cutter, labels = self.screened.folder.cutters[name], self.screened.labels.loc[[name]]
        logged = cutter.summary_file and file_state(cutter.summary_file)
        inputs = (str(self.champion.folder), self.cuts.rig, cuts_state(cutter), logged, labels)
        entry = self.cuts.store.entry("fleet_status", *inputs)
        entry.ensure(partial(self._score, name, labels))
        facts, measured = entry.facts, labels["wear_um"].droplevel("cutter")
        files = [*cutter.cuts.values(), *filter(None, [cutter.summary_file])]
        faults = [Fault(**fault) for fault in facts["faults"]]
        if reason := self.screened.quarantined.get(name):
            faults.append(Fault("quarantined", reason, name))
        learnt_whole = name in self.champion.provenance["label_versions"] and pd.notna(measured.iloc[-1])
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
            faults += drift_faults(table) + self._model.envelope.faults(table)
            if self._model.classifier:
                heard = {each.key: summaries[each.key] | self._opinion(each) for each in sources if summaries[each.key]}
                table = assemble_table(folder, labels, heard)
            predictions = self._model.predict(table)
        except InputError as error:
            problem = str(error)
        predictions.to_parquet(draft / _PREDICTIONS)
        return {"faults": list(map(asdict, faults)), "problem": problem}

    def _opinion(self, source: Source) -> dict[str, float]:
        cut = self.cuts.entry(CLEANED, source).version
        entry = self.cuts.store.entry("opinions", str(self.champion.folder), cut, source.rpm)
        entry.ensure(lambda _: self._model.opinion(self.cuts.cleaned(source), source.rpm))
        return entry.facts
