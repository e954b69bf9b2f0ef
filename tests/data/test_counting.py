"""No cut of a long recording is counted twice, and one that may have been lost is a doubt."""

import os
import time

import numpy as np
import pandas as pd
import pytest

from tests.data.recorded import RATE, data_folder, shift
from tests.data.remembering import Numbers, verdicts
from tests.data.test_recordings import Notes
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.records import Recording, Unseen
from toolwear_ml.signals.cleaning import clean

AIR, CUT = (0, 15), (1, 40)


def engagement(steps, rate):
    return np.concatenate([np.full(round(seconds * rate), float(level)) for level, seconds in steps])


def slow(*steps, start=None):
    """A controller's loads at 1 Hz, from steps of engagement and seconds."""
    engaged = engagement(steps, 1)
    noise = np.random.default_rng(0).normal(0, 0.3, (2, len(engaged)))
    frame = pd.DataFrame({"spindle": 5 + 40 * engaged + noise[0], "axis": 3 + 10 * engaged + noise[1]}).round(2)
    return frame.assign(timestamp=pd.date_range(start, periods=len(frame), freq="s")) if start else frame


def fast(*steps):
    engaged = engagement(steps, RATE)
    noise, teeth = np.random.default_rng(0).normal(0, 0.03, (3, len(engaged))), np.sin(np.arange(len(engaged)) * 0.9)
    signals = engaged * teeth + noise[0], noise[1] * (1 + 9 * engaged), 2 + 6 * engaged + noise[2]
    return pd.DataFrame(dict(zip(("force", "shake", "load"), signals, strict=True))).round(4)


def folder_of(root, life=12, rate=1, **files):
    with (data_folder(root, rate, **files) / "toolwear.toml").open("a") as file:
        file.write(f'nominal_life = {life}\nwear_unit = "um"\nstage_limits = [100]\nwear_limit = 300\n')
    return root


def found(root, numbers=None):
    folder = open_folder(root, numbering=numbers)
    unseen = [(fault.cut, fault.most) for fault in folder.faults if isinstance(fault, Unseen)]
    return list(folder.cutters["M"].cuts), unseen


@pytest.mark.parametrize(
    ("between", "unseen"),
    [
        pytest.param([AIR, (0.15, 40)] * 8, [(4, 8)], id="light cuts"),
        pytest.param([AIR, (1, 5)] * 64, [(4, 8)], id="short cuts"),
        pytest.param([(0, 5), (np.nan, 320)], [(4, 8)], id="an outage in mid-shift"),
        pytest.param([(0, 300), (np.nan, 3_000)], [], id="switched off at rest"),
        pytest.param([(0, 3_000)], [], id="rest"),
        pytest.param([AIR, (1, 4)], [], id="a rapid move"),
    ],
)
def test_what_may_be_cuts_between_those_found_is_a_doubt(tmp_path, between, unseen):
    root = folder_of(tmp_path, log__csv=slow(*[AIR, CUT] * 4, *between, AIR, CUT, AIR))

    assert found(root) == ([1, 2, 3, 4, 5], unseen)
    last = verdicts(root).iloc[-1]
    assert last["verdict"] == ("inspect" if unseen else "keep")
    assert ("up to 8 more cuts than were found" in last["reason"]) == bool(unseen)


def test_a_recording_without_air_is_judged_by_the_one_before(tmp_path):
    files = {"log_1__csv": slow(*[AIR, CUT] * 4, AIR), "log_2__csv": slow((0, 400)), "log_3__csv": slow((1, 400))}
    assert found(folder_of(tmp_path, **files)) == ([1, 2, 3, 4, 5], [(5, 9)])


@pytest.mark.parametrize(("counts", "unseen"), [([1, 2, 3, 11, 12], [(3, 7)]), ([10, 20, 30, 40, 50], [])])
def test_a_counter_that_leaps_shows_parts_that_were_not_recorded(tmp_path, counts, unseen):
    frame = slow(*[AIR, CUT] * 5).assign(part=np.repeat(counts, 55))
    assert found(folder_of(tmp_path, log__csv=frame)) == ([1, 2, 3, 4, 5], unseen)


def test_an_operation_on_the_brink_of_air_is_not_shattered(tmp_path):
    steps = [step for level in (1, 0.3, 1, 0.3, 0.6, 1, 0.3, 0.6) for step in ((0, 2), (level, 4))]
    assert len(found(folder_of(tmp_path, rate=RATE, log__csv=fast(*steps, (0, 2))))[0]) == 8


def test_a_dip_of_two_samples_does_not_double_a_slow_cut(tmp_path):
    assert len(found(folder_of(tmp_path, log__csv=slow(*[AIR, CUT, (0, 2), CUT] * 4, AIR)))[0]) == 4


@pytest.mark.parametrize(
    ("frame", "rate", "is_one"),
    [
        pytest.param(fast((0, 1), (1, 2), (0, 0.3), (1, 2), (0, 1)), RATE, True, id="a dip"),
        pytest.param(fast((1, 10), (0.4, 2), (1, 10)), RATE, True, id="a corner"),
        pytest.param(fast(*[(0, 0.4), (1, 1.5)] * 6, (0, 1)), RATE, True, id="pecks"),
        pytest.param(fast(*[(0, 0.2), (1, 0.3)] * 30), RATE, True, id="a keyway"),
        pytest.param(slow((0, 4), (1, 30), (0, 3), (1, 30), (0, 4)), 1, True, id="a slow dip"),
        pytest.param(fast(*[each for cut in range(12) for each in ((0, 0.4), (1 + cut / 20, 1.5))]), RATE, False),
        pytest.param(fast(*[(0, 1), (1, 4)] * 2), RATE, False, id="two cuts"),
        pytest.param(slow(*[(0, 4), CUT] * 12), 1, False, id="slow cuts in quick turn"),
    ],
)
def test_dips_and_interrupted_cutting_are_one_cut(frame, rate, is_one):
    cleaned = clean(Recording(tuple(frame), frame.to_numpy(np.float32).T, (), rate))
    assert (cleaned.usable, "several_cuts" in [fault.kind for fault in cleaned.faults]) == (is_one, not is_one)


@pytest.mark.parametrize(("stop", "start"), [(290, 110), (300, 130), (455, 0)])
def test_exports_that_overlap_double_no_cut(tmp_path, stop, start):
    frame = slow(*[AIR, CUT] * 8, AIR, start="2026-10-25 02:00")
    root = folder_of(tmp_path, log_1__csv=frame[:stop], log_2__csv=frame[start:])

    assert found(root) == (list(range(1, 9)), [])
    folder_of(root, log_2__csv=frame.assign(spindle=frame["spindle"] + 0.1)[:-30].iloc[start:])
    assert len(found(root)[0]) > 8, "other rows at the same times are other cuts"


def test_a_cut_across_two_recordings_keeps_one_number_as_they_come_and_go(tmp_path):
    frame, truth = shift([2_000] * 8)
    root, numbers, at = folder_of(tmp_path, rate=RATE, log_1__csv=frame[: truth[3, 0] + 700]), Numbers(), truth[3, 0]
    os.utime(root / "M/log_1.csv", (time.time() - 7_200,) * 2)
    assert found(root, numbers)[0] == [1, 2, 3, 4]

    folder_of(root, rate=RATE, log_2__csv=frame[at + 700 :])
    assert found(root, numbers)[0] == list(range(1, 9))
    (root / "M/log_1.csv").unlink()
    assert found(root, numbers)[0] == list(range(4, 9))


@pytest.mark.parametrize("rotation", ["renamed", "overwritten"])
def test_a_log_that_is_rotated_goes_on_counting(tmp_path, rotation):
    monday, tuesday = (slow(*[AIR, CUT] * 4, AIR, start=f"2026-12-{day} 08:00") for day in (28, 29))
    root, numbers = folder_of(tmp_path, log_9__csv=monday), Numbers()
    (root / "changes.csv").write_text("cutter,time,reason\nM,2026-12-28 08:01:00,other\n")
    assert verdicts(root, numbers)["cuts_left"].tolist() == [11, 11, 10, 9]

    folder_of(root, log_9__csv=tuesday, **({"log_8__csv": monday} if rotation == "renamed" else {}))

    assert verdicts(root, numbers)[["cut", "cuts_left"]].tail(2).to_numpy().tolist() == [[7, 6], [8, 5]]


@pytest.fixture
def machines(tmp_path):
    frame = slow(*[AIR, CUT] * 4, AIR).assign(tool=5)
    (folder_of(tmp_path, log__csv=frame) / "N").mkdir()
    frame.to_csv(tmp_path / "N/log.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "verdict", "left", "faults"),
    [("M/T5", "keep", 10, 0), ("N/T05", "keep", 8, 0), ("T05", "inspect", 8, 1), ("M", "inspect", 8, 1)],
)
def test_one_machines_tool_reads_the_changes_as_the_whole_folder_does(machines, name, verdict, left, faults):
    (machines / "changes.csv").write_text(f"cutter,cut,reason\n{name},2,other\n")

    for rows in (verdicts(machines).query("cutter == 'M/T05'"), verdicts(machines / "M/T05", opener=open_cutter)):
        assert rows.iloc[-1][["verdict", "cuts_left"]].tolist() == [verdict, left]
    assert len(open_cutter(machines / "M/T05").faults) == faults


def test_a_counter_that_is_never_available_or_sticks_hides_no_cuts(tmp_path):
    frame = slow(*[AIR, CUT] * 10, AIR)
    assert found(folder_of(tmp_path, log__csv=frame.assign(part="UNAVAILABLE"))) == (list(range(1, 11)), [])

    stuck = frame[:550].assign(part=np.repeat([1, 2, 3, 3, 3, 3, 3, 3, 4, 5], 55))
    assert found(folder_of(tmp_path, log__csv=stuck)) == ([1, 2, 3, 4, 5], [(3, 5)])


def test_recordings_that_are_watched_as_they_grow_end_with_the_same_cuts_and_doubts(tmp_path):
    frame = slow(*[AIR, CUT] * 5, *[AIR, (0.15, 40)] * 3, *[AIR, CUT] * 5, AIR, start="2026-12-30 23:50")
    root, numbers, notes = folder_of(tmp_path, log_1__csv=frame[:240]), Numbers(), Notes()
    for stop in [*range(260, len(frame), 23), len(frame)]:
        folder_of(root, log_1__csv=frame[: min(stop, 590)], **({"log_2__csv": frame[590:stop]} if stop > 590 else {}))
        folder = open_folder(root, lambda _, stop=stop: stop % 3 == 0 or stop == len(frame), numbers, notes)

    assert (list(folder.cutters["M"].cuts), folder.faults) == (list(range(1, 11)), open_folder(root).faults)
    assert [(fault.cut, fault.most) for fault in folder.faults] == [(5, 3)]
