"""One simulated cut: three forces, three accelerations and acoustic emission."""

import numpy as np

from toolwear_ml.simulation.cutter import Array, Cutter
from toolwear_ml.simulation.forces import ANGLES, SPINDLE_HZ, revolution_forces

SAMPLE_RATE_HZ = 50_000

_AIR_SHARE, _RAMP_SHARE = 0.004, 0.016
_FORCE_NOISE_N = np.array([[1.0], [4.0], [1.2]])
_IDLE_VIBRATION_G = 0.075
_RINGING_G_PER_N = 0.0028
_SHAKING_G_PER_N = np.array([[0.002], [0.007], [0.004]])
_ZERO_OFFSET_N = np.array([2.5, 0.5, 0.0])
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
    creep = revolution.mean(axis=1) * np.array([0.5, 0.4, 0.1]) * (life * _CREEP_CYCLES % 1)
    noise = np.array([_slow_noise(rng, samples, hz=5_000) for _ in range(3)])
    forces = cutting + _FORCE_NOISE_N * noise * (0.4 + 0.6 * engagement)
    forces += (_ZERO_OFFSET_N + creep + cutter.drift(life))[:, None]

    vibration = _vibration(rng, cutter.chatter_gain * cutting)
    emission = cutter.emission_gain * engagement * _emission(rng, samples, wear.max())
    return np.vstack([forces, vibration, emission + rng.normal(0, 0.0003, samples)])


def _vibration(rng: np.random.Generator, forces: Array) -> Array:
    """The table shakes with the force, and the machine's modes ring harder while a tooth strikes."""
    samples = forces.shape[1]
    modes = [0.6 * _ringing(rng, samples, 17_000, 0.1) + 0.8 * _ringing(rng, samples, 4_000, 0.6) for _ in forces]
    load = np.linalg.norm(forces, axis=0)
    ringing = np.hypot(_IDLE_VIBRATION_G, _RINGING_G_PER_N * (load + load.mean()) / 2)
    return ringing * np.array(modes) + _SHAKING_G_PER_N * (forces - forces.mean(axis=1, keepdims=True))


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
