"""From a cutter's history to keep, inspect or replace, with the reason."""

from toolwear_ml.verdict.rule import Assessment, assess

__all__ = ["Assessment", "assess"]
