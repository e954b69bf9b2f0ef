"""Long recordings for tests: made-up shifts, and a tidy folder's cuts joined end to end."""

import re
import shutil

import numpy as np
import pandas as pd

RATE = 500


def shift(lengths, air=600, seed=0, gain=1.0):
    """Return three channels with air around each cut, and the rows at which each cut starts and stops."""
    rng = np.random.default_rng(seed)
    engaged = np.concatenate([np.r_[np.zeros(air), np.full(n, gain * (1 + at / 10))] for at, n in enumerate(lengths)])
    engaged = np.r_[engaged, np.zeros(air)]
    noise, teeth = rng.normal(0, 0.03, (3, len(engaged))), np.sin(np.arange(len(engaged)) * 0.9)
    columns = {
        "force": engaged * teeth + noise[0],
        "shake": noise[1] * (1 + 9 * engaged),
        "load": 2 + 6 * engaged + noise[2],
    }
    return pd.DataFrame(columns).round(4), np.flatnonzero(np.diff(engaged > 0)).reshape(-1, 2) + 1


def data_folder(root, rate=RATE, split="true", **files):
    """Write each frame to the cutter M under its name, such as shift_1__csv."""
    (root / "M").mkdir(parents=True, exist_ok=True)
    settings = f"sample_rate_hz = {rate}\n" * bool(rate) + f"split_cuts = {split}\n" * bool(split)
    (root / "toolwear.toml").write_text(settings)
    for name, frame in files.items():
        path = root / "M" / name.replace("__", ".")
        frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return root


def tidy_and_joined(source, target, cutters=None):
    """Copy a tidy folder twice, with its cuts counted from 1: as it is, and with one file for each cutter."""
    tidy, joined = target / "tidy", target / "joined"
    for folder in sorted(source.glob("*/")):
        if folder.is_dir() and folder.name in (cutters or [folder.name]):
            runs = dict(sorted((int(re.findall(r"\d+", path.stem)[-1]), path) for path in folder.glob("*[0-9].csv")))
            numbers = {run: number for number, run in enumerate(runs, 1)}
            wear = pd.read_csv(folder / "wear.csv").query("cut in @numbers").replace({"cut": numbers})
            for root in (tidy, joined):
                (root / folder.name).mkdir(parents=True)
                wear.to_csv(root / folder.name / "wear.csv", index=False)
            for run, path in runs.items():
                shutil.copyfile(path, tidy / folder.name / f"run_{numbers[run]}.csv")
            first, *rest = (path.read_bytes() for path in runs.values())
            (joined / folder.name / "shift.csv").write_bytes(first + b"".join(each.split(b"\n", 1)[1] for each in rest))
    settings = (source / "toolwear.toml").read_text()
    (tidy / "toolwear.toml").write_text(settings)
    (joined / "toolwear.toml").write_text(f"{settings}split_cuts = true\n")
    return tidy, joined
