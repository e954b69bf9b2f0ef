"""The wear tracker: fitted on whole cutters, then run along a new one cut by cut."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.errors import InputError
from toolwear_ml.records import CutTable, stage_of
from toolwear_ml.rig import Rig
from toolwear_ml.tracker.design import Columns, Design
from toolwear_ml.tracker.estimator import REACH, Estimator, out_of_fold
from toolwear_ml.tracker.life import outlook
from toolwear_ml.tracker.opinion import Opinion, expectations
from toolwear_ml.tracker.regression import Regression
from toolwear_ml.tracker.stored import Array, Stored


class Tracker(Stored):
    """`fresh` serves a cutter until its first inspection, `inspected` after it; `clock` looks ahead."""

    rig: Rig
    design: Design
    sensor_share: float
    fresh: Estimator
    inspected: Estimator
    clock: Estimator
    opinion: Opinion | None = None

    def __repr__(self) -> str:
        return f"<Tracker: sensors carry {self.sensor_share:.0%} of the weight; {self.rig.brief}>"

    __str__ = __repr__

    @classmethod
    def fit(cls, table: CutTable, classifier_stage: pd.Series | None = None) -> Self:
        """`classifier_stage` is the classifiers' out-of-fold expected stage of each cut."""
        table = table.of(table.labelled_cutters)
        if table.labels.empty:
            raise InputError("No cutter has measured wear on a usable cut. Add a wear table to a cutter's folder.")
        design = Design.fit(table)
        columns, plain = _columns(design, table)
        levels, changes = Regression.fit(design, columns, False), Regression.fit(design, plain, True)
        clock = Estimator.fit(design, columns, Regression(changes.clock, changes.clock), inspected=True)
        tracker = cls(
            rig=table.rig,
            design=design,
            sensor_share=levels.share,
            fresh=Estimator.fit(design, columns, levels, inspected=False),
            inspected=Estimator.fit(design, plain, changes, inspected=True) if changes.share else clock,
            clock=clock,
        )
        if classifier_stage is None:
            return tracker
        stages, cutters = _aligned(classifier_stage, table), []
        for rows, (score, track) in zip(columns.cutters, out_of_fold(design, columns, levels), strict=True):
            spread = tracker.fresh.process.spread(track)
            cutters.append((stages[rows], expectations(score, spread, tracker._stage_limits), track.residual / spread))
        return tracker.model_copy(update={"opinion": Opinion.fit(cutters)})

    @property
    def uses_classifier(self) -> bool:
        return self.opinion is not None

    def predict(self, table: CutTable, risk: float = 0.1, classifier_stage: pd.Series | None = None) -> pd.DataFrame:
        """A row a usable cut. Each measured wear in the table is known from the next cut on."""
        if not 0 < risk < 1:
            raise InputError(f"The risk is a probability between 0 and 1, such as 0.1, not {risk}.")
        self.require_same_rig(table.rig)
        if table.summaries.index.empty:
            raise InputError("None of these cuts has a usable signal. `toolwear check` says what is wrong with them.")
        table = table.of(table.summaries.index.unique("cutter"))
        self.design.clock.require_inputs(table.labels)
        (columns, plain), stages = _columns(self.design, table), _aligned(classifier_stage, table)
        cutters = [self._follow(columns, plain, rows, stages[rows], risk) for rows in columns.cutters]
        rows = pd.concat(cutters).sort_index().set_axis(table.labels.index)
        return rows[rows.index.isin(table.summaries.index)].reset_index()

    def follow(self, table: CutTable, risk: float = 0.1, classifier_stage: pd.Series | None = None) -> pd.DataFrame:
        """Return the state after every cut, heard or not, with that cut's own measurement."""
        self.require_same_rig(table.rig)
        self.design.clock.require_inputs(table.labels)
        if table.summaries.empty:
            names = [signal.name for signal in self.design.signals.columns]
            table = replace(table, summaries=pd.DataFrame(np.nan, table.labels.index, names))
        (columns, plain), stages = _columns(self.design, table), _aligned(classifier_stage, table)
        cutters = [self._follow(columns, plain, rows, stages[rows], risk, True) for rows in columns.cutters]
        return pd.concat(cutters).sort_index().set_axis(table.labels.index).reset_index()

    @property
    def oldest_cut(self) -> float | None:
        """The largest cut number of any training cutter, where it is known."""
        clock = self.design.clock
        return None if clock.in_minutes else clock.oldest * clock.span

    def drivers(self, table: CutTable) -> pd.DataFrame:
        """How far each cut's estimate moves, in µm, when a channel is hidden and the clock stands in."""
        signals = self.design.signals.scaled(table)

        def wear_um(shown: pd.DataFrame) -> Array:
            return self.design.to_um(self.design.columns(table, shown).matrix @ self.fresh.blend)

        estimate, moves = wear_um(signals), {}
        for channel in self.design.signals.channels:
            hidden = signals * [np.nan if own.channel == channel else 1 for own in self.design.signals.columns]
            moves[channel] = estimate - wear_um(hidden)
        return pd.DataFrame(moves, table.labels.index)

    def to_json(self) -> str:
        return self.model_dump_json()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.model_validate_json(text)

    @property
    def _stage_limits(self) -> Array:
        return self.design.to_score(np.array(self.rig.stage_limits_um))

    def _follow(
        self,
        columns: Columns,
        plain: Columns,
        rows: NDArray[np.intp],
        stages: Array,
        risk: float,
        at_once: bool = False,
    ) -> pd.DataFrame:
        design = self.design
        unseen = replace(columns, measured=np.full_like(columns.measured, np.nan))
        score, spread = self.fresh.estimate(design, unseen, rows)
        if self.opinion:
            score = score + spread * self.opinion.shift(stages, expectations(score, spread, self._stage_limits))
        last_measured = pd.Series(columns.measured[rows]).ffill().shift().to_numpy()
        after = ~np.isnan(last_measured)
        if after.any():
            corrected, narrowed = self.inspected.estimate(design, plain, rows)
            score = np.where(after, np.maximum(corrected, last_measured), score)
            spread = np.where(after, np.minimum(narrowed, spread), spread)
        score = np.maximum(score, design.to_score(0))
        missing = np.isnan(columns.signals[rows]).sum(axis=1) / max(columns.signals.shape[1], 1)
        if self.sensor_share and missing.any():
            spread = spread + missing * np.maximum(self.clock.estimate(design, columns, rows)[1] - spread, 0)
        if at_once:
            measured = columns.measured[rows]
            score, spread = np.where(np.isnan(measured), [score, spread], [measured, np.minimum(spread, 0.01)])
        wear_um = design.to_um(score)
        found = {
            "wear_um": wear_um,
            "low_um": design.to_um(score - REACH * spread),
            "high_um": design.to_um(score + REACH * spread),
            "stage": np.array(self.rig.stage_names)[stage_of(wear_um, self.rig)],
        }
        life = outlook(design, self.clock, columns, rows, score, spread, self.rig.wear_limit_um, risk)
        return pd.DataFrame(found | life, rows)

    def require_same_rig(self, rig: Rig) -> None:
        remedy = "Use cuts from the rig that it was trained on, or train a model for this one."
        if not rig.has_channels_of(self.rig):
            raise InputError(
                f"These cuts have the channels {', '.join(rig.channels)}, "
                f"but the model was trained on {', '.join(self.rig.channels)}. {remedy}"
            )
        if not rig.has_rate_of(self.rig):
            theirs, ours = rig.sample_rate_hz, self.rig.sample_rate_hz
            raise InputError(
                f"These cuts have a sample rate of {theirs:g} Hz, but the model was trained at {ours:g} Hz. {remedy}"
            )


def _columns(design: Design, table: CutTable) -> tuple[Columns, Columns]:
    """For before the first inspection, and after it."""
    columns = design.columns(table)
    return columns, design.unzeroed().columns(table) if design.signals.zeroed else columns


def _aligned(classifier_stage: pd.Series | None, table: CutTable) -> Array:
    if classifier_stage is None or classifier_stage.empty:
        return np.full(len(table.labels), np.nan)
    return classifier_stage.reindex(table.labels.index).to_numpy(float)
