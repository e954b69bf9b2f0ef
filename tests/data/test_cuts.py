import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.formats import delimited, limits
from toolwear_ml.data.formats.signal_file import read_signal_file
from toolwear_ml.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

CHANNELS = ("Fx", "Fy")
ROWS = [(f"{row % 7 + 0.5}", f"{-(row % 5) - 0.25}") for row in range(12)]
VALUES = np.array(ROWS, np.float32).T


def body(template="{x},{y}"):
    return "".join(template.format(x=x, y=y, i=i, t=i / 1000) + "\n" for i, (x, y) in enumerate(ROWS))


@pytest.fixture
def read(write):
    return lambda content, name="cut_1.csv", channels=CHANNELS: read_cut(write({name: content}) / name, channels)


SAVED_AS = {
    "no header": body(),
    "other order, case and spaces": " FY , f x \n" + body("{y}, {x}"),
    "units in names": "Fx [N],Fy (N)\n" + body(),
    "units row": "Fy,Fx\nN,kN\n" + body("{y},{x}"),
    "unknown units": "Fy,Fx\ndyn,dyn\n" + body("{y},{x}"),
    "title block": "Test 3, machine 2\nGain,5\n2024\n\nFy,Fx\n" + body("{y},{x}"),
    "time of day and no header": "Time,10:00:00\n" + body(),
    "title and no header": "Milling test 3\n" + body(),
    "dynoware": "DynoWare,Version 2\nSetup ID:,0\nTime,Fx,Fy\ns,N,N\n" + body("{t},{x},{y}"),
    "time last": "Fx,Fy,time_s\n" + body("{x},{y},{t}"),
    "time under another name": "Temps,Fx,Fy\n" + body("{t},{x},{y}"),
    "time and no header": body("{t},{x},{y}"),
    "timestamps": "timestamp,Fx,Fy\n" + body("2024-03-01 10:00:{i:02},{x},{y}"),
    "timestamps and no header": body("2024-03-01T10:00:{i:02},{x},{y}"),
    "pandas index": ",Fx,Fy\n" + body("{i},{x},{y}"),
    "pandas column numbers": ",0,1\n" + body("{i},{x},{y}"),
    "numpy header": "# Fy Fx\n" + body("{y} {x}"),
    "aligned": "    Fx [N]    Fy [N]\n" + body("{x:>10}{y:>10}"),
    "decimal commas": "sep=;\nFx;Fy\n" + body("{x};{y}").replace(".", ","),
    "quoted decimal commas": '"Fx","Fy"\n' + body('"{x}","{y}"').replace(".", ","),
    "windows": "\ufeff" + ("Fx,Fy,\n" + body("{x},{y},") + ",,\n\n").replace("\n", "\r\n"),
    "old mac": body().replace("\n", "\r"),
    "blank lines": "\nFx,Fy\n\n" + body().replace("\n", "\n\n"),
    "header repeated": "Fx,Fy\n" + body().replace("\n", "\nFx,Fy\n", 1),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    recording = read(text)
    np.testing.assert_array_equal(recording.values, VALUES)
    assert (recording.channels, recording.faults) == (CHANNELS, ())


@given(
    values=arrays(
        np.float32,
        st.tuples(st.integers(1, 30), st.integers(2, 5)),
        elements=st.floats(width=32, allow_infinity=False),
    ),
    separator=st.sampled_from([",", ";", "\t", " "]),
    decimal_comma=st.booleans(),
    header=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    trailing=st.booleans(),
)
def test_any_values_survive_any_dialect(tmp_path_factory, values, separator, decimal_comma, header, ending, trailing):
    names = [f"sensor{number}" for number in range(values.shape[1])]
    mark = "," if decimal_comma and separator != "," else "."
    rows = [names] * header + [[f"{value:.8e}".replace(".", mark) for value in row] for row in values]
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes("".join(separator.join(row) + separator * trailing + ending for row in rows).encode())
    np.testing.assert_array_equal(read_cut(path, names).values, values.T)


@given(st.one_of(st.binary(max_size=60), st.text('019.,;-e" \t\n#aF', max_size=80).map(str.encode)))
def test_any_bytes_give_a_recording_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes(content)
    try:
        recording = read_cut(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert len(recording.values) == len(recording.channels) > 0


def test_gzip(read):
    np.testing.assert_array_equal(read(gzip.compress(body().encode()), "cut_1.csv.gz").values, VALUES)


def test_a_headerless_file_alone_gets_numbered_channels_and_no_time(read):
    assert read(body("{t},{x},{y}"), channels=None).channels == ("channel_1", "channel_2")


def test_time_taken_for_a_channel_is_reported(read):
    assert [fault.kind for fault in read(body("{t},{x}")).faults] == ["assumed_columns"]


def test_a_temperature_called_t_is_a_channel(read):
    assert read("T,Fy\n" + body(), channels=None).channels == ("T", "Fy")


@pytest.mark.parametrize("blank", ["", "nan", "NaN", "N/A", "UNAVAILABLE"])
def test_missing_cells_keep_their_rows(read, blank):
    values = read(f"{blank},1.5\n2.5,{blank}\n{blank},{blank}\n3.5,4.5\n").values
    np.testing.assert_array_equal(values, [[np.nan, 2.5, np.nan, 3.5], [1.5, np.nan, np.nan, 4.5]])


def test_huge_values_stay_huge_and_finite(read):
    values = read("1e34,1e300\n-1e300,inf\n").values
    assert np.isfinite(values).all() and (np.abs(values) > 1e33).all()


@pytest.mark.parametrize("last", ["3.", "3.5,1e", "End of data"])
def test_a_broken_last_line_is_left_out_and_named(read, last):
    recording = read(body() + last)
    np.testing.assert_array_equal(recording.values, VALUES)
    assert [fault.kind for fault in recording.faults] == ["truncated"]
    assert "line 13" in recording.faults[0].message


@pytest.mark.parametrize("line", ["7.5", "7.5,1.5,2.5", "ERR,OVER"])
def test_a_broken_line_deep_in_a_file_becomes_a_gap_and_is_named(read, line):
    recording = read(body() * 30 + line + "\n" + body())
    assert np.flatnonzero(np.isnan(recording.values).all(axis=0)).tolist() == [360]
    assert "line 361" in recording.faults[0].message


@pytest.mark.parametrize(
    "text", [body("{x:>10}{y:>10} ") * 9, body('"{x}","{y}"') * 9, body("{x}, {y}") * 9, body() * 9 + "3."]
)
def test_common_dialects_are_not_read_line_by_line(read, monkeypatch, text):
    by_line, sizes = delimited._parse_rows, []
    monkeypatch.setattr(delimited, "_parse_rows", lambda *given: sizes.append(len(given[2])) or by_line(*given))
    np.testing.assert_array_equal(read(text).values, np.tile(VALUES, 9))
    assert sum(sizes) < 10


@pytest.mark.parametrize("header", ["timestamp,Fx,Fy\n", "when,Fx,Fy\n", ""])
@pytest.mark.parametrize(
    "stamp", ["2024-03-01T10:00:0{}Z", "2024-03-01 10:00:0{}", "2024-03-01T10:00:0{}.1234567+01:00"]
)
def test_ten_slow_rows_with_timestamps_and_gaps(write, header, stamp):
    rows = [f"{stamp.format(row)},{'UNAVAILABLE' if row in (0, 4) else row % 3},UNAVAILABLE\n" for row in range(10)]
    file = read_signal_file(write({"cut_1.csv": header + "".join(rows)}) / "cut_1.csv")
    assert (file.sample_rate_hz, file.faults) == (1, ())
    np.testing.assert_array_equal(file.columns, [[np.nan, 1, 2, 0, np.nan, 2, 0, 1, 2, 0], [np.nan] * 10])


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_unix_time_gives_the_rate(write, per_second):
    rows = [f"{(1_700_000_000 + row / 250) * per_second:.3f},{row % 3}\n" for row in range(500)]
    assert read_signal_file(write({"cut_1.csv": "Time,Fx\n" + "".join(rows)}) / "cut_1.csv").sample_rate_hz == 250


@pytest.mark.parametrize("form", ["%d.%m.%Y %H:%M:%S,%f", "%m/%d/%Y %I:%M:%S.%f %p", "%H:%M:%S.%f"])
def test_a_time_of_day_gives_the_rate_over_midnight(write, form):
    times = pd.date_range("2024-03-01 23:59:58", periods=40, freq="100ms").strftime(form)
    text = "Time;Fx\n" + "".join(f"{time};{row % 3}\n" for row, time in enumerate(times))
    file = read_signal_file(write({"cut_1.csv": text}) / "cut_1.csv")
    assert (file.names, file.sample_rate_hz, file.faults) == (("Fx",), 10, ())


@pytest.mark.parametrize("first", ["{t}", "2024-03-01T10:00:{i:02}"])
def test_a_row_of_totals_is_no_sample(read, first):
    recording = read("time,Fx,Fy\n" + body(first + ",{x},{y}") + "Total,99.5,-99.5\n")
    np.testing.assert_array_equal(recording.values, VALUES)
    assert "line 14 starts with 'Total'" in recording.faults[0].message


def test_a_jump_in_time_is_named(read):
    (fault,) = read("time,Fx,Fy\n" + body("{t},{x},{y}") + "0.5,1,2\n").faults
    assert fault.kind == "uneven_time" and "line 14" in fault.message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut_1.csv", "", "is empty"),
        ("cut_1.csv", "Fx,Fy\n", "no rows of numbers"),
        ("cut_1.csv", b"1,2\n\x81\xfe", "unknown encoding"),
        ("cut_1.csv.gz", gzip.compress(body().encode(), mtime=0)[:-12], "cannot be read"),
        ("cut_1.shdr", "x", "SHDR files are not supported. `toolwear collect`"),
        ("cut_1.mat.gz", "x", "only text is read gzipped"),
        ("cut_1.xlsx", "PK", "but no cut"),
        ("cut_1.csv", "Fx,Fz\n" + body(), "lacks Fy and also has Fz"),
        ("cut_1.csv", "Fx,fx\n" + body(), "repeated columns"),
        ("cut_1.csv", body("{x},{y},{x}"), "has 3 columns and no header"),
        ("cut_1.csv", "Fx,Fy\n" + body().replace(".", ","), "line 1 names 2 columns"),
        ("cut_1.csv", body() + '"1,2\n' + body(), "line 13 opens a quote"),
        ("cut_1.csv", body() * 20 + body("{x},off") + body(), "line 241: 'off'"),
        ("cut_1.csv", "cut,flute_1\n1,40.5\n2,41.5\n", "is a wear table"),
        ("c1_wear.csv", "1,40.5\n2,41.5\n", "is a wear table"),
        ("summary.csv", "cut,Fx_rms\n1,40.5\n2,41.5\n", "a row for each cut"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(content, name)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS", "MAX_COLUMNS"])
@pytest.mark.parametrize(("name", "pack"), [("cut_1.csv", bytes), ("cut_1.csv.gz", gzip.compress)])
def test_size_limits(read, monkeypatch, limit, name, pack):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="more than"):
        read(pack(body().encode()), name)
