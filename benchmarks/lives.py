"""Cuts left from tool changes: on folders that have them, and on measured ones reduced to changes at the limit."""

import argparse
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.evaluation.wear import evaluate_tracker
from toolwear_ml.records import CutTable
from toolwear_ml.tools import Change, Tools

FIGURES = {
    "lives": "worn",
    "removed_good": "censored",
    "cuts_left_mae": "tracker",
    "no_sensor_cuts_left_mae": "no sensor",
    "survival_cuts_left_mae": "Kaplan–Meier",
    "median_life_cuts_left_mae": "median worn life",
    "cuts_left_coverage": "covered",
    "cuts_left_width": "width",
    "rule_life_used": "replace: life used",
    "rule_cutters_past_limit": "replace: missed",
    "warning_life_used": "inspect: life used",
    "warning_cutters_past_limit": "inspect: missed",
}


def reduced_to_changes(table: CutTable, measured: Collection[str] = ()) -> CutTable:
    """Return the measured cutters, each out at its first cut at or past the limit. Only `measured` keep their wear."""
    table = table.of(table.labelled_cutters)
    cuts = table.labels.reset_index()
    worn = cuts[cuts["wear_um"] >= table.rig.limit_um].groupby("cutter")["cut"].min()
    last = worn.combine_first(cuts.groupby("cutter")["cut"].max()).astype(int)
    changes = tuple(Change(name, cut, "worn" if name in worn else "other") for name, cut in last.items())

    def made(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.index.get_level_values("cut") <= rows.index.get_level_values("cutter").map(last)]

    table = replace(table, labels=made(table.labels), summaries=made(table.summaries), tools=Tools(changes))
    return table.with_wear_where(table.labels.index.get_level_values("cutter").isin(measured))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER[:N]", help="the first N cutters keep their wear")
    rows = {}
    for given in parser.parse_args().folders:
        path, _, count = given.partition(":")
        table = load_table(open_folder(path))
        if table.labelled_cutters:
            table = reduced_to_changes(table, table.labelled_cutters[: int(count or 0)])
        metrics = evaluate_tracker(table).metrics
        rows[Path(given).name] = {title: metrics[name] for name, title in FIGURES.items()}
    print(pd.DataFrame.from_dict(rows, orient="index").to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
