"""Compares our images with those of pyts, the library that the GASF paper used."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from numpy.typing import NDArray

from toolwear_ml.views.images import gasf_of_vectors

_IMAGES_A_CUT = 4
_PYTS = """
import sys
import numpy as np
from pyts.image import GramianAngularField
windows = np.load(sys.argv[1])
np.savez(sys.argv[2], *(GramianAngularField(int(sys.argv[3])).transform(windows[name]) for name in windows))
"""


def gaps_from_pyts(cuts: Sequence[tuple[NDArray[np.float32], NDArray[np.float32]]]) -> list[float]:
    """Return the largest difference in each of a few images of each cut, given its windows and its stored vectors."""
    windows, vectors = [], []
    for own_windows, own_vectors in cuts:
        whole = np.isfinite(own_windows).all(axis=-1)
        if whole.any():
            windows.append(own_windows[whole][:_IMAGES_A_CUT].astype(float))
            vectors.append(own_vectors[whole][:_IMAGES_A_CUT])
    if not windows:
        return []
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "windows.npz"), Path(folder, "images.npz")
        np.savez(given, *windows)
        # Importing pyts compiles for half a minute, which only a process of its own can turn off.
        command = [sys.executable, "-W", "ignore", "-c", _PYTS, str(given), str(made), str(vectors[0].shape[-1])]
        subprocess.run(command, check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
        with np.load(made) as images:
            theirs = np.concatenate(list(images.values()))
    ours = gasf_of_vectors(torch.from_numpy(np.concatenate(vectors))).numpy()
    return np.abs(ours - theirs).max(axis=(1, 2)).tolist()
