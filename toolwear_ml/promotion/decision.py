"""Whether a newly trained model replaces the champion."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from toolwear_ml.errors import InputError
from toolwear_ml.promotion.evidence import WEAR, Record, has_dwindled, lost_evidence, new_cutters, pair
from toolwear_ml.rig import Rig

# Clearly worse is by this share of the no-sensor error, and by this share of the wear limit or longest life.
_CLEARLY_WORSE, _NOTICEABLE = 0.25, 0.01
# A measurement that has moved by this share of the wear limit was not merely rounded.
_MOVED = 0.1

AskChampion = Callable[[list[str]], pd.DataFrame | pd.Series]


@dataclass(frozen=True)
class Decision:
    """`cutters` and the errors of wear are those of the comparison with the champion, if there was one.

    `outgrown` says that it won on cutters that no earlier champion was scored on, so those bind it no longer.
    """

    promote: bool
    reason: str
    cutters: list[str] = field(default_factory=list)
    candidate_mae_um: float | None = None
    champion_mae_um: float | None = None
    outgrown: bool = False


@dataclass(frozen=True)
class _Comparison:
    """Two models' mean absolute errors on the cuts that both held out, against today's labels."""

    cuts: int
    cutters: list[str]
    new: float
    old: float
    unit: str

    @classmethod
    def of(cls, rows: pd.DataFrame, unit: str) -> Self:
        return cls(
            len(rows), sorted(set(rows["cutter"])), _error(rows, "estimate"), _error(rows, "estimate_then"), unit
        )

    def exceeds(self, margin: float) -> bool:
        # Rounding must not turn a tie into a defeat.
        return self.new > (1 + margin) * self.old + 1e-9

    def describe(self, whose: str, margin: float) -> str:
        return (
            f"its mean error is {self.new:.2f} {self.unit} against {whose} {self.old:.2f} {self.unit} on the same "
            f"{_counted(self.cuts, 'cut')} of {_counted(len(self.cutters), 'cutter')}, "
            f"{'above' if self.exceeds(margin) else 'within'} the {(1 + margin) * self.old:.2f} {self.unit} "
            f"that a margin of {100 * margin:g}% allows."
        )


def label_versions(labels: pd.DataFrame) -> dict[str, str]:
    """A hash of each labelled cutter's measured wear. Unmeasured cuts and conditions do not count."""
    versions = {}
    for cutter, wear in labels["wear_um"].dropna().sort_index().groupby("cutter"):
        nanometres = (wear * 1000).round()
        rows = np.column_stack([wear.index.get_level_values("cut"), nanometres]).astype("<i8")
        versions[str(cutter)] = hashlib.sha256(rows.tobytes()).hexdigest()[:16]
    return versions


def decide(
    candidate: Record,
    champion: Record | None,
    margin: float,
    earlier: Mapping[str, Record] | None = None,
    before_rollback: Sequence[Record] = (),
    ask_champion: AskChampion | None = None,
) -> Decision:
    """Return whether the candidate ships, and why. Its truths are today's labels.

    `margin` is the share by which its error may exceed the champion's, and that of each `earlier` champion, by
    version. If the champion was rolled back to, `before_rollback` has the models that there were at that time.
    `ask_champion` returns the champion's uninspected rows, by cutter and cut, for cutters that it never saw.
    Two models that both score wear and both learnt from lives are compared on each.
    """
    if not 0 <= margin < np.inf:
        raise InputError(f"The promotion margin is a share of zero or more, such as 0.05, not {margin}.")
    own = [candidate.by(measure) for measure in candidate.measures]
    for record in own:
        rows = record.predictions
        rows = rows if len(own) == 1 else rows.dropna(subset=record.measure.truth)
        if broken := (~np.isfinite(rows[record.measure.estimate].to_numpy(float))).sum():
            return _refused(f"{broken} of its {len(rows)} predictions are not finite numbers.")
    warning = _warning(_worse_than_no_sensor(own[0], margin))
    if champion is None:
        return Decision(True, f"Promoted: there is no champion to compare it with.{warning}")
    if candidate.rig.simulated and not champion.rig.simulated:
        return _refused("a model of simulated cutters never displaces one of real cutters.")
    known = [record for record in before_rollback if _is_alike(record, candidate)]
    if known and not any(new_cutters(each, [other.by(each.measure) for other in known]) for each in own):
        return _refused("the champion was rolled back to, and no new labelled cutter has arrived since.")
    if champion.rig.simulated and not candidate.rig.simulated:
        return Decision(True, f"Promoted: it is of real cutters, and the champion is of simulated ones.{warning}")
    if difference := _rig_difference(champion.rig, candidate.rig):
        return _refused(f"the champion is for another rig ({difference}). Give each rig a home of its own.")
    first, *others = champion.measures
    decisions = [
        _against(candidate.by(measure), champion.by(measure), margin, earlier or {}, ask_champion)
        for measure in (first, *(each for each in others if each in candidate.measures))
    ]
    if refusals := [each for each in decisions if not each.promote]:
        return refusals[0]
    also = "".join(f" For cuts left,{each.reason.removeprefix('Promoted:')}" for each in decisions[1:])
    # Wear that the champion never scored has been compared with nothing.
    also += warning if own[0].measure != first else ""
    return replace(decisions[0], reason=decisions[0].reason + also, outgrown=any(each.outgrown for each in decisions))


def _against(
    candidate: Record, champion: Record, margin: float, earlier: Mapping[str, Record], ask_champion: AskChampion | None
) -> Decision:
    """Return the decision by the one measure that both records are set to."""
    blind = _worse_than_no_sensor(candidate, margin)
    comparison = _compare(candidate, champion)
    if isinstance(comparison, str):
        return _refused(f"it cannot be compared with the champion, since {comparison}")
    if lost := lost_evidence(candidate, champion):
        return _refused(f"it has lost {lost}. Check that the data folder is whole.")

    outgrown = False
    if comparison.exceeds(margin) and ask_champion:
        wider = _compare_with_new_cutters(candidate, champion, ask_champion)
        if wider and not wider.exceeds(0):
            comparison, outgrown = wider, True
    outcome = comparison.describe("the champion's", margin)
    if comparison.exceeds(margin):
        objection: str | None = outcome
    elif blind and not (_worse_than_no_sensor(champion, margin) and comparison.new < comparison.old):
        objection = blind
    else:
        alike = {name: each.by(candidate.measure) for name, each in earlier.items() if _is_alike(each, candidate)}
        objection = _drift(candidate, champion, comparison, alike, margin)
    reason = f"Not promoted: {objection}" if objection else f"Promoted: {outcome}{_warning(blind)}"
    new_um, old_um = (comparison.new, comparison.old) if candidate.measure == WEAR else (None, None)
    return Decision(not objection, reason, comparison.cutters, new_um, old_um, outgrown)


def _warning(blind: str | None) -> str:
    return f" Be wary of it: {blind}" if blind else ""


def _refused(why: str) -> Decision:
    return Decision(False, f"Not promoted: {why}")


def _compare(candidate: Record, other: Record) -> _Comparison | str:
    """Return the comparison, or why there is none."""
    rows = pair(candidate, other)
    if rows.empty:
        return "they have no measured cut in common."
    moved = (rows["truth"] - rows["truth_then"]).abs() > _MOVED * other.span
    if moved.groupby(rows["cutter"]).mean().mean() > 0.5:
        return (
            f"{moved.sum()} of the {len(rows)} {other.measure.items} that they share have changed by over "
            f"{_MOVED:.0%} of {other.measure.span}, as if these were other cutters under the same names."
        )
    return _Comparison.of(rows, other.measure.unit)


def _compare_with_new_cutters(candidate: Record, champion: Record, ask_champion: AskChampion) -> _Comparison | None:
    """Return the comparison on the newer cutters too, so that a champion's luck on its own few does not last for ever.

    One new cutter shows nothing: the model that holds it out has learnt from the champion's own cutters.
    """
    if len(names := new_cutters(candidate, [champion])) < 2:
        return None
    rows = candidate.measured[candidate.measured["cutter"].isin(names)]
    asked = pd.DataFrame(ask_champion(names)).reindex(columns=[candidate.measure.estimate])
    rows = rows.join(asked.set_axis(["estimate_then"], axis=1), on=["cutter", "cut"]).dropna(subset="estimate_then")
    return _Comparison.of(pd.concat([pair(candidate, champion), rows]), candidate.measure.unit)


def _drift(
    candidate: Record, champion: Record, step: _Comparison, earlier: Mapping[str, Record], margin: float
) -> str | None:
    """Return how small steps have added up, if the candidate takes one more of them."""
    beaten = {}
    for version, record in earlier.items():
        if len(candidate.measured) < len(champion.measured) and has_dwindled(candidate, record):
            return (
                f"it has {len(candidate.measured)} {candidate.measure.items}, where version {version} had "
                f"{len(record.measured)}. Check that the data folder is whole."
            )
        if step.exceeds(0) and isinstance(found := _compare(candidate, record), _Comparison) and found.exceeds(margin):
            beaten[version] = found
    if not beaten:
        return None
    best = max(beaten, key=lambda version: beaten[version].new - beaten[version].old)
    whose = f"version {best}'s"
    return f"it has drifted from the best on these cutters: {beaten[best].describe(whose, margin)}"


def _worse_than_no_sensor(record: Record, margin: float) -> str | None:
    rows = record.measured.dropna(subset="blind")
    error, blind = _error(rows, "estimate"), _error(rows, "blind")
    if error - blind > max(max(margin, _CLEARLY_WORSE) * blind, _NOTICEABLE * record.span):
        unit = record.measure.unit
        return (
            f"its mean error of {error:.2f} {unit} is clearly worse than the {blind:.2f} {unit} with no sensor at all."
        )
    return None


def _error(rows: pd.DataFrame, estimate: str) -> float:
    return float((rows[estimate] - rows["truth"]).abs().mean())


def _is_alike(record: Record, other: Record) -> bool:
    return record.rig.simulated == other.rig.simulated and not _rig_difference(record.rig, other.rig)


def _rig_difference(old: Rig, new: Rig) -> str | None:
    if not old.has_channels_of(new):
        return f"channels {', '.join(old.channels)}, not {', '.join(new.channels)}"
    if not old.has_rate_of(new):
        return f"{old.sample_rate_hz:g} Hz, not {new.sample_rate_hz:g} Hz"
    return None


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
