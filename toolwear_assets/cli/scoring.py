"""`evaluate` and `predict`."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolwear_assets.files import write_atomically
from toolwear_assets.home import Home
from toolwear_assets.results.known import known_cuts
from toolwear_assets.results.numbers import CutNumbers
from toolwear_assets.results.sources import tables_of
from toolwear_ml.data.container import file_behind
from toolwear_ml.data.folder import DataFolder, absolute, open_cutter, open_folder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.table import load_table
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import require_two_cutters
from toolwear_ml.lives.history import teaches_lives, worn_tools_needed
from toolwear_ml.promotion.screening import screen
from toolwear_ml.records import PARTLY_MEASURED, SUSPECT_READING, Reading
from toolwear_ml.settings import Settings
from toolwear_ml.timestamps import timestamp

if TYPE_CHECKING:
    from toolwear_ml.evaluation.wear_result import TrackerEvaluation
    from toolwear_ml.serving.model import WearModel

_SHOWN_CUTS = 10


def evaluate(
    home: Home,
    data: Path,
    inspect_every: int | None,
    predictions: Path | None,
    overrides: dict[str, str],
    as_json: bool,
) -> None:
    from toolwear_ml.evaluation.wear import evaluate_tracker

    risk, home = (
        Settings.resolve(overrides).replace_risk,
        home.of_rig(name if (name := absolute(data).name) in home.rigs() else None),
    )
    folder = open_folder(data, numbering=CutNumbers(home, keeps=False))
    if predictions:
        _require_writable(predictions, folder)
    tables = read_tables(folder)
    labelled = list(tables.labels["wear_um"].dropna().index.unique("cutter"))
    screening = screen(tables, home.released().values())
    if not (has_lives := teaches_lives(screening.table)):
        require_two_cutters(labelled, folder.root, worn_tools_needed(screening.table))
    left_out = screening.quarantined if has_lives or len(labelled) - len(screening.quarantined) >= 2 else {}
    notes = []
    for cutter, reason in screening.quarantined.items():
        fate = (
            "is neither learnt from nor scored" if left_out else "is suspect, but too few cutters are left without it"
        )
        notes.append(f"The wear of {cutter} {fate}. {reason}")
    for fault in (fault for fault in screening.table.faults if fault.kind == SUSPECT_READING):
        notes.append(f"A reading of {fault.cutter} is neither learnt from nor scored. {fault.message}")
    table = load_table(
        folder if has_lives else folder.only(tables.tools.named(name).cutter for name in labelled),
        partial(known_cuts, home),
    )
    trusted = screening.table.labels["wear_um"].reindex(table.labels.index).notna()
    table = table.with_wear_where(trusted | table.labels.index.get_level_values("cutter").isin(screening.quarantined))
    evaluation = evaluate_tracker(table, inspect_every, risk, progress=_note, suspects=left_out)
    print(_as_json(evaluation, notes) if as_json else "\n\n".join([*notes, evaluation.describe()]))
    if predictions:
        text = _as_text_in_spreadsheets(evaluation.predictions).to_csv(index=False)
        if predictions.exists() and not predictions.is_file():
            predictions.write_text(text, encoding="utf-8")
        else:
            write_atomically(predictions.resolve(), text)


def _as_json(evaluation: "TrackerEvaluation", notes: list[str]) -> str:
    """A figure that cannot be had is null."""
    cutters = pd.concat([each.by_cutter() for each in (evaluation, evaluation.lives) if each], axis=1)
    figures = {
        "answer": evaluation.answer(),
        "simulated": evaluation.rig.simulated,
        "inspect_every": evaluation.inspect_every,
        "replace_risk": evaluation.risk,
        "metrics": json.loads(pd.Series(evaluation.metrics).to_json(double_precision=15)),
        "cutters": json.loads(cutters.to_json(orient="index", double_precision=15)),
        "notes": notes,
    }
    return json.dumps(figures, indent=2)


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
    from toolwear_assets.results.fleet import Fleet
    from toolwear_ml.verdict.no_model import NoModel

    model: WearModel | NoModel
    numbers = CutNumbers(home, keeps=False)
    known = partial(known_cuts, home)
    if champion := Registry(home).champion_in_service():
        model = replace(champion.package.model(), risk=Settings.resolve(home.remembered()[1]).replace_risk)
        known = partial(known, model=model, run=champion.run)
        folder = open_cutter(cutter, model.rig, numbers)
    elif (fleet := Fleet.load(home)).advice:
        model = NoModel.of(folder := open_cutter(cutter, fleet.rig, numbers))
        _note(f"Nothing has been learnt yet. {fleet.advice}")
    else:
        # A home that has never scored its fleet is more likely the wrong home than a new one.
        raise no_champion(home)
    assessment = model.assess(table := model.read(folder, known), home.released().values())
    rows, simulated = assessment.rows, model.rig.simulated or folder.rig.simulated
    if as_json:
        rows = rows.assign(model_version=champion and int(champion.version), scored_at=timestamp(), simulated=simulated)
        print(rows.to_json(orient="records", double_precision=15, indent=2))
    else:
        shown = rows.tail(_SHOWN_CUTS).drop(columns=["reason", "faults"]).dropna(axis="columns", how="all")
        print(shown.to_string(index=False, na_rep="", float_format="{:.0f}".format), end="\n\n")
        print(("SIMULATED: " if simulated else "") + _in_words(rows.to_dict("records")[-1]))
    for fault in [*(fault for fault in table.faults if not fault.cutter), *assessment.faults]:
        if fault.cut in (None, rows["cut"].iloc[-1]) or (isinstance(fault, Reading) and fault.kind != PARTLY_MEASURED):
            _note(f"Note{'' if fault.cut is None else f' on cut {fault.cut}'}: {fault.message}")


def _in_words(row: dict[str, Any]) -> str:
    figures = []
    if pd.notna(row["wear_um"]):
        figures.append("{wear_um:.0f} µm, between {low_um:.0f} and {high_um:.0f}")
    if pd.notna(row["cuts_left_low"]):
        figures.append("about {cuts_left:.0f} cuts left, between {cuts_left_low:.0f} and {cuts_left_high:.0f}")
    elif pd.notna(row["cuts_left"]):
        figures.append("{cuts_left:.0f} cuts left of a nominal life, which is not learnt")
    said = "; ".join(figures).format(**row)
    return "{cutter} at cut {cut}: {verdict}.{0}\n{reason}".format(said and f" {said[0].upper()}{said[1:]}.", **row)
