import numpy as np


def roughness(samples, sample_rate_hz):
    return np.abs(np.diff(samples)).mean()


def slopes(windows):
    return windows.diff(dim=-1).abs().log1p()


def repeat(items, stages, random):
    most = np.bincount(stages).max()
    chosen = np.concatenate([random.choice(np.flatnonzero(stages == stage), most) for stage in np.unique(stages)])
    return items[chosen], stages[chosen]
