"""The test of whether a stored thing is in use, and what is found not to be."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

# A kind that is not named here is never removed. `registered` is left out on purpose: it answers without MLflow.
RESULT_KINDS = (
    *("cleaned_signals", "domain_features", "gasf_images", "wear_labels", "synthetic_windows", "networks"),
    *("stage_classifier", "classifier_evaluation", "wear_tracker", "champion_model", "evaluation_report"),
    *("experiment_comparison", "opinions", "fleet_status"),
)
DIGESTS, FAILURES, CHECKPOINTS = "digests", "failures", "checkpoints"
_SECONDS_TO_FINISH_A_DRAFT = 600


@dataclass
class Usage:
    """In use are `names`, as `kind/version` or `kind/*`, and whatever has been written or asked for `since` then."""

    since: float
    names: set[str] = field(default_factory=set)

    def covers(self, name: str, used_at: float = 0) -> bool:
        return used_at >= self.since or name in self.names or f"{name.partition('/')[0]}/*" in self.names

    def may_be_unfinished(self, written_at: float) -> bool:
        """Return whether something half-written may still have a writer. Sensors and `predict` write outside runs."""
        return written_at >= min(self.since, time.time() - _SECONDS_TO_FINISH_A_DRAFT)


@dataclass(frozen=True)
class Unused:
    """`remove` returns False if it has come into use since it was found."""

    kind: str
    place: str
    size: int
    remove: Callable[[], bool] = field(repr=False, compare=False)
