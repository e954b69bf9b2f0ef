"""What `Tracker.follow` promises of any history, for a model fitted today and one that version 0.2 saved."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from toolwear_ml import Tracker, WearModel

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
cuts = st.integers(1, 40)
gaps = st.sets(cuts) | st.tuples(cuts, cuts).map(lambda ends: set(range(min(ends), max(ends) + 1)))
readings = st.dictionaries(cuts, st.floats(0, 400), max_size=4)


@pytest.fixture(scope="module", params=["fitted", "migrated"])
def any_tracker(request, tracker):
    return tracker if request.param == "fitted" else WearModel.load(Path(__file__).parent / "saved").tracker


def history(table, unheard=(), measured=None):
    numbers = table.labels.index.get_level_values("cut")
    labels = table.labels.assign(wear_um=numbers.map(lambda cut: (measured or {}).get(cut, np.nan)).astype(float))
    return replace(table, labels=labels, summaries=table.summaries[~numbers.isin(unheard)])


@quick
@given(gaps, readings, cuts)
def test_every_cut_has_a_sound_row_that_no_later_cut_changes(any_tracker, running, unheard, measured, last):
    table = history(running, unheard, measured)
    rows = any_tracker.follow(table)
    assert list(rows["cut"]) == list(range(1, 41))
    assert np.isfinite(rows.select_dtypes("number")).all(axis=None)
    assert rows["wear_um"].between(rows["low_um"], rows["high_um"]).all()
    assert not (rows["wear_um"] < table.labels["wear_um"].ffill().to_numpy()).any()
    assert [rows["wear_um"][cut - 1] for cut in measured] == pytest.approx(list(measured.values()), abs=1e-6)
    earlier = replace(table, labels=table.labels.head(last), summaries=table.summaries.query(f"cut <= {last}"))
    assert_frame_equal(any_tracker.follow(earlier), rows.head(last), rtol=1e-6)


@quick
@given(gaps, readings, cuts, st.floats(0.05, 20))
def test_only_a_measurement_lowers_the_estimate(tracker, running, unheard, measured, start, gain):
    table = history(running, unheard, measured)
    gains = np.where(table.summaries.index.get_level_values("cut") >= start, gain, 1)
    rows = tracker.follow(replace(table, summaries=table.summaries.mul(gains, axis=0)))
    assert set(rows["cut"][rows["wear_um"].diff() < -1e-6]) <= set(measured)


@pytest.mark.parametrize("blank", [False, True])
def test_the_estimate_goes_on_by_age_from_where_it_was_and_grows_less_sure(any_tracker, table, blank):
    fast = table.of([table.labels["wear_um"].groupby("cutter").max().idxmax()])
    gone = history(fast, range(21, 41))
    rows = any_tracker.follow(replace(gone, summaries=gone.summaries.reindex(gone.labels.index)) if blank else gone)
    assert rows["wear_um"].diff()[20:].between(1, 9).all()
    assert (rows["high_um"] - rows["low_um"])[19:].is_monotonic_increasing
    assert rows["high_um"][39] / rows["wear_um"][39] > rows["high_um"][19] / rows["wear_um"][19]


def test_a_table_without_any_signal_is_followed_by_age(any_tracker, unmeasured):
    rows = any_tracker.follow(replace(unmeasured, summaries=unmeasured.summaries.head(0)[[]]))
    assert rows["wear_um"].is_monotonic_increasing
    assert (rows["verdict"].iloc[0], rows["verdict"].iloc[-1]) == ("keep", "replace")


@pytest.mark.parametrize(("cut", "wear_um", "verdict"), [(5, 170, "replace"), (38, 60, "keep")])
def test_a_high_or_low_reading_corrects_its_own_row_and_the_next(any_tracker, running, cut, wear_um, verdict):
    rows = any_tracker.follow(history(running, measured={cut: wear_um})).set_index("cut").loc[cut : cut + 1]
    assert set(rows["verdict"]) == {verdict}
    assert rows["wear_um"].between(wear_um, 1.3 * wear_um).all()
    assert rows.loc[cut, "high_um"] < 1.1 * wear_um


@quick
@given(st.integers(0, 10**12), gaps)
def test_no_age_gives_an_absurd_figure(any_tracker, running, offset, unheard):
    table = history(running, unheard)
    labels, summaries = (own.rename(lambda cut: cut + offset, level="cut") for own in (table.labels, table.summaries))
    labels["minutes"] += offset
    rows = any_tracker.follow(replace(table, labels=labels, summaries=summaries))
    assert rows["high_um"].between(0, 4 * running.rig.wear_limit_um).all()
    assert rows["cuts_left_high"].between(0, 1000).all()


def test_one_spike_leaves_little_trace(tracker, unmeasured):
    spiked = unmeasured.summaries.copy()
    spiked.iloc[10] *= 5
    moved = tracker.follow(replace(unmeasured, summaries=spiked))["wear_um"] - tracker.follow(unmeasured)["wear_um"]
    assert moved.max() < 25
    assert moved[20:].abs().max() < 2


def test_memory_grows_in_proportion_to_the_measured_cuts(make_table):
    table = make_table(cutters=2, cuts=5000)
    table = replace(table, summaries=table.summaries.filter(like="std"))
    tracemalloc.start()
    rows = Tracker.fit(table).follow(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pd.MultiIndex.from_frame(rows[["cutter", "cut"]]).equals(table.labels.index)
    assert peak < 150e6
