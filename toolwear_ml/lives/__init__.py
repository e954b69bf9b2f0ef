"""Cuts left and a verdict, learnt from when tools were changed and why."""

from toolwear_ml.lives.model import AnyTracker, LifeTracker, fit_tracker

__all__ = ["AnyTracker", "LifeTracker", "fit_tracker"]
