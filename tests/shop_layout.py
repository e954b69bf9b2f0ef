"""Reshapes a tidy data folder into the one that a shop would keep."""

import shutil
from datetime import datetime, timedelta

import pandas as pd

from toolwear_ml.data.folder import open_folder

START = datetime(2025, 12, 30, 22, 17, 37)
CYCLE = timedelta(minutes=23, seconds=41)


def as_a_shop_keeps_it(tidy, root, pockets):
    """Each pocket holds its cutters in turn, in files named by time, with shared tables by time.

    Returns the pocket and the file of each tidy cut.
    """
    folder, files, wear, changes, conditions = open_folder(tidy), {}, [], [], []
    written = pd.read_csv(folder.conditions_file) if folder.conditions_file else pd.DataFrame({"cutter": []})
    for pocket, names in pockets.items():
        (root / pocket).mkdir(parents=True)
        time = START
        for cutter in map(folder.cutters.get, names):
            begun = {cut: time + step * CYCLE for step, cut in enumerate(cutter.cuts)}
            for cut, path in cutter.cuts.items():
                files[cutter.name, cut] = pocket, root / pocket / f"{begun[cut]:%Y%m%d_%H%M%S}.csv"
                shutil.copyfile(path, files[cutter.name, cut][1])
            rows = pd.read_csv(cutter.wear_file)
            wear.append(
                rows.assign(cutter=pocket, time=rows.pop("cut").map(begun) + CYCLE / 2).drop(
                    columns="cut", errors="ignore"
                )
            )
            rows = written[written["cutter"] == cutter.name].assign(cutter=pocket)
            conditions.append(
                rows.assign(time=rows["cut"].map(begun) if "cut" in rows else time).drop(columns="cut", errors="ignore")
            )
            time = max(begun.values()) + 2 * CYCLE
            changes.append({"cutter": pocket, "time": time - CYCLE, "reason": "other"})
        changes.pop()
    pd.concat(wear).sort_values("time").to_csv(root / "wear.csv", index=False, date_format="%d.%m.%Y %H:%M")
    pd.DataFrame(changes, columns=["cutter", "time", "reason"]).to_csv(root / "changes.csv", index=False)
    if folder.conditions_file:
        pd.concat(conditions).to_csv(root / "conditions.csv", index=False)
    shutil.copyfile(tidy / "toolwear.toml", root / "toolwear.toml")
    return files
