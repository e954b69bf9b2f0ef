"""`pytest -s` prints the rates that docs/accuracy.md quotes."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from toolwear_ml.monitoring.drift import drift_faults
from toolwear_ml.monitoring.envelope import Envelope

pytestmark = pytest.mark.system

SENSOR_FAULTS = [
    ("c1", "Fx", "drift", range(226, 257)),
    ("c5", "Fx", "drift", range(25, 56)),
    ("c2", "Fy", "jump", range(129, 161)),
    ("c2", "Fz", "jump", range(129, 161)),
]


def cuts_by_cutter(faults):
    return Counter(cutter for cutter, _ in {(fault.cutter, fault.cut) for fault in faults})


def test_phm_drift_and_jumps_are_found_and_sound_cutters_are_quiet(real_tables):
    faults = drift_faults(real_tables["phm2010-summary"])
    counts = cuts_by_cutter(faults)
    print("\ndrift, phm2010-summary:", dict(counts))
    for cutter, channel, kind, cuts in SENSOR_FAULTS:
        kinds = {fault.cut: fault.kind for fault in faults if (fault.cutter, fault.channel) == (cutter, channel)}
        assert set(cuts) <= kinds.keys()
        assert cuts.stop not in kinds
        assert {kinds[cut] for cut in cuts[2:]} == {kind}
    assert max(counts["c3"], counts["c4"], counts["c6"]) <= 0.05 * 315


@pytest.mark.parametrize("name", ["nuaa", "nasa"])
def test_real_wear_is_no_drift(real_tables, name):
    table = real_tables[name]
    counts = cuts_by_cutter(drift_faults(table))
    print(f"\ndrift, {name}: {counts.total()} of {len(table.summaries)}")
    assert counts.total() <= 0.05 * len(table.summaries)


def share_named(envelope, table, summaries, channels):
    faults = envelope.faults(replace(table, summaries=summaries))
    return len({fault.cut for fault in faults if fault.channel in channels}) / len(summaries)


def amplified(summaries, channel):
    return summaries * np.where(summaries.columns.isin([f"{channel}_mean", f"{channel}_std"]), 10, 1)


def swapped(summaries, one, other):
    names = {one: other, other: one}
    parts = (column.rpartition("_") for column in summaries)
    return summaries.set_axis([f"{names.get(channel, channel)}_{name}" for channel, _, name in parts], axis=1)


@pytest.mark.parametrize("name", ["phm2010-summary", "nuaa", "nasa"])
def test_a_held_out_cutter_is_familiar_until_its_wiring_changes(real_tables, name):
    table, faults, gains, swaps = real_tables[name], [], [], []
    for cutter in table.summaries.index.unique("cutter"):
        envelope, new = Envelope.fit(table.of(set(table.labelled_cutters) - {cutter})), table.of([cutter])
        faults += envelope.faults(new)
        some = new.summaries.iloc[:: len(new.summaries) // 32 + 1]
        gains += [share_named(envelope, new, amplified(some, each), [each]) for each in table.rig.channels]
        pairs = combinations(table.rig.channels, 2)
        swaps += [share_named(envelope, new, swapped(some, *pair), pair) for pair in pairs]
    counts = cuts_by_cutter(faults)
    print(f"\nunfamiliar, {name}: {dict(counts)}; gain {np.mean(gains):.0%}, swap {np.mean(swaps):.0%}")
    assert counts.total() <= 0.1 * len(table.summaries)
    assert np.mean(gains) > 0.95
    assert np.mean(swaps) > 0.7
