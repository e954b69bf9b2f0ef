"""One simulated cut: three forces, three accelerations and acoustic emission."""

import numpy as np

from toolwear_ml.simulation.cutter import Array, Cutter
from toolwear_ml.simulation.forces import ANGLES, SPINDLE_HZ, revolution_forces

SAMPLE_RATE_HZ = 50_000

_AIR_SHARE, _RAMP_SHARE = 0.004, 0.016
_FORCE_NOISE_N = np.array([[0.8], [2.5], [1.0]])
_IDLE_VIBRATION_G = 0.075
_VIBRATION_G_PER_N = np.array([[0.0055], [0.006], [0.0068]])
_CREEP_CYCLES = 10


def record_cut(cutter: Cutter, life: float, samples: int, rng: np.random.Generator) -> Array:
    """`(7, samples)`: Fx, Fy, Fz (N), Vx, Vy, Vz (g) and AE-RMS (V)."""
    wear = cutter.wear_um(life)
    revolution = cutter.force_gain * rng.lognormal(0, 0.03) * revolution_forces(wear, cutter.run_out)
    turns = rng.random() + np.arange(samples) * SPINDLE_HZ / SAMPLE_RATE_HZ
    from_nearer_end = 0.5 - np.abs(np.linspace(-0.5, 0.5, samples))
    engagement = np.clip((from_nearer_end - _AIR_SHARE) / _RAMP_SHARE, 0, 1)
    hardness = 1 + 0.05 * _slow_noise(rng, samples, hz=100)
    at_angle = (turns * len(ANGLES)).astype(int) % len(ANGLES)
    cutting = revolution[:, at_angle] * (engagement * hardness)

    # The zero creeps as the dynamometer warms, and is reset about every tenth of a life.
    creep = revolution.mean(axis=1) * np.array([1.0, 0.3, 0.1]) * (0.5 + life * _CREEP_CYCLES % 1)
    noise = np.array([_ringing(rng, samples, hz=700, damping=0.7) for _ in range(3)])
    forces = cutting + _FORCE_NOISE_N * noise * (0.4 + 0.6 * engagement)
    forces += (creep + cutter.drift(life))[:, None]

    impacts = np.linalg.norm(cutting, axis=0) * cutter.chatter_gain * _VIBRATION_G_PER_N
    vibration = [_vibration(rng, axis, tooth) for axis, tooth in zip(impacts, cutting, strict=True)]
    emission = cutter.emission_gain * engagement * _emission(rng, samples, wear.max())
    return np.vstack([forces, *vibration, emission + rng.normal(0, 0.0003, samples)])


def _vibration(rng: np.random.Generator, impacts: Array, force: Array) -> Array:
    """The machine's modes ring all the time, and harder while a tooth strikes; the table follows the force."""
    samples = len(force)
    modes = 0.6 * _ringing(rng, samples, 17_000, 0.1) + 0.8 * _ringing(rng, samples, 6_000, 0.6)
    return np.hypot(_IDLE_VIBRATION_G, 0.7 * impacts) * modes + 0.003 * (force - force.mean())


def _emission(rng: np.random.Generator, samples: int, worst_um: float) -> Array:
    """A slow, bursty envelope whose level hardly moves until the edge breaks down."""
    breakdown = 1 / (1 + np.exp((185 - worst_um) / 8))
    return 0.108 * np.exp(0.33 * _slow_noise(rng, samples, hz=400)) + 0.09 * breakdown


def _ringing(rng: np.random.Generator, samples: int, hz: float, damping: float) -> Array:
    """Noise of unit variance that has passed through one damped mode."""
    per_sample = 2 * np.pi * hz / SAMPLE_RATE_HZ
    phase = per_sample * np.arange(round(4 / (damping * per_sample)))
    response = np.exp(-damping * phase) * np.cos(phase)
    white = rng.standard_normal(samples + len(response) - 1)
    return np.convolve(white, response / np.linalg.norm(response), "valid")


def _slow_noise(rng: np.random.Generator, samples: int, hz: float) -> Array:
    position = np.arange(samples) * hz / SAMPLE_RATE_HZ
    knots = rng.standard_normal(int(position[-1]) + 2)
    return np.interp(position, np.arange(len(knots)), knots)
