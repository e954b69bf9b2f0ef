"""The stage classifiers' output as a second opinion, kept only where it clearly helps."""

from typing import Self

import numpy as np
from scipy.special import ndtr

from toolwear_ml.tracker.stored import Array, Stored

_REQUIRED_GAIN = 0.05
_REQUIRED_SHARE_OF_CUTTERS = 0.75


def surprise(offered: Array, score: Array, spread: Array, limits: Array) -> Array:
    """The classifiers' expected stage less the tracker's own; zero where they offer nothing."""
    expected = ndtr((score[:, None] - limits) / spread[:, None]).sum(axis=1)
    return np.nan_to_num(np.clip(offered, 0, len(limits)) - expected)


class Opinion(Stored):
    """A surprise of one stage moves the score by `pull` spreads."""

    pull: float

    @classmethod
    def fit(cls, cutters: list[tuple[Array, Array]]) -> Self | None:
        """From each cutter's surprises and out-of-fold errors in spreads; judged on cutters left out."""
        cutters = [(surprises, errors) for surprises, errors in cutters if surprises.any()]
        if len(cutters) < 2:
            return None
        moments = np.array([[surprises @ errors, surprises @ surprises + 1] for surprises, errors in cutters])
        others = moments.sum(axis=0) - moments
        pulls = np.maximum(others[:, 0] / others[:, 1], 0)
        before = np.array([np.abs(errors).sum() for _, errors in cutters])
        after = np.array(
            [np.abs(errors - pull * surprises).sum() for pull, (surprises, errors) in zip(pulls, cutters, strict=True)]
        )
        if after.sum() > (1 - _REQUIRED_GAIN) * before.sum() or (after < before).mean() < _REQUIRED_SHARE_OF_CUTTERS:
            return None
        return cls(pull=moments[:, 0].sum() / moments[:, 1].sum())
