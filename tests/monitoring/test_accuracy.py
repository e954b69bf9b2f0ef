from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.monitoring.accuracy import by_version, by_week, judge

SPREAD = 10


def outcomes(tools, each, worse=1.0, width=1.0, version=1, seed=0, shared=0.8, day="2030-05-06"):
    """Simulated errors, `worse` times those of the promise. `shared` of their variance is common to a tool."""
    random = np.random.default_rng(seed)
    noise = random.normal(0, shared**0.5, (tools, 1)) + random.normal(0, (1 - shared) ** 0.5, (tools, each))
    said, reach = 100 + worse * SPREAD * noise.ravel(), 1.645 * SPREAD * width
    return pd.DataFrame(
        {"tool": np.repeat([f"{version}-{tool}" for tool in range(tools)], each), "measured_um": 100.0}
        | {"wear_um": said, "low_um": said - reach, "high_um": said + reach, "known_at": pd.Timestamp(day, tz="UTC")}
        | {"model_version": version, "held_out_mae_um": 0.8 * SPREAD, "held_out_coverage": 0.9, "simulated": True}
    )


def share_failed(draws=40, **how):
    return np.mean([not judge(outcomes(**how, seed=seed))[0] for seed in range(draws)])


def test_the_figures_are_by_version_and_week():
    first = outcomes(1, 2).assign(wear_um=[104.0, 88.0], low_um=[95.0, 80.0], high_um=[110.0, 99.0])
    rows = pd.concat([first, outcomes(2, 3, version=2, day="2030-05-12 23:00"), outcomes(1, 1, day="2030-05-13")])

    figures = by_version(first)[1]
    assert (figures.measurements, figures.tools, figures.mae_um, figures.bias_um, figures.coverage) == (
        2,
        1,
        8,
        -4,
        0.5,
    )
    assert [(version, each.measurements) for version, each in by_version(rows).items()] == [(2, 6), (1, 3)]
    assert list(by_week(rows)) == [(date(2030, 5, 13), 1), (date(2030, 5, 6), 2), (date(2030, 5, 6), 1)]


@given(st.integers(0, 3), st.integers(1, 3), st.floats(0, 1000))
def test_a_handful_never_fails(tools, each, worse):
    assert judge(outcomes(tools, each, worse))[0]


@pytest.mark.parametrize(("tools", "each"), [(1, 300), (3, 10), (20, 1)])
def test_a_model_that_keeps_its_promise_passes(tools, each):
    assert share_failed(tools=tools, each=each, shared=1) <= 0.025


@pytest.mark.parametrize(
    ("how", "named"), [({"worse": 3, "width": 3}, "the error."), ({"width": 0.3}, "the coverage.")]
)
def test_a_clearly_worse_error_or_coverage_fails_by_name(how, named):
    assert share_failed(tools=12, each=4, **how) >= 0.9
    assert judge(outcomes(12, 4, **how))[1].endswith(f"Clearly worse than promised: {named}")


def test_short_reigns_are_judged_together_and_old_trouble_passes():
    reigns = pd.concat([outcomes(1, 3, worse=5, version=version, seed=version) for version in range(1, 9)])

    passed, reason = judge(reigns)
    assert not passed and reason.startswith("SIMULATED: Together")
    assert judge(pd.concat([reigns, outcomes(20, 1, version=9)]))[0]
