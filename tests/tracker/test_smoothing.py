import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from toolwear_ml.tools import cut_index
from toolwear_ml.tracker.features import trailing_median


@pytest.mark.parametrize("window", [3, 9, 51])
@pytest.mark.parametrize("lives", [(1,), (2, 40, 1, 120)])
def test_the_trailing_median_is_pandas_own_of_each_cutter_whatever_its_gaps(window, lives):
    random = np.random.default_rng(0)
    index = cut_index([(f"t{number}", cut) for number, life in enumerate(lives) for cut in range(life)])
    values = pd.DataFrame(random.normal(size=(len(index), 5)).round(1), index)
    values = values.mask(random.random(values.shape) < [0, 0.1, 0.5, 0.9, 1])

    expected = pd.concat(own.rolling(window, min_periods=1).median() for _, own in values.groupby("cutter"))
    assert_frame_equal(trailing_median(values, window), expected, check_exact=True)
