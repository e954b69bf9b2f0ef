"""Tables and pictures for the Dagster UI."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from toolwear_ml.records import Fault

HEADLINE_METRICS = ("mae_um", "no_sensor_mae_um", "coverage", "width_um")
_MOST_ROWS = 200


def schema(**columns: tuple[str, str]) -> dict[str, dg.TableSchema]:
    """Each column's type and description."""
    described = [dg.TableColumn(name, kind, description) for name, (kind, description) in columns.items()]
    return {"dagster/column_schema": dg.TableSchema(described)}


VERDICT_SCHEMA = schema(
    cutter=("string", "The cutter's folder name."),
    cut=("int", "The cut's number."),
    wear_um=("float", "Estimated flank wear of the worst flute."),
    low_um=("float", "Lower end of the 90% interval."),
    high_um=("float", "Upper end of the 90% interval."),
    stage=("string", "The stage that wear_um falls in."),
    cuts_left=("float", "Cuts to the wear limit, with cuts_left_low and cuts_left_high around it."),
    verdict=("string", "keep, inspect or replace."),
)


def table(rows: Iterable[Mapping[str, Any]]) -> dg.MetadataValue:
    """Unlike Markdown, a table's cells stay text whatever a cutter is called."""
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows][:_MOST_ROWS]
    if not records:
        return dg.MetadataValue.text("none")
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in records[0].data]))


def picture(content: bytes, kind: str = "png") -> dg.MetadataValue:
    from toolwear_ml.report.pictures import data_uri

    return dg.MetadataValue.md(f"![picture]({data_uri(content, kind)})")


def fault_check(asset: str, name: str, faults: list[Fault]) -> dg.AssetCheckResult:
    rows = [{"cutter": each.cutter, "cut": each.cut, "kind": each.kind, "message": each.message} for each in faults]
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=not faults,
        description=", ".join(f"{count} {kind}" for kind, count in Counter(f.kind for f in faults).items()) or None,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"count": len(faults), "faults": table(rows)},
    )


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
