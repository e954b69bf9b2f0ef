import numpy as np


def roughness(samples, sample_rate_hz):
    return np.abs(np.diff(samples)).mean()


def fit(inputs, scores):
    return {"inputs": inputs, "scores": scores}


def predict(state, inputs):
    return [state["scores"][np.abs(state["inputs"] - row).sum(axis=1).argmin()] for row in inputs]


def slopes(windows):
    return windows.diff(dim=-1).abs().log1p()


def repeat(items, stages, random):
    most = np.bincount(stages).max()
    chosen = np.concatenate([random.choice(np.flatnonzero(stages == stage), most) for stage in np.unique(stages)])
    return items[chosen], stages[chosen]
