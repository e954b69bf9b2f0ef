import os
import time
import tracemalloc
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolwear_ml as tw
from tests.data.recorded import RATE, data_folder, shift, tidy_and_joined
from toolwear_ml.data.check import check_path
from toolwear_ml.data.container import span_of
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.numbering import continues, extended
from toolwear_ml.data.recordings import files

FIVE = [2_000, 2_100, 1_900, 2_000, 2_050]


class Notes(dict):
    read, write = dict.get, dict.__setitem__


def cuts_of(root, name="M", **options):
    return list(tw.open_folder(root, **options).cutters[name].cuts.values())


def rows_of(path):
    """The rows of a text file with one header line that the cut takes up."""
    first = span_of(path).line - 2
    return first, first + read_cut(path).values.shape[1]


def assert_each_holds_its_cut(paths, truth):
    assert len(paths) == len(truth)
    for (start, stop), before, (enters, leaves), after in zip(
        map(rows_of, paths), [0, *truth[:-1, 1]], truth, [*truth[1:, 0], np.inf], strict=True
    ):
        assert before - 2 <= start <= enters and leaves - 2 <= stop <= after


def kinds(root):
    return [fault["kind"] for fault in check_path(root)["faults"]]


@pytest.fixture(scope="module")
def nasa(real_data, tmp_path_factory):
    return tidy_and_joined(real_data / "nasa", tmp_path_factory.mktemp("nasa"))


@pytest.mark.system
def test_nasas_runs_come_apart_again_and_give_the_same_summaries(nasa):
    tidy, joined = (tw.load_table(tw.open_folder(root)) for root in nasa)

    pd.testing.assert_frame_equal(joined.labels, tidy.labels)
    assert joined.summaries.index.equals(tidy.summaries.index)
    # Where one run's air is just like the next one's, nothing shows the row at which they were joined.
    assert (joined.summaries != tidy.summaries).any(axis=1).sum() <= 2
    sizes = tidy.summaries.filter(regex="_(rms|mean_abs)$").columns
    np.testing.assert_allclose(joined.summaries[sizes], tidy.summaries[sizes], rtol=0.01)
    found = [{(each.kind, each.cutter, each.cut, each.channel) for each in table.faults} for table in (tidy, joined)]
    assert found[0] == found[1]


@pytest.mark.system
def test_without_the_setting_joined_runs_are_reported_and_never_kept(nasa, tmp_path):
    tidy, joined = nasa
    names = [path.name for path in sorted(joined.glob("case*")) if path.name != "case06"]
    (tmp_path / "toolwear.toml").write_text((tidy / "toolwear.toml").read_text())
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "run_1.csv").symlink_to(joined / name / "shift.csv")
    model = tw.WearModel.fit(tw.load_table(tw.open_folder(tidy).only(["case03", "case04"])))

    table = tw.load_table(tw.open_folder(tmp_path))
    rows = model.predict(table).set_index("cutter")

    assert table.summaries.empty
    assert "keep" not in set(rows["verdict"])
    reported = {fault.cutter for fault in table.faults if fault.kind == "several_cuts"}
    assert reported >= set(names) - {"case02"}, "that one is set aside as corrupt"
    assert "17 cuts" in rows.loc["case01", "reason"] and "split_cuts = true" in rows.loc["case01", "reason"]


def test_the_passes_of_one_cut_can_be_declared_so(tmp_path):
    frame, _ = shift(FIVE[:3])
    assert kinds(data_folder(tmp_path, split=None, cut_1__csv=frame)) == ["several_cuts"]
    assert kinds(data_folder(tmp_path, split="false")) == []


@settings(max_examples=15)
@given(st.lists(st.integers(1_200, 4_000), min_size=1, max_size=6), st.integers(600, 9_000), st.integers(0, 99))
def test_cuts_of_uneven_length_are_found_by_air(tmp_path_factory, lengths, air, seed):
    frame, truth = shift(lengths, air, seed)
    assert_each_holds_its_cut(cuts_of(data_folder(tmp_path_factory.mktemp("data"), any__csv=frame)), truth)


def test_a_new_tool_a_rapid_move_and_a_spindle_at_rest_do_not_mislead(tmp_path):
    (worn, first), (sharp, second) = shift(FIVE), shift(FIVE, gain=0.5)
    rest, rapid = worn[:600].assign(load=0.0).iloc[np.arange(6_000) % 600], worn[700:900] * 3
    frame = pd.concat([rest, worn, rapid, worn[:600], rest, sharp])

    found = cuts_of(data_folder(tmp_path, shift__csv=frame))

    assert_each_holds_its_cut(found, np.r_[first + len(rest), second + len(frame) - len(sharp)])


def test_a_controllers_load_at_one_hertz_is_split_too(tmp_path):
    cycle = [10] * 8 + [24, 25, 25, 26, np.nan, np.nan, np.nan, 25, 25, 24, 25, 25]
    frame = pd.DataFrame({"spindle": [0] * 100 + cycle * 4 + [10] * 5 + [0] * 900 + cycle * 2 + [10] * 5, "axis": 3})

    table = tw.load_table(tw.open_folder(data_folder(tmp_path / "a", rate=1, log__csv=frame)))

    assert table.summaries["spindle_mean"].round().tolist() == [25] * 6
    assert kinds(data_folder(tmp_path / "b", rate=1, split=None, log_1__csv=frame))[-1] == "several_cuts"


@pytest.mark.parametrize("name", ["shift__csv__gz", "shift__parquet", "shift__txt", "utf16", "excel", "headerless"])
def test_every_format_gives_the_same_cuts(tmp_path, name):
    frame, _ = shift(FIVE)
    root = data_folder(tmp_path / "other", **({name: frame} if "__" in name else {}))
    spelling = {
        "utf16": {"encoding": "utf-16"},
        "excel": {"encoding": "utf-8-sig", "sep": ";", "decimal": ",", "lineterminator": "\r\n"},
        "headerless": {"header": False},
    }
    if name in spelling:
        frame.to_csv(root / "M/shift.csv", index=False, **spelling[name])
        with (root / "toolwear.toml").open("a") as file:
            file.write('channels = ["force", "shake", "load"]')

    for ours, theirs in zip(cuts_of(root), cuts_of(data_folder(tmp_path / "plain", shift__csv=frame)), strict=True):
        np.testing.assert_array_equal(read_cut(ours).values, read_cut(theirs).values)


@pytest.mark.parametrize("column", ["PartCount", "cut", "part_no"])
def test_a_counter_parts_cuts_that_have_no_air_and_is_no_channel(tmp_path, column):
    frame = shift([8_000])[0][600:8_600]
    frame.insert(0, column, np.repeat(["41", "42", "43", "44"], 2_000))
    frame.iloc[2_500:2_510, 0] = "UNAVAILABLE"

    folder = tw.open_folder(data_folder(tmp_path, shift__csv=frame))

    assert folder.rig.channels == ("force", "shake", "load")
    assert list(map(rows_of, folder.cutters["M"].cuts.values())) == [(at, at + 2_000) for at in range(0, 8_000, 2_000)]


def test_a_counted_part_may_have_several_passes_and_the_air_around_the_parts_is_none(tmp_path):
    part, air = shift([1_500, 1_500])[0], shift([1], air=3_000)[0][:3_000]
    frame = pd.concat([each.assign(parts=number) for number, each in enumerate([air, part, part, part, air], 7)])

    report = check_path(data_folder(tmp_path, shift__csv=frame))

    assert (report["cutters"]["M"]["cuts"], report["cutters"]["M"]["usable"], report["faults"]) == (3, 3, [])


def test_a_tool_column_gives_a_cutter_for_each_tool(tmp_path):
    drilling, milling, change = shift([900, 2_000])[0], shift([2_000])[0], shift([1])[0][:300]
    cycle = [drilling.assign(Tool=5), change.assign(Tool=0), milling.assign(Tool=12)]
    root = data_folder(tmp_path, shift__csv=pd.concat([*cycle * 2, shift(FIVE)[0].assign(Tool=7)]))
    with (root / "toolwear.toml").open("a") as file:
        file.write('wear_unit = "um"\nstage_limits = [100]\nwear_limit = 300\n')
    (root / "wear.csv").write_text("cutter,cut,wear\nM/T05,2,80\nT07,5,120\n")

    table = tw.load_table(tw.open_folder(root))

    assert table.summaries.groupby("cutter").size().to_dict() == {"M/T05": 2, "M/T07": 5, "M/T12": 2}
    assert table.labels["wear_um"].dropna().to_dict() == {("M/T05", 2): 80, ("M/T07", 5): 120}
    assert table.faults == ()
    assert list(tw.open_cutter(root / "M/T12").cutters) == list(check_path(root / "M/T12")["cutters"]) == ["M/T12"]
    assert len(check_path(root / "M/shift.csv")["cutters"]) == 3
    for path in ("M", "M/T99"):
        with pytest.raises(tw.InputError, match="M/T05, M/T07"):
            tw.open_cutter(root / path)
    (root / "wear.csv").unlink()
    (root / "M/wear.csv").write_text("cut,wear\n1,80\n")
    assert tw.load_table(tw.open_folder(root)).labels["wear_um"].isna().all(), "it does not say which tool"


@pytest.mark.parametrize("column", [None, "tool", "part"])
@pytest.mark.parametrize("stalls", [False, True])
def test_a_growing_recording_keeps_its_cuts_and_gives_none_that_is_unfinished(tmp_path, monkeypatch, column, stalls):
    monkeypatch.setattr(files, "_PIECE_BYTES", 20_000)
    frame, truth = shift(FIVE + FIVE[:2])
    if column:
        frame[column] = 3 if column == "tool" else 1 + np.searchsorted(truth[:-1, 1] + 300, frame.index)
    root, notes, text = data_folder(tmp_path, shift__csv=frame), Notes(), frame.to_csv(index=False).encode()
    name = "M/T03" if column == "tool" else "M"
    whole, seen, settled = cuts_of(root, name), [], []
    path = root / "M/shift.csv"
    path.write_bytes(b"")
    for at in range(0, len(text), 9_001):
        with path.open("ab") as file:
            file.write(text[at : at + 9_001])
        try:
            now = cuts_of(root, name, ready=lambda _, at=at: stalls and at % 3 == 0, notes=notes)
        except tw.InputError:
            now = []
        assert len(seen) <= len(now) <= len(truth)
        assert all(rows_of(cut)[1] >= leaves - 100 for cut, leaves in zip(now, truth[:, 1], strict=False))
        assert now[: len(settled)] == settled
        seen, settled = now, whole[: len(now) - stalls] if len(now) > 2 else []

    assert len(seen) >= len(truth) - 1, "cuts come while the file never rests"
    assert cuts_of(root, name, ready=lambda _: True, notes=notes) == whole


def test_what_was_found_is_remembered_until_the_file_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PIECE_BYTES", 20_000)
    frame, notes, read = shift(FIVE * 4, air=1_500)[0], Notes(), []
    root = data_folder(tmp_path, shift__csv=frame)
    before, parse = cuts_of(root, notes=notes), files.parse_body
    monkeypatch.setattr(files, "parse_body", lambda *given: read.append(len(given[2])) or parse(*given))
    size = (root / "M/shift.csv").stat().st_size

    assert (cuts_of(root, notes=notes), read) == (before, [])
    read_cut(before[10])
    assert sum(read) < size / 15
    shift([2_000])[0].to_csv(root / "M/shift.csv", mode="a", header=False, index=False)
    assert cuts_of(root, notes=notes)[:19] == before[:19]
    assert sum(read) < size / 2
    data_folder(root, shift__csv=frame[4_000:])
    assert len(cuts_of(root, notes=notes)) == 19


def test_a_last_cut_that_stops_short_is_reported_and_counts_once_the_file_is_abandoned(tmp_path):
    frame, truth = shift(FIVE)
    root = data_folder(tmp_path, shift__csv=frame[: truth[-1, 0] + 900])
    assert (len(cuts_of(root)), kinds(root)) == (4, ["unfinished_cut"])

    os.utime(root / "M/shift.csv", (time.time() - 7_200,) * 2)
    assert len(cuts_of(root)) == 5


@pytest.mark.parametrize("into_the_cut", [-300, 60, 700, 1_500])
def test_recordings_follow_one_another_and_a_cut_across_two_counts_once(tmp_path, into_the_cut):
    frame, truth = shift(FIVE * 2)
    at = truth[4, 0] + into_the_cut
    root = data_folder(tmp_path, shift_9__csv=frame[:at], shift_10__csv=frame[at:])

    loads = tw.load_table(tw.open_folder(root)).summaries["load_mean"]

    np.testing.assert_allclose(loads, 8 + 0.6 * np.arange(10), atol=0.3)


def test_numbers_outlast_an_old_recording_that_is_cleared_away(tmp_path):
    root = data_folder(tmp_path, shift_9__csv=shift(FIVE)[0])
    known = extended({}, tw.open_folder(root).cutters["M"])
    (root / "M/shift_9.csv").unlink()

    later = tw.open_folder(data_folder(root, shift_10__csv=shift(FIVE[:2])[0])).cutters["M"]

    assert continues(known, later, is_same_folder=True)
    assert list(extended(known, later).values()) == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("clock", ["name", "column"])
def test_cuts_have_times_so_that_a_tool_change_can_be_given_by_time(tmp_path, clock):
    frame, name = shift(FIVE)[0], "20261230T235950__csv"
    if clock == "column":
        frame.insert(0, "timestamp", pd.date_range(name[:15], periods=len(frame), freq=f"{1000 // RATE}ms"))
    root = data_folder(tmp_path, RATE * (clock == "name"), **{name if clock == "name" else "log__csv": frame})
    (root / "changes.csv").write_text("cutter,time,reason\nM,2026-12-31 00:00:02,worn\n")

    folder = tw.open_folder(root)

    assert folder.cutters["M"].times[1] == datetime(2026, 12, 30, 23, 59, 50)
    assert [change.cut for change in folder.tools.changes] == [3]


def test_a_recording_that_cannot_be_read_or_shows_no_air_is_named(tmp_path):
    frame = shift(FIVE)[0]
    root = data_folder(tmp_path, shift_1__csv=frame, shift_2__csv=frame[:590])
    (root / "M/shift_3.csv").write_bytes(bytes(range(256)))

    assert (len(cuts_of(root)), kinds(root)) == (5, ["no_cuts_found", "unread_recording"])
    with pytest.raises(tw.InputError, match="sample_rate_hz"):
        tw.open_folder(data_folder(root, rate=None))


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PIECE_BYTES", 50_000)
    header, body = shift(FIVE)[0].to_csv(index=False).split("\n", 1)
    peaks = []
    for times in (4, 4, 24):
        root = data_folder(tmp_path / str(len(peaks)))
        (root / "M/shift.csv").write_text(f"{header}\n{body * times}")
        tracemalloc.start()
        assert len(cuts_of(root)) == 5 * times
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert peaks[2] < 1.3 * peaks[1]
