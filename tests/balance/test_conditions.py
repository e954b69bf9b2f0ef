import numpy as np
import pandas as pd

from toolwear_ml.balance.conditions import ConditionCoder

LABELS = pd.DataFrame(
    {
        "cutter": ["a", "b", "blank", "new"],
        "cut": 1,
        "wear_um": [10, 20, 30, 40],
        "minutes": [1, 2, 3, 4],
        "feed": [0.1, 0.3, np.nan, 9],
        "rpm": [800, 800, 800, 900],
        "material": ["iron", "steel", None, "brass"],
    }
).set_index(["cutter", "cut"])


def test_conditions_are_coded_by_the_training_cuts_alone():
    rows = LABELS.index.to_frame(index=False).assign(stage=[0, 1, 1, 0])
    coded = ConditionCoder(rows[:3], LABELS, stages=2)(rows, LABELS)
    # stage, stage, feed, iron, steel
    expected = [[1, 0, -1, 1, -1], [0, 1, 1, -1, 1], [0, 1, 0, 0, 0], [1, 0, 1, -1, -1]]
    np.testing.assert_allclose(coded, expected, atol=1e-6)
