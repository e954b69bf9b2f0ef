"""The plain sensor baseline: a random forest on every raw statistic, the cut count and the conditions."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from toolwear_ml.records import CutTable

_TREES = 100
_MOST_CUTS_A_TREE = 600


def forest_estimates(training: CutTable, running: CutTable) -> pd.Series:
    """Wear of the running cutters' usable cuts, shifted by the forest's error at their latest inspection."""
    inputs = _inputs(training)
    wear = training.labels["wear_um"].reindex(inputs.index).dropna()
    forest = RandomForestRegressor(
        _TREES, max_features="sqrt", max_samples=min(len(wear), _MOST_CUTS_A_TREE), random_state=0
    ).fit(inputs.loc[wear.index].to_numpy(), wear)
    cuts = _inputs(running).reindex(columns=inputs.columns, fill_value=0)
    estimates = pd.Series(forest.predict(cuts.to_numpy()), cuts.index)
    errors = running.labels["wear_um"].reindex(cuts.index) - estimates
    return (estimates + errors.groupby("cutter").ffill().groupby("cutter").shift().fillna(0)).clip(lower=0)


def _inputs(table: CutTable) -> pd.DataFrame:
    index = table.summaries.index
    known = table.labels.drop(columns="wear_um").reindex(index).assign(cut=index.get_level_values("cut"))
    inputs = pd.concat([table.summaries, pd.get_dummies(known).add_prefix("known ")], axis=1).astype(float)
    return inputs.where(np.abs(inputs) < 1e30)
