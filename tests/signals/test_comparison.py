import numpy as np
import pandas as pd
import pytest

from toolwear_ml.signals.comparison import compare_recordings


def compare(**columns):
    count = len(next(iter(columns.values())))
    keys = [(f"c{row // 8 + 1}", row % 8 + 1) for row in range(count)]
    index = pd.MultiIndex.from_tuples(keys, names=["cutter", "cut"])
    faults = compare_recordings(pd.DataFrame(columns, index))
    return [(fault.kind, fault.cutter, fault.cut, fault.channel) for fault in faults]


@pytest.mark.parametrize(
    ("lengths", "odd"),
    [
        ([15_360] + [9_000] * 7, [("c1", 1)]),
        ([127_399, 254_944, 220_000, 218_000, 225_000], []),
        ([30_000, 31_000, 2_000, 28_000, 33_000], [("c1", 3)]),
        ([9_000] * 8 + [2_000] * 8, []),
        ([9_000] * 8 + [2_000], [("c2", 1)]),
        ([9_000, 100], []),
        ([9_000] * 5 + [0, np.nan], []),
        ([], []),
    ],
)
def test_odd_lengths(lengths, odd):
    assert compare(recorded_samples=lengths) == [("odd_length", *cut, None) for cut in odd]


def test_a_nearly_flat_channel_is_named_and_a_light_cut_is_not():
    spread = [1, 0.1, 1.2, 0.01, np.nan, 3]
    assert compare(recorded_samples=[900] * 6, AE_table_std=spread) == [("nearly_flat", "c1", 4, "AE_table")]


def test_a_sensor_flat_for_a_whole_cutter_is_found():
    faults = compare(recorded_samples=[900] * 24, x_std=[1] * 16 + [0.001] * 8)
    assert faults == [("nearly_flat", "c3", cut, "x") for cut in range(1, 9)]
