"""How often the verdict's rules take a keep away from sound cuts, and how often they catch a fault.

usage: python -m benchmarks.alarms DATA...
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import toolwear_ml as tw
from toolwear_ml.monitoring.inputs import channel_columns

SHAPES = ("skew", "_sk", "kurt", "band", "factor", "ratio", "freq", "_cf", "entropy", "rate", "count", "centroid")
FAULTS = {"× 2": 2, "× 3": 3, "× 0.4": 0.4, "× 0.1": 0.1}
MOST_FOLDS = 6


def scaled(table, factor, first, channels=None):
    """Return the table with the amplitudes of some channels, or of all, multiplied from a cut on."""
    columns = [each for name, own in channel_columns(table).items() if name in (channels or [name]) for each in own]
    summaries = table.summaries.copy()
    amplitudes = [name for name in columns if not any(word in name for word in SHAPES)]
    summaries.loc[summaries.index.get_level_values("cut") >= first, amplitudes] *= factor
    return replace(table, summaries=summaries)


def alarm_rates(table, faults=FAULTS):
    """Return the share of first-half cuts that lose their keep, and of faults at a third of life that are caught."""
    names, lost, caught = table.labelled_cutters, [], {name: [] for name in faults}
    for group in (names[start::MOST_FOLDS] for start in range(min(MOST_FOLDS, len(names)))):
        model = tw.WearModel.fit(table.of(set(names) - set(group)))
        for name in group:
            own = table.of([name]).with_wear_where(False)
            rows, estimated = model.predict(own), model.tracker.follow(own)
            lost += list(((estimated["verdict"] == "keep") & (rows["verdict"] != "keep"))[: len(rows) // 2])
            if len(own.summaries) >= 4:
                first = own.summaries.index[max(len(own.summaries) // 3, 1)][1]
                for fault, factor in faults.items():
                    found = model.assess(scaled(own, factor, first)).faults
                    caught[fault].append(any(each.kind == "alarm" and each.cut == first for each in found))
    return {"keeps lost": np.mean(lost)} | {fault: np.mean(each) for fault, each in caught.items()}


if __name__ == "__main__":
    rates = {Path(path).name: alarm_rates(tw.load_table(tw.open_folder(path))) for path in sys.argv[1:]}
    print(pd.DataFrame(rates).T.to_markdown(floatfmt=".1%"))
