"""`evaluate` and `predict`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from toolwear_assets.files import write_atomically
from toolwear_assets.home import Home
from toolwear_assets.pipeline.sources import tables_of
from toolwear_ml.data.container import file_behind
from toolwear_ml.data.folder import DataFolder, open_cutter, open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.data.table import load_table
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import require_two_cutters
from toolwear_ml.promotion.screening import unreleased_suspects
from toolwear_ml.settings import Settings

_SHOWN_CUTS = 10


def evaluate(
    home: Home, data: Path, inspect_every: int | None, predictions: Path | None, overrides: dict[str, str]
) -> None:
    from toolwear_ml.evaluation.wear import evaluate_tracker

    risk, folder = Settings.resolve(overrides).replace_risk, open_folder(data)
    if predictions:
        _require_writable(predictions, folder)
    labels = read_labels(folder)
    labelled = list(labels["wear_um"].dropna().index.unique("cutter"))
    require_two_cutters(labelled, folder.root)
    suspects = unreleased_suspects(labels, folder.rig, home.released())
    left_out = suspects if len(labelled) - len(suspects) >= 2 else {}
    for cutter, reason in suspects.items():
        fate = (
            "is neither learnt from nor scored" if left_out else "is suspect, but too few cutters are left without it"
        )
        print(f"The wear of {cutter} {fate}. {reason}\n")
    table = load_table(folder.only(labelled))
    evaluation = evaluate_tracker(table, inspect_every, risk, progress=_note, suspects=left_out)
    print(evaluation.describe())
    if predictions:
        text = _as_text_in_spreadsheets(evaluation.predictions).to_csv(index=False)
        if predictions.exists() and not predictions.is_file():
            predictions.write_text(text, encoding="utf-8")
        else:
            write_atomically(predictions.resolve(), text)


def _note(line: str) -> None:
    print(line, file=sys.stderr)


def _require_writable(predictions: Path, folder: DataFolder) -> None:
    if predictions.is_dir():
        raise InputError(f"--predictions {predictions} is a folder. Give the name of a CSV file.")
    cuts = [file_behind(file) for cutter in folder.cutters.values() for file in cutter.cuts.values()]
    inputs = [*cuts, *tables_of(folder), *folder.root.glob("toolwear.toml")]
    if predictions.exists() and any(map(predictions.samefile, inputs)):
        raise InputError(f"--predictions {predictions} is part of the data, which is only read. Give another name.")


def _as_text_in_spreadsheets(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(cutter=rows["cutter"].str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True))


def predict(home: Home, cutter: Path, as_json: bool) -> None:
    from toolwear_assets.registry import Registry, no_champion

    if not (champion := Registry(home).champion_or_cached()):
        raise no_champion(home)
    model = replace(champion.package.model(), risk=Settings.resolve(home.remembered()[1]).replace_risk)
    folder = open_cutter(cutter, model.rig)
    table, faults = model.read(folder)
    rows, warnings = model.assess(table, home.released())
    simulated = model.rig.simulated or folder.rig.simulated
    if as_json:
        print(rows.assign(simulated=simulated).to_json(orient="records", double_precision=15, indent=2))
    else:
        print(rows.tail(_SHOWN_CUTS).to_string(index=False, float_format="{:.0f}".format), end="\n\n")
        print(("SIMULATED: " if simulated else "") + _in_words(rows.to_dict("records")[-1]))
    newest = rows["cut"].iloc[-1]
    for fault in [*faults, *warnings]:
        if fault.cut is None or fault.cut >= newest:
            _note(f"Note{'' if fault.cut is None else f' on cut {fault.cut}'}: {fault.message}")


def _in_words(row: dict[str, Any]) -> str:
    return (
        "{cutter} at cut {cut}: {verdict}. {wear_um:.0f} µm, between {low_um:.0f} and {high_um:.0f}; "
        "about {cuts_left:.0f} cuts left, between {cuts_left_low:.0f} and {cuts_left_high:.0f}."
    ).format(**row)
