"""Adds a scoring of the fleet to the record, for each cutter of which anything has changed."""

from collections.abc import Collection
from datetime import UTC, datetime

import pandas as pd

from toolwear_assets.record import Model, Scoring, VerdictRecord
from toolwear_assets.results.fleet import Fleet
from toolwear_assets.results.verdicts import ROWS, Verdicts
from toolwear_assets.versions import fingerprint
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import CutTable, Reading


def record_scoring(record: VerdictRecord, fleet: Fleet, verdicts: Verdicts) -> None:
    model, learnt, recorded = Model(), {}, record.versions()
    if champion := verdicts.champion:
        metrics, learnt = (champion.package.provenance[name] for name in ("metrics", "label_versions"))
        model = Model(int(champion.version), champion.run, metrics.get("mae_um"), metrics.get("coverage"))
    for pocket in verdicts.pockets:
        state = fleet.cutters[cutter := pocket.name]
        version = fingerprint(state.verdicts, pocket.version)
        if state.problem or not state.verdicts or recorded.get(cutter) == version:
            continue
        table = pocket.table
        rows = pd.read_parquet(verdicts.cuts.store.named("fleet_status", state.verdicts).folder / ROWS)
        rows = rows.assign(tool=state.tool, simulated=bool(fleet.rig and fleet.rig.simulated))
        # A folder that has been renamed is known by its labels.
        trained_on = state.tool in learnt or label_versions(table.labels).get(state.tool) in learnt.values()
        readings, at = _readings(table, rows, verdicts.released), datetime.fromtimestamp(fleet.scored_at, UTC)
        record.append(Scoring(cutter, version, model, trained_on, rows.to_dict("records"), readings, at))


def _readings(table: CutTable, rows: pd.DataFrame, released: Collection[str]) -> dict[int, float | None]:
    """Return the folder's readings. Those of tools that have come out count too, since many are measured only then."""

    def by_cut(labels: pd.DataFrame) -> dict[int, float]:
        return {int(table.tools.folder_key(key)[1]): wear for key, wear in labels["wear_um"].dropna().items()}

    named = [*by_cut(table.labels), *(each.cut for each in table.faults if isinstance(each, Reading))]
    earlier = table.of(table.labels.index.unique("cutter").drop(rows["tool"].iloc[0]))
    believed = rows.set_index("cut")["measured_um"].dropna().to_dict()
    if len(earlier.labels):
        believed |= by_cut(screen(earlier, released).table.labels)
    return {int(cut): believed.get(cut) for cut in named if cut is not None}
