from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.monitoring.drift import drift_faults

CUTS = np.arange(1, 81)
STEP = 60.0 * ((CUTS > 30) & (CUTS <= 50))
RAMP = 3.0 * (CUTS - 30) * (STEP > 0)


def offset(table, values):
    return replace(table, summaries=table.summaries.assign(force_mean=table.summaries["force_mean"] + values))


def found(table):
    return [(fault.kind, fault.channel, fault.cut) for fault in drift_faults(table)]


@pytest.mark.parametrize("cuts", [1, 2, 7, 20, 300])
def test_wear_is_no_drift_however_short_the_life(make_table, cuts):
    assert drift_faults(make_table("abc", cuts)) == []


@pytest.mark.parametrize("sign", [1, -1])
def test_a_jump_is_reported_on_each_cut_until_it_ends(make_table, sign):
    assert found(offset(make_table(), sign * STEP)) == [("jump", "force", cut) for cut in range(31, 51)]


def test_a_ramp_is_reported_soon_and_until_the_sensor_is_zeroed(make_table):
    faults = found(offset(make_table(), RAMP))
    first = faults[0][2]
    assert 31 <= first <= 35
    assert faults == [("drift", "force", cut) for cut in range(first, 51)]


@given(last=st.integers(1, 80))
def test_later_cuts_and_other_cutters_change_nothing(make_table, last):
    both = offset(make_table("ab"), np.r_[RAMP, STEP])
    early = replace(both, summaries=both.summaries.iloc[:last])
    assert drift_faults(early) == [f for f in drift_faults(both) if f.cutter == "a" and f.cut <= last]


@pytest.mark.parametrize("gain", [2.0**-30, 2.0**30])
def test_the_unit_does_not_matter(make_table, gain):
    table = offset(make_table(), RAMP)
    assert found(replace(table, summaries=table.summaries * gain)) == found(table) != []


def test_a_level_that_moves_with_the_cutting_conditions_is_sound(make_table):
    assert found(offset(make_table(depth_mm=np.where(STEP, 3.0, 1.0)), STEP)) == []
    assert len(found(offset(make_table(minutes=CUTS * 2.0, material="steel"), STEP))) == 20


def test_a_jump_is_followed_across_missing_readings(make_table):
    table = offset(make_table(), np.where(np.isin(CUTS, [10, 30, 40]), np.nan, STEP))
    assert [cut for *_, cut in found(table)] == [cut for cut in range(31, 51) if cut != 40]


def test_it_works_from_whatever_statistics_are_logged(make_table):
    table = offset(make_table(), STEP)
    logged = table.summaries.assign(force_rms=np.hypot(*table.summaries.filter(like="force").to_numpy().T))
    for columns, count in ((["force_mean", "force_rms"], 20), (["force_mean"], 20), (["force_std"], 0)):
        assert len(found(replace(table, summaries=logged[columns]))) == count
    assert found(table.of([])) == []
