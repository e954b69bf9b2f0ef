"""A verdict on one new cut, for a caller that keeps the earlier cuts' summaries itself; or a network's stage."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema

from toolwear_ml.data.table import with_summaries
from toolwear_ml.errors import InputError
from toolwear_ml.operations import OPERATION
from toolwear_ml.promotion.decision import label_versions
from toolwear_ml.records import PARTLY_MEASURED, CleanedCut, CutTable, Fault, Reading, Recording, stacked
from toolwear_ml.rig import Rig
from toolwear_ml.serving.model import WearModel
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.windows import spindle_speeds
from toolwear_ml.tools import Change, Tools, cut_index

if TYPE_CHECKING:
    from toolwear_ml.serving.stages import StageModel


def _checked_as(hint: Any) -> GetPydanticSchema:
    """Return an annotation that validates by a hint from which MLflow could make no signature."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(hint))


# Or a million bad samples would make a million errors.
_FAIL_FAST = Field(fail_fast=True)
_Samples = dict[str, Annotated[list[float | None], _FAIL_FAST]]


class Cut(BaseModel):
    """`summary` is as a response gave it. Wear is measured after the cut: on every flute, or else on some."""

    model_config = ConfigDict(extra="forbid")

    cut: int
    summary: dict[str, float | None] | None = None
    conditions: dict[str, Any] | None = None
    wear_um: float | None = None
    wear_at_least_um: float | None = None


class Request(Cut):
    """The new cut comes as `signals`, a list of samples for each channel, or as its `summary`.

    `conditions` also stand for any earlier cut that gives none of its own, except `minutes` and, where the model
    knows several, the `operation`.
    """

    cutter: str | None = None
    signals: Annotated[dict[str, list[float | None]] | None, _checked_as(_Samples | None)] = None
    sample_rate_hz: float | None = None
    wear_limit_um: float | None = Field(default=None, ge=5, le=10_000)
    earlier: Annotated[list[Cut] | None, _checked_as(Annotated[list[Cut], _FAIL_FAST] | None)] = None
    changed_after: int | None = None
    released: bool | None = None


class StageRequest(BaseModel):
    """Of the `conditions` only `spindle_rpm` counts: an image spans a number of revolutions."""

    model_config = ConfigDict(extra="forbid")

    signals: Annotated[dict[str, list[float | None]], _checked_as(_Samples)]
    cutter: str | None = None
    cut: int | None = None
    conditions: dict[str, Any] | None = None
    sample_rate_hz: float | None = None


class StageAnswer(BaseModel):
    cutter: str | None = None
    cut: int | None = None
    stage: str | None = None
    probabilities: dict[str, float] | None = None
    faults: list[str]
    recipe: str
    simulated: bool
    model_version: int | None = None
    scored_at: str | None = None


def answer_stage(model: "StageModel", request: StageRequest) -> StageAnswer:
    rig = model.rig
    rig.require_same(rig.model_copy(update={"sample_rate_hz": request.sample_rate_hz}))
    (rpm,) = spindle_speeds(_conditions([request.conditions or {}]), rig).values()
    found = model.classify(_cleaned(rig, request.signals), rpm)
    return StageAnswer(cutter=request.cutter, cut=request.cut, recipe=model.recipe, simulated=rig.simulated, **found)


def answer(model: WearModel, request: Request, released: Collection[str] = ()) -> dict[str, Any]:
    """Return the row of the request's cut. `released` are the versions of labels that need no screening."""
    model.rig.require_same(model.rig.model_copy(update={"sample_rate_hz": request.sample_rate_hz}))
    if (request.signals is None) == (request.summary is None):
        raise InputError("Give the new cut either as `signals` or as `summary`.")
    cutter, cuts = request.cutter or "cutter", [*sorted(request.earlier or [], key=lambda each: each.cut), request]
    labels, faults = _labels(model, cutter, cuts), _lower_bounds(cutter, cuts)
    summaries = {(cutter, each.cut): _checked(model, each.cut, each.summary) for each in cuts if each.summary}
    if request.signals is not None:
        cut, key = _cleaned(model.rig, request.signals), (cutter, request.cut)
        summaries[key] = model.summarise(cut, spindle_speeds(labels, model.rig)[key])
        faults += [replace(fault, cutter=cutter, cut=request.cut) for fault in cut.faults]
    rig = model.rig.model_copy(update={"wear_limit_um": request.wear_limit_um or model.rig.wear_limit_um})
    tools = Tools(() if request.changed_after is None else (Change(cutter, request.changed_after),))
    table = with_summaries(CutTable(rig, tools.split(labels), stacked([]), tools), summaries, faults)
    rows = model.assess(table, label_versions(table.labels).values() if request.released else released).rows
    summary = summaries.get((cutter, request.cut), {})
    return rows.tail(1).replace({np.nan: None}).to_dict("records")[0] | {
        "simulated": model.rig.simulated,
        "summary": {name: value if np.isfinite(value) else None for name, value in summary.items()},
    }


def _labels(model: WearModel, cutter: str, cuts: list[Cut]) -> pd.DataFrame:
    numbers, (*earlier, new) = [each.cut for each in cuts], cuts
    if repeated := [cut for cut, count in Counter(numbers).items() if count > 1]:
        raise InputError(f"Cut {repeated[0]} is given twice.")
    if numbers != sorted(numbers) or not 0 <= numbers[0] <= new.cut < 2**53:
        raise InputError(f"Cuts are numbered from 0 or 1, and `earlier` holds only those before cut {new.cut}.")
    for each in cuts:
        for name, wear in (("wear_um", each.wear_um), ("wear_at_least_um", each.wear_at_least_um)):
            if wear and not 1 <= wear <= 100 * model.rig.limit_um:
                raise InputError(f"`{name}` of cut {each.cut} is {wear:g}. Give the worst flute's wear in µm.")
    operations = model.envelope.operations
    passing = ("minutes", OPERATION) if operations and len(operations.levels) > 1 else ("minutes",)
    lasting = {name: value for name, value in (new.conditions or {}).items() if name not in passing}
    rows = [*(lasting | (each.conditions or {}) for each in earlier), new.conditions or {}]
    wear_um = np.array([each.wear_um for each in cuts], dtype=float)
    return _conditions(rows).set_axis(cut_index((cutter, cut) for cut in numbers)).assign(wear_um=wear_um)


def _conditions(rows: list[dict[str, Any]]) -> pd.DataFrame:
    if not all(isinstance(value, str | int | float | None) for row in rows for value in row.values()):
        raise InputError("Each cutting condition is one number or one text.")
    return pd.DataFrame(rows, index=range(len(rows)))


def _lower_bounds(cutter: str, cuts: list[Cut]) -> list[Fault]:
    return [
        Reading(PARTLY_MEASURED, f"The wear at cut {each.cut} is at least {wear:g} µm.", cutter, each.cut, wear_um=wear)
        for each in cuts
        if (wear := each.wear_at_least_um) and each.wear_um is None
    ]


def _cleaned(rig: Rig, signals: dict[str, list[float | None]]) -> CleanedCut:
    rig.require_same(rig.model_copy(update={"channels": tuple(signals)}))
    if len(lengths := {len(samples) for samples in signals.values()}) > 1:
        raise InputError(f"Every channel needs as many samples, but they have {min(lengths)} to {max(lengths)}.")
    with np.errstate(over="ignore"):
        values = np.array([signals[name] for name in rig.channels], dtype=np.float32)
    return clean(
        Recording(rig.channels, values, sample_rate_hz=rig.sample_rate_hz), rig.spindle_rpm, rig.split_cuts is not None
    )


def _checked(model: WearModel, cut: int, given: dict[str, float | None]) -> dict[str, float]:
    if absent := [name for name in model.rig.channels if not any(key.startswith(f"{name}_") for key in given)]:
        raise InputError(
            f"The summary of cut {cut} has nothing on {', '.join(absent)}. Send it as the response gave it."
        )
    return {name: np.nan if value is None else value for name, value in given.items()}
