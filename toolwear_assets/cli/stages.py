"""`predict --recipe`."""

import sys
from pathlib import Path

import pandas as pd

from toolwear_assets.home import Home
from toolwear_assets.registry import NetworkRegistry
from toolwear_assets.results.numbers import CutNumbers
from toolwear_ml.data.folder import open_cutter
from toolwear_ml.timestamps import timestamp


def predict(home: Home, cutter: Path, recipe: str, as_json: bool) -> None:
    registry = NetworkRegistry(home, recipe)
    version = registry.newest()
    from toolwear_ml.serving.stages import StageModel

    model = StageModel.load(registry.package(version).folder)
    folder = open_cutter(cutter, model.rig, CutNumbers(home, keeps=False))
    rows, simulated = model.predict(folder), model.rig.simulated or folder.rig.simulated
    if as_json:
        rows = rows.assign(
            recipe=recipe, model_version=int(version.version), scored_at=timestamp(), simulated=simulated
        )
        print(rows.to_json(orient="records", double_precision=15, indent=2))
        return
    chances = pd.DataFrame([each or {} for each in rows["probabilities"]], columns=model.rig.stage_names)
    shown = rows[["cutter", "cut", "stage"]].fillna("none").join(chances)
    print(shown.to_string(index=False, na_rep="", float_format="{:.2f}".format), end="\n\n")
    print(
        f"{'SIMULATED: ' if simulated else ''}These are the stages and probabilities of {recipe}, version "
        f"{version.version}. For a verdict, leave out --recipe."
    )
    for cut, faults in rows.loc[rows["stage"].isna(), ["cut", "faults"]].to_numpy():
        print(f"Note on cut {cut}: {' '.join(faults)}", file=sys.stderr)
