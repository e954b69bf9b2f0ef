"""A verdict on one new cut, for a caller that keeps the earlier cuts' summaries itself."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from toolwear_ml.data.labels import cut_index
from toolwear_ml.errors import InputError
from toolwear_ml.records import CleanedCut, CutTable, Fault, Recording
from toolwear_ml.serving.model import WearModel
from toolwear_ml.signals.cleaning import clean
from toolwear_ml.signals.windows import spindle_speeds


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class EarlierCut(_Message):
    """`summary` as an earlier response gave it. `wear_um` is an inspection made after that cut."""

    cut: int
    summary: dict[str, float | None] | None = None
    conditions: dict[str, Any] | None = None
    wear_um: float | None = None


class Request(_Message):
    """The new cut comes as `signals`, a list of samples for each channel, or as its `summary`.

    `conditions` also stand for any earlier cut that gives none of its own, except `minutes`.
    """

    cut: int
    cutter: str | None = None
    signals: dict[str, list[float | None]] | None = None
    summary: dict[str, float | None] | None = None
    sample_rate_hz: float | None = None
    wear_limit_um: float | None = Field(default=None, ge=5, le=10_000)
    conditions: dict[str, Any] | None = None
    earlier: list[EarlierCut] | None = None


def answer(model: WearModel, request: Request) -> dict[str, Any]:
    cutter, earlier = request.cutter or "cutter", sorted(request.earlier or [], key=lambda each: each.cut)
    if request.sample_rate_hz is not None:
        model.tracker.require_same_rig(model.rig.model_copy(update={"sample_rate_hz": request.sample_rate_hz}))
    labels = _labels(model, request, cutter, earlier)
    faults: tuple[Fault, ...] = ()
    if (request.signals is None) == (request.summary is None):
        raise InputError("Give the new cut either as `signals` or as `summary`.")
    if request.signals is None:
        summary = _checked(model, request.cut, request.summary)
    else:
        cut = _cleaned(model, request.signals)
        summary, faults = (
            model.summarise(cut, spindle_speeds(labels, model.rig)[cutter, request.cut]),
            cut.faults,
        )
    if not np.isfinite(list(summary.values())).any():
        raise InputError(
            f"Cut {request.cut} is unusable: {'; '.join(fault.message for fault in faults) or 'it is empty'}."
        )
    rows = {each.cut: _checked(model, each.cut, each.summary) for each in earlier if each.summary}
    rows[request.cut] = summary
    summaries = pd.DataFrame(list(rows.values()), index=cut_index([(cutter, cut) for cut in rows]), dtype=float)
    rig = model.rig.model_copy(update={"wear_limit_um": request.wear_limit_um or model.rig.wear_limit_um})
    verdicts, warnings = model.assess(CutTable(rig, labels, summaries), released={})
    faults += tuple(fault for fault in warnings if fault.cut in (None, request.cut))
    return verdicts.to_dict("records")[-1] | {
        "simulated": model.rig.simulated,
        "faults": [fault.message for fault in faults],
        "summary": {name: value if np.isfinite(value) else None for name, value in summary.items()},
    }


def _labels(model: WearModel, request: Request, cutter: str, earlier: list[EarlierCut]) -> pd.DataFrame:
    numbers = [*(each.cut for each in earlier), request.cut]
    if repeated := [cut for cut, count in Counter(numbers).items() if count > 1]:
        raise InputError(f"Cut {repeated[0]} is given twice.")
    if numbers != sorted(numbers) or not 0 <= numbers[0] <= request.cut < 10**9:
        raise InputError(f"Cuts are numbered from 0 or 1, and `earlier` holds only those before cut {request.cut}.")
    for each in earlier:
        if each.wear_um is not None and not (each.wear_um == 0 or 1 <= each.wear_um <= 100 * model.rig.wear_limit_um):
            raise InputError(f"`wear_um` of cut {each.cut} is {each.wear_um:g}. Give the worst flute's wear in µm.")
    now = request.conditions or {}
    lasting = {name: value for name, value in now.items() if name != "minutes"}
    rows = [*(lasting | (each.conditions or {}) for each in earlier), now]
    if not all(isinstance(value, str | int | float | None) for row in rows for value in row.values()):
        raise InputError("Each cutting condition is one number or one text.")
    wear = np.array([*(each.wear_um for each in earlier), None], dtype=float)
    return pd.DataFrame(rows, index=cut_index([(cutter, cut) for cut in numbers])).assign(wear_um=wear)


def _cleaned(model: WearModel, signals: dict[str, list[float | None]]) -> CleanedCut:
    model.tracker.require_same_rig(model.rig.model_copy(update={"channels": tuple(signals)}))
    if len(lengths := {len(samples) for samples in signals.values()}) > 1:
        raise InputError(f"Every channel needs as many samples, but they have {min(lengths)} to {max(lengths)}.")
    with np.errstate(over="ignore"):
        values = np.array([signals[name] for name in model.rig.channels], dtype=np.float32)
    return clean(Recording(model.rig.channels, values))


def _checked(model: WearModel, cut: int, summary: dict[str, float | None] | None) -> dict[str, float]:
    given = summary or {}
    if absent := [name for name in model.rig.channels if not any(key.startswith(f"{name}_") for key in given)]:
        raise InputError(
            f"The summary of cut {cut} has nothing on {', '.join(absent)}. Send it as the response gave it."
        )
    return {name: np.nan if value is None else value for name, value in given.items()}
