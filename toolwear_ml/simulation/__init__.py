"""Simulated milling cutters in PHM 2010's published layout."""

from toolwear_ml.simulation.writer import simulate

__all__ = ["simulate"]
