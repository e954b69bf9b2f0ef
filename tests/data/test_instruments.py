"""Text as instruments lay it out is read rightly, or refused by name. The layouts are theirs and the values ours."""

import gzip
import pickle

import numpy as np
import pytest

from toolwear_ml.data.check import check_path
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.formats.signal_file import read_signal_file
from toolwear_ml.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 400
FX, FY = VALUES = np.random.default_rng(0).normal([[100], [-50]], 7, (2, ROWS)).round(4)
SINE = 100 + 10 * np.sin(np.arange(1200) / 6.4)
NAMED = ("Fx", "Fy")


def body(template, start=0, stop=ROWS):
    cells = ({"x": f"{FX[i]:.4f}", "y": f"{FY[i]:.4f}", "t": i / 2000, "ms": i / 2} for i in range(start, stop))
    return "".join(template.format(i=i, slow=i / 100, **row) + "\n" for i, row in enumerate(cells, start))


def commas(text):
    return text.replace(".", ",")


def wrapped(to_a_line):
    return "".join("".join(f"{value:13.5E}" for value in row) + "\n" for row in SINE.reshape(-1, to_a_line))


def lvm(*segments, x_columns="One", decimal="Decimal_Separator\t.\n"):
    head = f"Writer_Version\t2\nSeparator\tTab\n{decimal}X_Columns\t{x_columns}\nOperator\tJürgen\n"
    return f"LabVIEW Measurement\t\n{head}***End_of_Header***\t\n" + "".join(segments)


def segment(rows, names="Fx\tFy", steps="0.000500\t0.000500", over="Time"):
    spare = "\t" * (names.count("\t") + 2)
    facts = f"Channels\t2{spare[1:]}\nSamples\t100\t100\t\nX_Dimension\t{over}\t{over}\t\nX0\t0.0\t0.0\t\n"
    return f"\t\n{facts}Delta_X\t{steps}\t\n***End_of_Header***{spare}\nX_Value\t{names}\tComment\n{rows}"


TIMED = "{t}\t{x}\t{y}"
DYNOWARE = "DynoWare,Version 3.2.5.0\nSampling rate [Hz]:,2000\nMeasuring time [s]:,0,2\nTime,Fx,Fy\ns,N,N\n"
CATMAN = (
    "HBM_CATMAN_DATAFILE_40\n\n13.11.2024\n14:06\nCHANNELS: 3\nSEPARATOR: 9\nMAXLINES: 400\n\n"
    "Fx\tFy\tTime  1 - default sample rate\nN\tkN\ts\n" + "T0 =05.11.2024 12:13:58\t" * 3 + "\n"
    "dt =0,5 ms\tdt =0,5 ms\tdt =0,5 ms\n0\t0\t0\nMX840 A\tMX840 B\tInternal\n\n"
)
TWINCAT = (
    "Name\tScope\nFile\tC:\\trace.csv\nStarttime of export\t133500000000000000\tMonday, 1 January 2024\t08:00:00\n\n"
    "Name\tFx\tName\tFy\nSymbolComment\t\tSymbolComment\t\nData-Type\tREAL64\tData-Type\tREAL64\n"
    "SampleTime[ms]\t0,5\tSampleTime[ms]\t0,5\nPort\t851\tPort\t851\nBitMask\t0xff\tBitMask\t0xff\n"
    "Offset\t0\tOffset\t0\nScaleFactor\t1\tScaleFactor\t1\n\n"
)
DEWESOFT = (
    "Data info\nFile name: C:\\Data\\Test.dxd\nStart time: 1/1/2024 08:00:00.000\nNumber of channels: 2\n"
    "Sample rate: 2000\nStore type: always fast\n\nEvents\nEvent Type\tEvent\tTime\tComment\n"
    "1\tstoring started\t0\t\n2\tstoring stopped\t0.2\t\n\nData1\nTime (s)\tFx (N)\tFy (N)\n"
)
YOKOGAWA = (
    '"Model","DL850"\n"BlockNumber",1,1\n"TraceName","Fx","Fy"\n"BlockSize",400,400\n"Date",2024/01/01,2024/01/01\n'
    '"VUnit","V","V"\n"SampleRate",2000.0,2000.0\n"HResolution",5.0E-04,5.0E-04\n"HOffset",0.0E+00,0.0E+00\n'
)
TEKTRONIX = "Model,MSO4104\nVertical Units,V,V\nVertical Scale,0.5,0.2\nProbe,1X,10X\nLabel,,\nTIME,Fx,Fy\n"
SHDR = body("2024-01-01T08:00:00.{i:03}Z|Sload|{x}\n2024-01-01T08:00:00.{i:03}Z|Xload|{y}")

READ = {
    "lvm": (lvm(segment(body(TIMED))), NAMED, 2000),
    "lvm without x": (lvm(segment(body("\t{x}\t{y}")), x_columns="No"), NAMED, 2000),
    "lvm with comments": (lvm(segment(body(TIMED, stop=1).strip() + "\tstart\n" + body(TIMED, 1))), NAMED, 2000),
    "lvm with an x for each": (
        lvm(segment(body("{t}\t{x}\t{t}\t{y}"), "Fx\tX_Value\tFy", "0.0005\t\t0.0005"), x_columns="Multi"),
        NAMED,
        2000,
    ),
    "lvm in segments": (lvm(segment(body(TIMED, stop=99)), segment(body(TIMED, 99) + "\n\n")), NAMED, 2000),
    "lvm with a rounded step": (lvm(segment(body(TIMED), steps="0.001\t0.001")), NAMED, 2000),
    "lvm told no timing": (lvm(segment(body("{i}\t{x}\t{y}"), steps="1.0\t1.0")), NAMED, None),
    "lvm with an empty channel": (
        lvm(segment(body("{t}\t{x}\t\t{y}"), "Fx\tUntitled\tFy", "0.0005\t1.0\t0.0005")),
        NAMED,
        2000,
    ),
    "lvm with unannounced commas": (lvm(commas(segment(body(TIMED))), decimal=""), NAMED, 2000),
    "lvm separated by commas": (lvm(segment(body(TIMED))).replace("\t", ",").replace("Tab", "Comma"), NAMED, 2000),
    "lvm's segment header alone": (segment(body(TIMED)), NAMED, None),
    "dynoware with decimal commas": (DYNOWARE + commas(body("{t:.5f},{x},{y}")), NAMED, 2000),
    "catman": (CATMAN + commas(body("{x}\t{y}\t{t}\t")), NAMED, 2000),
    "catman's rounded time": (CATMAN + commas(body("{x}\t{y}\t{t:.2f}\t")), NAMED, None),
    "twincat": (TWINCAT + commas(body("{ms}\t{x}\t{ms}\t{y}")) + "EOF\n", NAMED, 2000),
    "twincat's short header": ("Name,Scope\n\nName,Fx,Name,Fy,\n" + body("{ms},{x},{ms},{y},"), NAMED, 2000),
    "dewesoft": (DEWESOFT + body(TIMED), NAMED, 2000),
    "yokogawa": (YOKOGAWA + body(",{x},{y}"), NAMED, None),
    "tektronix": (TEKTRONIX + body("{t:e},{x},{y}"), NAMED, None),
    "keysight": ("x-axis,1,2\nsecond,Volt,Volt\n" + body("{t:+E},{x},{y}"), ("1", "2"), 2000),
    "rigol": ("X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,0.0,5.0e-04\n" + body("{i},{x},{y},"), None, None),
    "rigol's pairs": ("X(Fx),Fx,X(Fy),Fy\nSecond,Volt,Second,Volt\n" + body("{t},{x},{t},{y}"), NAMED, 2000),
    "picoscope": ("Time;Fx;Fy\n(ms);(V);(mV)\n\n" + commas(body("{ms};{x};{y}")), NAMED, 2000),
    "a time for each": ("Time [s],Fx,Time [s],Fy\n" + body("{t},{x},{t},{y}"), NAMED, 2000),
    "a named time for each": ("Fx_time,Fx,Fy_time,Fy\n" + body("{t},{x},{t},{y}"), NAMED, None),
    "an unnamed time for each": (body("{t},{x},{t},{y}"), None, None),
    "settings below the names": ("Time,Fx,Fy\nRange,500,500\nOffset,0,0\n" + body("{t},{x},{y}"), NAMED, None),
    "settings and no names": ("Samples,400,400\nGain,5,5\n" + body("{t},{x},{y}"), None, None),
    "counts above the names": ("400,2\nFx,Fy\n" + body("{x},{y}"), NAMED, None),
    "unix time under another name": ("ts,Fx,Fy\n" + body("1700000000{i:03},{x},{y}"), NAMED, 1000),
    "unix time last": ("Fx,Fy,logged\n" + body("{x},{y},1700000000.{i:03}"), NAMED, 1000),
    "unix time unnamed": (body("1700000000{i:03}000,{x},{y}"), None, 1000),
    "unix time that stands still": ("epoch,Fx,Fy\n" + body("1700000000,{x},{y}"), NAMED, None),
    "milliseconds apart": ("Time,Millisecond,Fx,Fy\n" + body("08:00:00,{i},{x},{y}"), NAMED, None),
    "a compact time unnamed": (body("20240101_080000.{i:03},{x},{y}"), None, None),
    "a sparse comment": ("Fx,Fy,Comment\n" + body("{x},{y},").replace(",\n", ",start\n", 1), NAMED, None),
}


@pytest.mark.parametrize(("text", "names", "rate"), READ.values(), ids=READ)
def test_an_instruments_export_gives_its_channels_and_no_more(write, text, names, rate):
    path = write({"cut_1.txt": text.replace("\n", "\r\n").encode("cp1252")}) / "cut_1.txt"
    np.testing.assert_allclose(read_cut(path).values, VALUES, rtol=1e-6)
    for file in (read_signal_file(path), read_signal_file(path, head_only=True)):
        assert (file.names, file.sample_rate_hz, file.faults) == (names, rate, ())


REFUSED = {
    "uff": ("    -1\n    58\nFx\nNONE\n         2      1200         1\n" + wrapped(6) + "    -1\n", "Universal File"),
    "one channel over lines": ("Record 7\nNPTS= 1200, DT= .0005\n" + wrapped(5), "one channel, written 5 samples"),
    "shdr": ("* shdrVersion: 2\n2024-01-01T08:00:00Z|execution|ACTIVE\n" + SHDR, "SHDR.*toolwear collect"),
    "shdr without times": (body("|Sload|{x}|Xload|{y}"), "SHDR"),
    "a row a reading": (SHDR.replace("|", ","), "a row for each reading, of Sload, Xload"),
    "sorted readings": ("t,channel,value\n" + body("{t},1,{x}") + body("{t},2,{y}"), "a row for each reading"),
    "readings in blocks": ("t,what,N\n" + body("{t},Fx,{x}") + body("{t},Fy,{y}"), "each reading, of Fx, Fy"),
    "numbered readings": ("t,sensor_id,reading\n" + body("{t},1,{x}\n{t},2,{y}"), "a row for each reading"),
    "negatives in brackets": ("Fx,Fy\n" + body("{x},({x})"), "column Fy holds.*a minus in front"),
    "a trailing minus": ("Fx;Fy\n" + commas(body("{x};{x}-")), "column Fy holds.*a minus in front"),
    "columns that touch": (body("{x}{y} {x}"), "column 1 holds.*a separator between"),
    "a serial monitor": (body("08:00:00.{i:03} -> {x},{y}"), "column 1 holds"),
    "sensors in turn": ("sensor,a,b\n" + body("acc,{x},{y}\ngyro,{y},{x}"), "a row for each reading"),
    "decimal commas": (commas(body("{t:.5f},{x},{y}")), "decimal commas"),
    "one decimal": (commas("".join(f"{x:.1f},{y:.1f}\n" for x, y in VALUES.T)), "decimal commas"),
    "decimal commas and an index": (commas(body("{i},{x},{y}")), "decimal commas"),
    "decimal commas and whole numbers": (DYNOWARE + commas(body("{t:.5f},{x},{y}\n{t:.5f},0,{y}")), "decimal commas"),
    "rows": ("\n".join(",".join(map(str, row)) for row in VALUES), "channels are saved as rows"),
    "named rows": ("\n".join(f"F{n}," + ",".join(map(str, VALUES[n])) for n in (0, 1)), "saved as rows"),
    "long rows": ("\n".join([",".join(["1.5"] * 50_000)] * 2), "saved as rows"),
    "two rates": (TWINCAT + body("{ms}\t{x}\t{i}\t{y}"), "several sample rates"),
    "two unnamed rates": (body("{t},{x},{slow},{y}"), "several sample rates"),
    "a block a channel": ("Time,Fx\n" + body("{t},{x}") + "Time,Fy\n" + body("{t},{y}"), "line 402 starts a header"),
    "titled blocks": ("Channel 1\n" + body("{x}") + "Channel 2\n" + body("{y}"), "line 402 starts a header"),
    "an endless title": (
        "".join(f"{'abc'[n % 3]}{n},{n}\n" for n in range(250)) + body("{x},{y}") * 99,
        "line 1 starts a header",
    ),
    "two tables": (body("{i},{x},{y}", stop=20) + body("{x},{y}"), "line 1 starts rows of numbers"),
    "settings beside samples": (
        "Record Length,400,,0.0,1.5,\nSample Interval,5e-4,,0.0,1.5,\n" + body(",,,{t},{x},"),
        "line 1 has the setting 'Record Length' beside",
    ),
    "a spectrum": ("Frequency [Hz],Fx\n" + body("{i},{x}"), "a spectrum"),
    "json": ('{"Fx": [\n' + body("{x},") + "0]}", "JSON"),
    "xml": ('<?xml version="1.0"?>\n<trace>\n' + body("{x} {y}"), "XML"),
    "binary": (VALUES.tobytes(), "is binary, in an unknown format"),
    "lvm at two rates": (lvm(segment(body(TIMED), steps="0.0005\t0.001")), "several sample rates"),
    "lvm of other segments": (lvm(segment(body(TIMED)), segment(body(TIMED), "Fz\tAE")), "other channels"),
    "lvm of a spectrum": (lvm(segment(body(TIMED), over="Frequency")), "over Frequency"),
    "lvm cut short": (lvm(segment(""))[:-30], "cannot be read as LabVIEW"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_structure_that_is_not_understood_is_refused_by_name(write, content, cause):
    with pytest.raises(InputError, match=f"cut_1.txt.*{cause}"):
        read_cut(write({"cut_1.txt": content}) / "cut_1.txt")


LOOKALIKES = {
    "whole numbers": ("Test 3\n" + "".join(f"{i % 97},{i % 89}\n" for i in range(ROWS)), 2),
    "padded counts": ("".join(f"{i % 97:04},{i % 89:04}\n" for i in range(ROWS)), 2),
    "a state between bars": ("time|state|Fx\n" + body("2024-01-01T08:00:00Z|ACTIVE|{x}"), 1),
    "a flag that toggles": ("Fx,beat\n" + body("{x},TRUE\n{y},FALSE"), 1),
    "states that share a second": ("t,state,Fx\n" + body("0,AIR,{x}") + body("0,CUT,{x}"), 1),
    "a sensor stuck at its largest": ("Fx,AE\n" + body("{x},2147483647"), 2),
    "a count that grows fast": ("energy,Fx\n" + body("1{i:03}000000,{x}"), 2),
    "an encoder's count": ("Fx,position\n" + body("{x},2000000{i:03}"), 2),
    "program blocks": ("Fx,block\n" + body("{x},N{i}"), 1),
    "two axes that feed evenly": ("X,Fx,Y,Fy\n" + body("{t},{x},{slow},{y}"), 4),
    "channels that agree": ("Test 3\n" + body("{x},{x},{x}"), 3),
    "one decimal comma a row": ("Fx\n" + commas(body("{x}")), 1),
    "a log that was appended to": (("Run 1\nFx,Fy\n" + body("{x},{y}")) * 2, 2),
}


@pytest.mark.parametrize(("text", "channels"), LOOKALIKES.values(), ids=LOOKALIKES)
def test_what_only_looks_like_those_is_read(write, text, channels):
    assert len(read_cut(write({"cut_1.csv": text}) / "cut_1.csv").channels) == channels


def test_lvm_leaves_pickles_alone(write):
    folder = write({"cut_1.lvm": READ["lvm"][0], "cut_2.lvm.gz": gzip.compress(READ["lvm"][0].encode())})
    (folder / "cut_1.lvm.pkl").write_bytes(pickle.dumps("anything")[:-3])
    assert [read_cut(folder / name).channels for name in ("cut_1.lvm", "cut_2.lvm.gz")] == [NAMED] * 2
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize(
    ("name", "rate"),
    [
        *((f"lvm_{kind}_1.lvm", 2000) for kind in ("cp1252", "decimal_comma", "empty", "no_x", "one_x")),
        *((name, 2000) for name in ("cp1252_1.csv", "sound_1.wav", "arrays_1.npz", "twincat_1.csv")),
        *(("dynoware_commas_1.csv", 2000), ("array_1.npy", None), ("epoch_ms_1.csv", 250)),
    ],
)
def test_sample_files(real_data, name, rate):
    report = check_path(real_data / "inputs" / name)
    found = [(channel["mean"], channel["std"]) for channel in report["channels"]]
    np.testing.assert_allclose(found, [(100, 7.07), (-50, 7.07)], atol=0.15)
    assert report["sample_rate_hz"] == rate
