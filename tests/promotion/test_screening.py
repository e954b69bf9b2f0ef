import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.promotion.screening import suspect_labels

WEAR = np.linspace(40, 220, 40)
RANDOM = np.random.default_rng(0)
BAD = {
    "reversed": (WEAR[::-1], "reversed"),
    "reversed early in life": (np.linspace(55, 40, 20), "reversed"),
    "reversed with two measurements": ([200, np.nan, 50], "reversed"),
    "shuffled": (RANDOM.permutation(WEAR), "shuffled"),
    "two tools in one folder": (np.r_[WEAR, WEAR], "replaced tool"),
    "mm": (WEAR / 1000, "in mm were read as µm"),
    "µm": (WEAR * 1000, "in µm were read as mm"),
    "mm at first": (np.r_[WEAR[:9] / 1000, WEAR[9:]], "some rows"),
    "mm at last": (np.r_[WEAR[:-1], WEAR[-1] / 1000], "some rows"),
}
SOUND = {
    "faster": WEAR * 3,
    "slower": WEAR / 3,
    "noisy": WEAR + RANDOM.normal(0, 20, 40),
    "noise on a plateau": 90 + RANDOM.normal(0, 5, 40),
    "a dip": [0, 110, 200, 190, 230, 170],
    "two that fall a little": [95, 80],
    "a new edge": [0.1, 50, 80],
    "one measurement": [np.nan, 70],
    "unworn": [0, 0],
    "unmeasured": [np.nan],
}


@pytest.mark.parametrize("with_champion", [False, True])
@pytest.mark.parametrize("case", BAD)
def test_bad_labels_are_suspect_and_their_neighbour_is_not(make_labels, rig, case, with_champion):
    wear, cause = BAD[case]
    estimates = make_labels(new=WEAR)["wear_um"] if with_champion else None
    suspects = suspect_labels(make_labels(good=WEAR, new=wear), rig, estimates)
    assert list(suspects) == ["new"]
    assert cause in suspects["new"]


@pytest.mark.parametrize("with_champion", [False, True])
@pytest.mark.parametrize("case", SOUND)
def test_unusual_but_possible_labels_pass(make_labels, rig, case, with_champion):
    estimates = make_labels(new=WEAR)["wear_um"] if with_champion else None
    assert suspect_labels(make_labels(new=SOUND[case]), rig, estimates) == {}


@given(st.lists(st.floats(2, 2000), min_size=1, max_size=30))
def test_growing_wear_is_never_suspect(make_labels, rig, wear):
    assert suspect_labels(make_labels(a=sorted(wear)), rig) == {}


def test_the_champion_catches_a_scale_that_the_labels_alone_allow(make_labels, rig):
    labels = make_labels(new=WEAR / 50, old=WEAR / 50)
    assert suspect_labels(labels, rig) == {}
    assert list(suspect_labels(labels, rig, make_labels(new=WEAR)["wear_um"])) == ["new"]
    assert suspect_labels(labels, rig, make_labels(new=WEAR * np.nan)["wear_um"]) == {}


@pytest.mark.parametrize("name", ["phm2010-summary", "nuaa", "nasa"])
def test_real_labels_pass_until_they_are_spoilt(real_data, make_labels, name):
    """`pytest -s` prints the rates that docs/accuracy.md quotes."""
    folder, random = open_folder(real_data / name), np.random.default_rng(0)
    labels, limit = read_labels(folder), folder.rig.wear_limit_um
    cutters = [wear.to_numpy() for _, wear in labels["wear_um"].dropna().groupby("cutter") if len(wear) > 1]

    def share(change, repeats=1):
        changed = {str(number): change(wear) for number, wear in enumerate(cutters * repeats)}
        return len(suspect_labels(make_labels(**changed), folder.rig)) / len(changed)

    repeats = 300 // len(cutters)
    shuffled = share(random.permutation, repeats)
    noisy = share(lambda wear: np.abs(random.normal(wear, 0.05 * limit)), repeats)
    print(f"\nsuspect, {name}: shuffled {shuffled:.1%}, noisy {noisy:.1%}")
    assert suspect_labels(labels, folder.rig) == {}
    assert share(np.flip) == share(lambda wear: wear / 1000) == share(lambda wear: wear * 1000) == 1
    assert share(lambda wear: wear * 3) == share(lambda wear: wear / 3) == 0
    assert shuffled > 0.93
    assert noisy < 0.02
