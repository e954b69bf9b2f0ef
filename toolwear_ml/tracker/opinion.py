"""The stage classifiers' output as a second opinion, kept only where it clearly helps."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import ndtr

from toolwear_ml.tracker.stored import Array, Stored

_REQUIRED_GAIN = 0.05
_REQUIRED_SHARE_OF_CUTTERS = 0.75


def expectations(score: Array, spread: Array, limits: Array) -> Array:
    """What the tracker knows of each cut's stage without the classifiers, as regressors."""
    stage = ndtr((score[:, None] - limits) / spread[:, None]).sum(axis=1)
    return np.c_[np.ones_like(score), stage, score]


class Opinion(Stored):
    """`usual` predicts the classifiers' output from the tracker's; a stage more moves the score `pull` spreads."""

    usual: Array
    pull: float

    @classmethod
    def fit(cls, cutters: Sequence[tuple[Array, ...]]) -> Self | None:
        """From each cutter's offered stages, `expectations` and errors in spreads; judged on cutters left out."""
        cutters = [tuple(part[np.isfinite(own[0] + own[2])] for part in own) for own in cutters]
        cutters = [own for own in cutters if len(own[0])]
        if len(cutters) < 2:
            return None
        before, after = np.zeros((2, len(cutters)))
        for number, (offered, expected, errors) in enumerate(cutters):
            shift = cls._solve([*cutters[:number], *cutters[number + 1 :]]).shift(offered, expected)
            before[number], after[number] = np.abs(errors).sum(), np.abs(errors - shift).sum()
        helps = after.sum() < (1 - _REQUIRED_GAIN) * before.sum()
        return cls._solve(cutters) if helps and (after < before).mean() >= _REQUIRED_SHARE_OF_CUTTERS else None

    def shift(self, offered: Array, expected: Array) -> Array:
        """In spreads; zero where nothing is offered."""
        return self.pull * np.where(np.isfinite(offered), offered - expected @ self.usual, 0)

    @classmethod
    def _solve(cls, cutters: Sequence[tuple[Array, ...]]) -> Self:
        offered, expected, errors = (np.concatenate(parts) for parts in zip(*cutters, strict=True))
        usual = np.linalg.lstsq(expected, offered, rcond=1e-3)[0]
        surprise = offered - expected @ usual
        return cls(usual=usual, pull=max(surprise @ errors / (surprise @ surprise + 1), 0))
