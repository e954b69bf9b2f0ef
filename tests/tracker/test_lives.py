import numpy as np
import pandas as pd
import pytest

from toolwear_ml.evaluation.lives import fixed_interval, phm_score, rule_outcome
from toolwear_ml.lives.measured import cut_history, true_lives

LIVES = pd.DataFrame({"cut": [10, 20, 30, 40], "age": [10, 20, 30, 40], "passed": [False, True, True, True]})


def test_a_life_ends_where_interpolated_wear_passes_the_limit(make_table, measured_at):
    table = measured_at(make_table(cutters=2), [10, 30])
    table.labels.loc[table.labels["wear_um"].notna(), "wear_um"] = [100, 200, 100, 150]
    lives = true_lives(cut_history(table), 160)
    assert lives[["cut", "passed"]].to_dict("list") == {"cut": [22, 30], "passed": [True, False]}


@pytest.mark.parametrize(("risk", "age"), [(0.1, 20), (0.3, 20), (0.4, 30), (0.7, 40)])
def test_a_censored_cutter_is_no_failure_for_the_fixed_interval(risk, age):
    assert fixed_interval(LIVES, risk) == age


def test_a_rule_is_charged_for_life_left_and_for_cuts_past_the_limit():
    assert rule_outcome(pd.Series([5, 25, 30, 22]), LIVES) == {
        "life_used": 72 / 90,
        "cuts_past_limit": 5,
        "cutters_past_limit": 1,
        "censored_stopped_early": 1,
    }


@pytest.mark.parametrize(("late", "each"), [(0, 0), (9, np.exp(2) - 1), (-10, np.e - 1)])
def test_the_phm_score_follows_its_published_formula(late, each):
    measured = pd.Series(np.arange(1.0, 301), range(1, 301))
    assert phm_score(measured, measured - late) == pytest.approx(100 * each)
