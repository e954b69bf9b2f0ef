"""Wear in micrometres, cuts left and a verdict, from a cutter's cuts so far."""

from toolwear_ml.tracker.model import Tracker

__all__ = ["Tracker"]
