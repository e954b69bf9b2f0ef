"""Milling forces over one revolution, as a dynamometer reads them.

The constants are a least-squares fit to PHM 2010's force statistics against measured wear, and to the
tooth-passing harmonics of one of its cuts. They reproduce those numbers; they are not material data.
"""

import numpy as np

from toolwear_ml.simulation.cutter import FLUTES, Array

SPINDLE_HZ = 10_400 / 60
ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)

_ENTRY_ANGLE, _CONTACT_ANGLE = 1.31, 1.17
# Tangential, radial and axial.
_SHEARING_N = np.array([12.0, 1.0, 3.4])
_RUBBING_N = np.array([43.0, 70.0, 48.0])
_HALF_RUBBING_UM = np.array([130.0, 132.0, 117.0])
_RUBBING_STEEPNESS = np.array([8.0, 6.3, 3.9])
# X, Y and Z.
_NATURAL_HZ = np.array([1240.0, 1850.0, 640.0])
_DAMPING = np.array([0.08, 0.08, 0.21])


def revolution_forces(wear_um: Array, run_out: Array) -> Array:
    """`(3, angles)`: Fx, Fy and Fz in newtons at each of `ANGLES`, from each flute's wear and run-out."""
    angle = (ANGLES - 2 * np.pi * np.arange(FLUTES)[:, None] / FLUTES) % (2 * np.pi)
    # A helical edge rolls into the workpiece and out again.
    contact = np.sin(np.pi * np.clip((angle - _ENTRY_ANGLE) / _CONTACT_ANGLE, 0, 1)) ** 2
    # A flute takes its own feed, and whatever the one before it left standing.
    chip = (1 + run_out - np.roll(run_out, 1))[:, None] * np.sin(angle)
    rubbing = _RUBBING_N / (1 + (_HALF_RUBBING_UM / wear_um[:, None]) ** _RUBBING_STEEPNESS)
    tangential, radial, axial = contact * (_SHEARING_N[:, None, None] * chip + rubbing.T[:, :, None])
    x = radial * np.sin(angle) - tangential * np.cos(angle)
    y = radial * np.cos(angle) + tangential * np.sin(angle)
    return _through_dynamometer(np.sum([x, y, axial], axis=1))


def _through_dynamometer(forces: Array) -> Array:
    spectrum = np.fft.rfft(forces)
    ratio = np.arange(spectrum.shape[1]) * SPINDLE_HZ / _NATURAL_HZ[:, None]
    return np.fft.irfft(spectrum / (1 - ratio**2 + 2j * _DAMPING[:, None] * ratio))
