"""A classifier's output for every item of a fold, marked by what it had seen of that item."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolwear_ml.classifiers.classifier import StageClassifier, expected_stage
from toolwear_ml.samples import Samples


def predict_items(classifier: StageClassifier, samples: Samples, trained: NDArray[np.bool_]) -> pd.DataFrame:
    """A row an item: `cutter, cut, stage, role, p0, p1, ...` and `offer`.

    `role` is `training` where `trained` says so, `same_cutter` for other items of a training cutter, else
    `held_out`. `offer` is the expected stage from networks that never saw the cutter, NaN if there are none.
    """
    outputs = classifier.member_outputs(samples.values)
    seen = samples.rows["cutter"].isin(classifier.blueprint.trained_on).to_numpy()
    offer = np.where(seen, np.nan, expected_stage(outputs))
    if classifier.cross_fitted and len(classifier.blueprint.trained_on) > 1:
        offer[seen] = expected_stage(classifier.out_of_fold_outputs(samples[seen]))
    role = np.select([trained, seen], ["training", "same_cutter"], "held_out")
    chances = pd.DataFrame(classifier.merge(outputs)).add_prefix("p")
    return pd.concat([samples.rows.assign(role=role, offer=offer), chances], axis=1)
