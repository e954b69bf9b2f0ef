"""The verdicts on a cutter's folder, worked out again only when something behind them has changed."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from toolwear_assets.results.champion import Champion
from toolwear_assets.results.cuts import CutStore, opinion_of
from toolwear_assets.results.pockets import Pocket, pockets_of
from toolwear_assets.results.sources import Source, cuts_state, file_state
from toolwear_assets.store import Entry, Facts
from toolwear_assets.versions import fingerprint
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.labels import read_tables_leniently
from toolwear_ml.errors import InputError
from toolwear_ml.monitoring.trend import relative_sizes
from toolwear_ml.records import CLASSIFIER_STAGE, CutTable

if TYPE_CHECKING:
    from toolwear_ml.serving.model import WearModel
    from toolwear_ml.verdict.no_model import NoModel

ROWS, SIZES = "rows.parquet", "sizes.parquet"


class OutOfTime(Exception):
    """The deadline has passed with cutters left to score. Those that were scored are stored."""


@dataclass(frozen=True)
class Verdicts:
    """An entry has the rows of the tool that made the folder's newest cut, or a `problem` among its facts.

    Where the rows claim no wear, it also has the sizes of that tool's signals. Without a `champion`, the rows are
    those of `NoModel`. `deadline` is by `time.monotonic`.
    """

    cuts: CutStore
    folder: DataFolder
    champion: Champion | None
    released: Collection[str]
    deadline: float = math.inf

    def of(self, pocket: Pocket) -> Entry:
        cutter = self.folder.cutters[pocket.name]
        files = (cuts_state(cutter), cutter.summary_file and file_state(cutter.summary_file))
        changes = () if self.champion else [each for each in self.table.tools.changes if each.cutter == pocket.name]
        entry = self.cuts.store.entry("fleet_status", self._shared, files, pocket.version, changes)
        entry.ensure(partial(self._score, pocket))
        return entry

    @cached_property
    def table(self) -> CutTable:
        """What the folder's tables say."""
        return read_tables_leniently(self.folder)

    @cached_property
    def pockets(self) -> list[Pocket]:
        return pockets_of(self.table)

    @cached_property
    def _shared(self) -> str:
        champion, nominal_life = self.champion, self.folder.nominal_life
        judge = (champion.version, champion.run) if champion else (nominal_life, self.model.features)
        return fingerprint(judge, self.cuts.rig, self.cuts.settings.replace_risk, sorted(self.released))

    @cached_property
    def model(self) -> "WearModel | NoModel":
        from toolwear_ml.verdict.no_model import NoModel

        if not self.champion:
            return NoModel.of(self.folder)
        return replace(self.champion.package.model(), risk=self.cuts.settings.replace_risk)

    def _score(self, pocket: Pocket, draft: Path) -> Facts:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        cuts = replace(self.cuts, features=self.model.features)
        table = cuts.with_recordings(pocket.tool_table, self.folder, self._opinions())
        try:
            assessment = self.model.assess(table, self.released)
        except InputError as error:
            return {"problem": str(error)}
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            logging.getLogger(__name__).exception("A cutter could not be scored.")
            return {"problem": f"Its data could not be scored ({error!r}). `toolwear check` may say why."}
        measured = assessment.measured_um.droplevel("cutter")
        # A cut is known by its hash from one champion to the next, so that leaves out what a model adds.
        added = [f"{channel}_{plugin.name}" for channel in table.rig.channels for plugin in self.model.features]
        signals = table.summaries.drop(columns=[CLASSIFIER_STAGE, *added], errors="ignore")
        rows = assessment.rows.assign(measured_um=assessment.rows["cut"].map(measured))
        rows.assign(**self._hashes(table, signals)).to_parquet(draft / ROWS)
        if rows["wear_um"].isna().all():
            sizes = relative_sizes(replace(table, summaries=signals))
            sizes.set_axis([table.tools.folder_key(key)[1] for key in sizes.index]).to_parquet(draft / SIZES)
        return {
            "faults": [(each.kind, each.message, each.cutter, each.cut, each.channel) for each in assessment.faults],
            "marks": pd.util.hash_pandas_object(signals).astype(str).tolist() if len(signals) else [],
        }

    def _hashes(self, table: CutTable, signals: pd.DataFrame) -> dict[str, list[str]]:
        """Return a hash of each cut's own statistics, and one of all the inputs up to it, by content alone."""
        statistics, labels = (_row_hashes(each.reindex(table.labels.index)) for each in (signals, table.labels))
        chain, inputs = fingerprint(table.rig, self.cuts.settings.replace_risk), []
        for (_, age), *own in zip(table.labels.index, statistics, labels, strict=True):
            inputs.append(chain := _hash(f"{chain} {age} {own}"))
        return {"signals_hash": statistics, "inputs_hash": inputs}

    def _opinions(self) -> Callable[[Source], dict[str, float]] | None:
        champion, model = self.champion, cast("WearModel", self.model)
        if not (champion and model.classifier):
            return None

        def opinion(source: Source) -> dict[str, float]:
            entry = opinion_of(self.cuts, champion.run, source)
            entry.ensure(lambda _: model.opinion(self.cuts.cleaned(source), source.rpm))
            return entry.facts

        return opinion


def sizes_in(entry: Entry) -> pd.DataFrame | None:
    """Return each channel's relative size by the folder's cut numbers, if the entry has them."""
    return pd.read_parquet(file) if (file := entry.folder / SIZES).exists() else None


def _row_hashes(rows: pd.DataFrame) -> list[str]:
    """A column that only later cuts fill changes no earlier cut's hash."""
    rows = rows.sort_index(axis=1).assign(**rows.select_dtypes("number", exclude="float64").astype(float))
    filled = zip(rows.to_numpy(object), rows.notna().to_numpy(), strict=True)
    names = rows.columns.to_numpy()
    return [_hash(repr(([*compress(names, known)], [*compress(values, known)]))) for values, known in filled]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
