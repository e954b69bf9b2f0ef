"""Writes simulated cutters as PHM 2010 published its real ones."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from toolwear_ml.errors import InputError
from toolwear_ml.simulation.cutter import FLUTES, Cutter
from toolwear_ml.simulation.sensors import record_cut

_FEWEST_SAMPLES, _MOST_SAMPLES = 100, 5_000_000
_LENGTH_SPREAD = 0.03
_BYTES_A_ROW = 47
_SETTINGS = "# Simulated cutters in PHM 2010's layout. They back no claim about accuracy.\nsimulated = true\n"


def simulate(
    directory: Path | str,
    cutters: int = 6,
    cuts: int = 315,
    samples: int = 220_000,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> None:
    """Fill a new or empty folder with cutters that each live one whole life in `cuts` cuts.

    `progress` is given a line of text after each cutter and after each million rows or so.
    """
    directory = Path(directory)
    _check_sizes(directory, cutters, cuts, samples, seed)
    try:
        _prepare(directory, needed_bytes=cutters * cuts * samples * _BYTES_A_ROW)
        # First, so that an interrupted folder cannot pass for real data.
        (directory / "toolwear.toml").write_bytes(_SETTINGS.encode())
        for number in range(1, cutters + 1):
            _write_cutter(directory, number, cuts, samples, seed, progress or (lambda _: None))
    except OSError as error:
        raise InputError(
            f"{directory}: cannot be written ({error.strerror or error}). Choose another folder."
        ) from error


def _check_sizes(directory: Path, cutters: int, cuts: int, samples: int, seed: int) -> None:
    for name, value, least in (("cutters", cutters, 1), ("cuts", cuts, 1), ("seed", seed, 0)):
        if value < least:
            raise InputError(f"{directory}: cannot simulate with {name} = {value}. Give {least} or more.")
    if not _FEWEST_SAMPLES <= samples <= _MOST_SAMPLES:
        raise InputError(
            f"{directory}: cannot simulate with samples = {samples}. "
            f"Give {_FEWEST_SAMPLES} to {_MOST_SAMPLES:,}; a real cut has about 220,000."
        )


def _prepare(directory: Path, needed_bytes: int) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory}: exists and is not an empty folder. Name a new or empty one.")
    nearest = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    free = shutil.disk_usage(nearest).free
    if needed_bytes > free:
        raise InputError(
            f"{directory}: needs about {needed_bytes / 1e9:,.1f} GB and {free / 1e9:,.1f} GB are free. "
            "Ask for fewer cutters, cuts or samples."
        )
    directory.mkdir(parents=True, exist_ok=True)


def _write_cutter(
    directory: Path, number: int, cuts: int, samples: int, seed: int, progress: Callable[[str], None]
) -> None:
    name = f"c{number}"
    folder = directory / name / name
    folder.mkdir(parents=True)
    cutter = Cutter.draw(np.random.default_rng([seed, number, 0]), drifts=number % 2 == 1)
    lives = np.linspace(0, 1, cuts)
    for cut, life in enumerate(lives, start=1):
        rng = np.random.default_rng([seed, number, cut])
        length = round(samples * (1 + rng.uniform(-_LENGTH_SPREAD, _LENGTH_SPREAD)))
        # Adding zero turns -0.0 into 0.0.
        signals = record_cut(cutter, life, length, rng).round(3) + 0.0
        pl.DataFrame(list(signals), orient="col").write_csv(
            folder / f"c_{number}_{cut:03}.csv", include_header=False, float_precision=3
        )
        if cut == cuts or cut % max(1, 1_000_000 // samples) == 0:
            progress(f"Simulated {name}: cut {cut} of {cuts}")
    flutes = [f"flute_{flute}" for flute in range(1, FLUTES + 1)]
    wear = pl.DataFrame(np.array([cutter.wear_um(life) for life in lives]), schema=flutes, orient="row")
    wear.with_row_index("cut", offset=1).write_csv(folder.parent / f"{name}_wear.csv", float_precision=3)
