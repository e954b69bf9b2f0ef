"""`evaluate` and `predict`."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from toolwear_assets.files import write_atomically
from toolwear_assets.home import Home
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.data.table import load_table
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import require_two_cutters
from toolwear_ml.settings import Settings

_SHOWN_CUTS = 10


def evaluate(data: Path, inspect_every: int | None, predictions: Path | None, overrides: dict[str, str]) -> None:
    from toolwear_ml.evaluation.wear import evaluate_tracker

    risk, folder = Settings.resolve(overrides).replace_risk, open_folder(data)
    if predictions and predictions.is_dir():
        raise InputError(f"--predictions {predictions} is a folder. Give the name of a CSV file.")
    labelled = list(read_labels(folder)["wear_um"].dropna().index.unique("cutter"))
    require_two_cutters(labelled, folder.root)
    table = load_table(folder.only(labelled))
    evaluation = evaluate_tracker(table, inspect_every, risk, progress=lambda line: print(line, file=sys.stderr))
    print(evaluation.describe())
    if predictions:
        write_atomically(predictions, _as_text_in_spreadsheets(evaluation.predictions).to_csv(index=False))


def _as_text_in_spreadsheets(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(cutter=rows["cutter"].str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True))


def predict(home: Home, cutter: Path, as_json: bool) -> None:
    from toolwear_assets.registry import Registry, no_champion
    from toolwear_ml.monitoring.drift import drift_faults

    if not (champion := Registry(home).answering_champion()):
        raise no_champion(home)
    model = champion.package.model()
    folder = open_cutter(cutter, model.rig)
    table, faults = model.read(folder)
    rows = model.predict(table)
    simulated = model.rig.simulated or folder.rig.simulated
    if as_json:
        print(rows.assign(simulated=simulated).to_json(orient="records", double_precision=15, indent=2))
    else:
        print(rows.tail(_SHOWN_CUTS).to_string(index=False, float_format="{:.0f}".format), end="\n\n")
        print(("SIMULATED: " if simulated else "") + _in_words(rows.to_dict("records")[-1]))
    newest = rows["cut"].iloc[-1]
    for fault in [*faults, *drift_faults(table), *model.envelope.faults(table)]:
        if fault.cut is None or fault.cut >= newest:
            print(f"Note{'' if fault.cut is None else f' on cut {fault.cut}'}: {fault.message}", file=sys.stderr)


def _in_words(row: dict[str, Any]) -> str:
    return (
        "{cutter} at cut {cut}: {verdict}. {wear_um:.0f} µm, between {low_um:.0f} and {high_um:.0f}; "
        "about {cuts_left:.0f} cuts left, between {cuts_left_low:.0f} and {cuts_left_high:.0f}."
    ).format(**row)
