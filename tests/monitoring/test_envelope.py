from dataclasses import replace

import numpy as np
import pytest

from toolwear_ml.monitoring.envelope import Envelope

TRAINED = {"rpm": 1800.0, "material": "steel"}


@pytest.fixture(scope="module")
def envelope(make_table):
    return Envelope.fit(make_table("abc", **TRAINED, minutes=1.0))


@pytest.fixture
def new(make_table):
    return make_table("d", seed=1, **TRAINED, minutes=500.0)


def flagged(envelope, table, summaries):
    return [(fault.cut, fault.channel) for fault in envelope.faults(replace(table, summaries=summaries))]


def test_a_like_cutter_is_familiar_at_any_age(envelope, new):
    assert envelope.faults(new) == envelope.faults(new.of([])) == []


@pytest.mark.parametrize("gain", [10, 0.1])
@pytest.mark.parametrize("channel", ["force", "shake", "load"])
def test_a_wrong_gain_names_its_channel(envelope, new, channel, gain):
    scaled = new.summaries * np.where(new.summaries.columns.str.startswith(channel), gain, 1)
    assert flagged(envelope, new, scaled) == [(cut, channel) for cut in range(1, 81)]


def test_swapped_channels_are_both_named(envelope, new):
    swapped = new.summaries.set_axis(new.summaries.columns[[2, 3, 0, 1, 4, 5]], axis="columns")
    assert flagged(envelope, new, swapped) == [(n, name) for n in range(1, 81) for name in ("force", "shake")]


def test_a_missing_channel_is_named(envelope, new):
    new.summaries.loc[("d", 7), ["load_mean", "load_std"]] = np.nan
    [fault] = envelope.faults(new)
    assert (fault.kind, fault.cutter, fault.cut, fault.channel) == ("unfamiliar", "d", 7, "load")
    assert "missing" in fault.message
    assert len(flagged(envelope, new, new.summaries.drop(columns=["load_mean", "load_std"]))) == 80


@pytest.mark.parametrize(
    ("conditions", "causes"),
    [
        ({"rpm": 1900.0, "material": None, "coolant": "dry"}, []),
        ({"rpm": 3000.0}, ["rpm is 3000, but the model was trained on 1800"]),
        ({"rpm": "fast"}, ["rpm is fast, but the model was trained on 1800"]),
        ({"material": "brass"}, ["material is brass, but the model was trained on steel"]),
    ],
)
def test_only_clearly_new_conditions_are_unfamiliar(envelope, make_table, conditions, causes):
    faults = envelope.faults(make_table("d", cuts=1, **conditions))
    assert [fault.message.split(". ")[0] for fault in faults] == causes


def test_the_rigs_own_speed_is_a_condition(make_table, rig):
    slow, fast = (replace(make_table(), rig=rig.model_copy(update={"spindle_rpm": n})) for n in (900, 2000))
    assert [len(Envelope.fit(slow).faults(table)) for table in (slow, fast)] == [0, 80]


def test_it_survives_json_with_gaps_in_the_training_cuts(make_table, new):
    table = make_table("ab", **TRAINED)
    table.summaries.iloc[:5, :2] = np.nan
    table.summaries[["load_mean", "load_std"]] = np.nan
    envelope = Envelope.fit(table)
    assert Envelope.model_validate_json(envelope.model_dump_json()) == envelope
    assert envelope.faults(new) == []


def test_without_signals_it_still_knows_the_conditions(make_table):
    table = make_table(**TRAINED)
    envelope = Envelope.fit(replace(table, summaries=table.summaries[[]]))
    assert len(envelope.faults(make_table(material="brass"))) == 80
