import os
import signal
import wave

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import wavfile

from tests.data import writers
from toolwear_ml.data.check import check_path
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.formats import isolated
from toolwear_ml.data.labels import read_labels
from toolwear_ml.data.table import load_cut, load_table
from toolwear_ml.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
every_format = pytest.mark.parametrize(("name", "save"), writers.CUT_WRITERS.items(), ids=writers.CUT_WRITERS)

FX, FY = VALUES = np.random.default_rng(0).normal(5, 1, (2, 300)).astype(np.float32)
TIME = np.arange(300) / 500


@settings(max_examples=15)
@given(
    values=arrays(
        np.float32,
        st.tuples(st.just(3), st.integers(2, 30)),
        elements=st.floats(width=32, allow_infinity=False) | st.just(np.nan),
    ),
    order=st.permutations(range(3)),
)
def test_any_values_survive_every_format_in_any_order(tmp_path_factory, values, order):
    names = ("Fx", "Fy", "AE")
    for name, save in writers.CUT_WRITERS.items():
        save(path := tmp_path_factory.getbasetemp() / name, {names[at].lower(): values[at] for at in order})
        np.testing.assert_array_equal(read_cut(path, names).values, values)


@every_format
def test_the_rate_is_used_and_time_and_index_are_no_channels(tmp_path, name, save):
    save(tmp_path / name, {"Fx": FX, "time": TIME, "index": np.arange(300), "Fy": FY}, rate=2500)
    report = check_path(tmp_path / name)
    assert (report["rows"], report["sample_rate_hz"], report["faults"]) == (300, 2500, [])
    assert [channel["name"] for channel in report["channels"]] == ["Fx", "Fy"]


@every_format
def test_a_truncated_cut_is_set_aside(tmp_path, name, save):
    save(path := tmp_path / name, {"Fx": FX, "Fy": FY})
    whole = path.read_bytes()
    for length in (0, 10, len(whole) // 3, len(whole) - 9):
        path.write_bytes(whole[:length])
        cut = load_cut(path, ("Fx", "Fy"))
        assert not cut.usable and name in cut.faults[0].message


@every_format
def test_damaged_bytes_give_a_recording_or_a_message(tmp_path, monkeypatch, name, save):
    monkeypatch.setattr(isolated, "_CPU_SECONDS", 1.0)
    save(path := tmp_path / name, {"Fx": FX[:9], "Fy": FY[:9]})
    whole, random = np.fromfile(path, np.uint8), np.random.default_rng(1)
    for _ in range(8):
        np.where(random.random(len(whole)) < 0.01, 255 - whole, whole).tofile(path)
        try:
            assert read_cut(path).values.size
        except InputError as error:
            assert name in str(error)


@pytest.mark.parametrize(("ending", "cause"), [(signal.SIGSEGV, "crashes"), (signal.SIGPROF, "never ends")])
def test_a_reader_that_dies_sets_one_cut_aside(tmp_path, monkeypatch, ending, cause):
    (tmp_path / "python").write_text(f"#!/bin/sh\nulimit -c 0\nread request\nkill -{ending.value} $$\n")
    (tmp_path / "python").chmod(0o755)
    writers.hdf5(path := tmp_path / "cut_1.h5", {"Fx": FX})
    monkeypatch.setattr(isolated.sys, "executable", str(tmp_path / "python"))
    dying = isolated._worker.__wrapped__(os.getpid())
    monkeypatch.setattr(isolated, "_worker", lambda _: dying)
    assert cause in load_cut(path, ["Fx"]).faults[0].message
    monkeypatch.undo()
    assert load_cut(path, ["Fx"]).usable


@pytest.mark.parametrize("matrix", [VALUES, VALUES.T])
def test_a_matrix_goes_by_its_names_or_else_by_position(tmp_path, matrix):
    writers.matlab(path := tmp_path / "cut_1.mat", {"data": matrix, "t": TIME})
    np.testing.assert_array_equal(read_cut(path, ["a", "b"]).values, VALUES)
    writers.matlab(path, {"data": matrix, "channel_names": np.array(["b", "a"], object)})
    np.testing.assert_array_equal(read_cut(path, ["a", "b"]).values, VALUES[::-1])
    writers.matlab(path, {"force": matrix, "AE": FX})
    assert read_cut(path).channels == ("force_1", "force_2", "AE")


def test_matlab_objects_beside_the_arrays(tmp_path):
    writers.matlab(path := tmp_path / "cut_1.mat", {"Fx": FX, "Fy": FY})
    writers.append_matlab_object(path, "started", "datetime")
    writers.append_matlab_object(path, "operator", "string")
    recording = read_cut(path, ["Fx", "Fy"])
    np.testing.assert_array_equal(recording.values, VALUES)
    assert "a MATLAB object (no plain numbers) is not read" in recording.faults[0].message


@pytest.mark.parametrize("values", [VALUES, VALUES[:1]], ids=["two", "one"])
@pytest.mark.parametrize(
    ("name", "save", "rate"),
    [
        ("cut_1.npy", lambda path, values: np.save(path, values.T.squeeze().astype(">f8")), None),
        ("cut_1.npz", lambda path, values: np.savez(path, *values, fs=500), 500),
        ("cut_1.wav", lambda path, values: wavfile.write(path, 500, values.T.squeeze()), 500),
    ],
)
def test_unnamed_arrays_go_by_position(tmp_path, values, name, save, rate):
    save(path := tmp_path / name, values)
    np.testing.assert_array_equal(read_cut(path, "ab"[: len(values)]).values, values)
    assert check_path(path)["sample_rate_hz"] == rate
    path.write_bytes(path.read_bytes()[:-80])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_cut(path)


def test_a_wav_of_24_bits(tmp_path):
    with wave.open(str(path := tmp_path / "cut_1.wav"), "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes(b"".join(value.to_bytes(3, "little", signed=True) for value in (1, -2, 3)))
    assert read_cut(path).values.tolist() == [[256, -512, 768]]


def test_numpy_never_unpickles(tmp_path):
    class Trace:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    np.save(tmp_path / "cut_1.npy", np.array([Trace()]))
    np.savez(tmp_path / "cut_2.npz", samples=np.rec.fromarrays(VALUES, names="Fx,Fy"), about=np.array([Trace()]))
    with pytest.raises(InputError, match="only pickled objects"):
        read_cut(tmp_path / "cut_1.npy")
    assert read_cut(tmp_path / "cut_2.npz").channels == ("Fx", "Fy")
    assert not (tmp_path / "unpickled").exists()


def test_hdf5_records_and_a_time_unit(tmp_path):
    with h5py.File(path := tmp_path / "cut_1.hdf5", "w") as file:
        file["samples"] = np.rec.fromarrays([FY, FX], names="Fy,Fx")
        file["time"] = TIME * 1000
        file["time"].attrs["units"] = "ms"
        file.attrs["Fräser".encode("latin-1")] = 1
    assert check_path(path)["sample_rate_hz"] == 500
    np.testing.assert_array_equal(read_cut(path, ["Fx", "Fy"]).values, VALUES)


def test_a_data_frame_with_timestamps_and_text(tmp_path):
    stamps = pd.date_range("2024-03-01", periods=300, freq="2ms", tz="Europe/Berlin")
    pd.DataFrame({"Fx": FX, "part": "bracket"}, index=stamps).to_parquet(path := tmp_path / "cut_1.parquet")
    report = check_path(path)
    assert ([channel["name"] for channel in report["channels"]], report["sample_rate_hz"]) == (["Fx"], 500)
    assert "part (no plain numbers)" in report["faults"][0]["message"]


def test_channels_of_other_lengths_are_named(tmp_path):
    writers.tdms(path := tmp_path / "cut_1.tdms", {"Fx": FX, "Fy": FY[:290], "gains": FX[:2]})
    recording = read_cut(path)
    assert np.isnan(recording.values).sum(axis=1).tolist() == [0, 10]
    assert "Run/gains (2 values)" in recording.faults[0].message and "Run/Fy has 290" in recording.faults[1].message
    writers.tdms(path, {"Fx": FX, "Fy": FY[:150]})
    with pytest.raises(InputError, match="Run/Fx has 300 samples, but Run/Fy has 150"):
        read_cut(path)


def test_two_rates_are_refused(tmp_path):
    writers.matlab(path := tmp_path / "cut_1.mat", {"a": {"x": FX, "fs": 100}, "b": {"y": FY, "fs": 200}})
    with pytest.raises(InputError, match="100 Hz in a/fs, 200 Hz in b/fs"):
        read_cut(path)


@pytest.mark.parametrize("how", ["link", "external", "virtual"])
def test_hdf5_never_reaches_outside_the_file(tmp_path, how):
    writers.hdf5(other := tmp_path / "other.h5", {"Fx": FX})
    with h5py.File(path := tmp_path / "cut_1.h5", "w") as file:
        if how == "link":
            file["run/Fx"] = h5py.ExternalLink(other, "run/Fx")
        elif how == "external":
            file.create_dataset("run/Fx", (9,), "f4", external=[(other, 0, 36)])
        else:
            layout = h5py.VirtualLayout((300,), "f4")
            layout[:] = h5py.VirtualSource(other, "run/Fx", (300,))
            file.create_virtual_dataset("run/Fx", layout)
    with pytest.raises(InputError, match="run/Fx is stored in another file"):
        read_cut(path)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "tdms"])
def test_odd_channel_names_stay_text(shop, suffix):
    names = ("<script>", "../x", "a|b", "=1+1")
    root = shop()
    for path in list(root.glob("*/cut_*")):
        path.unlink()
        save = {"csv": lambda to, columns: pd.DataFrame(columns).to_csv(to, index=False)}.get(suffix)
        (save or getattr(writers, suffix))(path.with_suffix(f".{suffix}"), dict.fromkeys(names, FX))
    table = load_table(open_folder(root))
    assert table.rig.channels == names and {f"{name}_mean" for name in names} <= set(table.summaries)


def test_a_folder_may_mix_formats(shop):
    root = shop({"C/cut_9.tdms_index": "x"})
    for cut, (name, save) in enumerate(writers.CUT_WRITERS.items()):
        save(root / "C" / name.replace(".", f"_{cut}."), {"Fy": FY, "Fx": FX}, rate=1000)
    folder = open_folder(root)
    summaries = load_table(folder).summaries.loc["C"]
    assert (len(summaries), len(summaries.drop_duplicates()), folder.faults) == (7, 1, ())


def test_wear_and_conditions_in_workbooks(shop):
    root = shop({"B/~$wear.xlsx": "x"})
    wear = [
        ["Wear log"],
        [],
        ["Cut", "VB 1\n(mm)", "VB 2", "Notes"],
        [2, 0.125, "0.22", 'a "chip'],
        [1, 0.05, 0.04],
        [10],
    ]
    writers.workbook(root / "B/wear.xlsx", About=[["Measured on Fridays"]], Log=wear)
    writers.workbook(root / "conditions.xlsx", Plan=[["cutter", "depth", "material"], ["B", 1.5, "steel"]])
    labels = read_labels(open_folder(root)).loc["B"].fillna(-1)
    assert labels.to_dict("list") == {"wear_um": [50, 220, -1], "depth": [1.5] * 3, "material": ["steel"] * 3}


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"Log": [["cut", "vb"], [], [1, 50]]}, "row 3: the largest wear"),
        ({"Log": [["cut", "vb"], [1, "=1/10"]]}, "formula in Log!B2 has no saved result"),
        ({"Old": [["cut", "vb"], [1, 0.1]], "New": [["cut", "vb"], [1, 0.2]]}, "sheets Old, New"),
        ({}, "is empty"),
    ],
)
def test_ambiguous_workbooks_are_refused(shop, sheets, cause):
    writers.workbook(shop() / "B/wear.xlsx", **sheets)
    with pytest.raises(InputError, match=f"wear.xlsx.*{cause}"):
        read_labels(open_folder(shop()))


@pytest.mark.parametrize(
    ("name", "rows", "rate", "channels", "first", "mean"),
    [
        ("raw1.tdms", 2000, 50_000, 7, "First Channel", 0.064708),
        ("big_endian.tdms", 3500, 1000, 2, "Amplitude sweep", 0.026405),
        ("cnc_currents.mat", 177_000, None, 10, "CUT_Signal", 0.62038),
    ],
)
def test_real_files(real_data, name, rows, rate, channels, first, mean):
    report = check_path(real_data / "formats" / name)
    assert (report["rows"], report["sample_rate_hz"], len(report["channels"])) == (rows, rate, channels)
    assert (report["channels"][0]["name"], report["channels"][0]["mean"]) == (first, pytest.approx(mean, abs=1e-5))
