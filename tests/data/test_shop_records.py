"""A shop's tables beside files that are cleared away, names that are mistyped, and summaries kept by time."""

import pytest

from tests.data.remembering import Numbers, verdicts
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.errors import InputError
from toolwear_ml.lives.history import tool_lives

SETTINGS = 'sample_rate_hz = 1\nnominal_life = 20\nwear_unit = "um"\nstage_limits = [100]\nwear_limit = 300\n'


def cuts(cutter, hours):
    return {f"{cutter}/20261230_{hour:02d}0000.csv": f"load\n5\n{6 + hour / 100}\n7\n" for hour in hours}


def summary(hours):
    return "Time,Fx_rms\n" + "".join(f"2026-12-30 {hour:02d}:00,{100 + hour}\n" for hour in hours)


def test_rows_by_time_mean_the_same_cuts_once_their_files_are_cleared_away(write):
    tables = {"changes.csv": "cutter,time\nA,2026-12-30 02:30\n", "A/wear.csv": "time,wear\n2026-12-30 04:30,30\n"}
    root, numbers = write({"toolwear.toml": SETTINGS, **cuts("A", range(1, 10)), **tables}), Numbers()
    before = verdicts(root, numbers).iloc[-1]

    for name in cuts("A", range(1, 7)):
        (root / name).unlink()

    assert verdicts(root, numbers).iloc[-1][["cut", "cuts_left", "verdict"]].tolist() == [9, 13, "keep"]
    assert before["cuts_left"] == 13
    wear_um = read_tables(open_folder(root, numbering=numbers)).labels["wear_um"]
    assert wear_um.dropna().to_dict() == {("A from cut 3", 2): 30}


def test_a_late_file_counts_in_the_life_of_the_tool_that_made_it(write):
    changes = "cutter,time,reason\nA,2026-12-30 04:30,worn\nA,2026-12-30 07:30,worn\n"
    root, numbers = (
        write({"toolwear.toml": SETTINGS, "changes.csv": changes, **cuts("A", (1, 3, 4, 5, 6, 8))}),
        Numbers(),
    )
    open_folder(root, numbering=numbers)

    write(cuts("A", (2, 7)))

    assert tool_lives(read_tables(open_folder(root, numbering=numbers)))["cut"].to_dict() == {
        "A": 4,
        "A from cut 4": 3,
        "A from cut 9": 1,
    }


def test_a_change_from_before_the_first_recording_is_no_short_life(write):
    root = write(
        {"toolwear.toml": SETTINGS, "changes.csv": "cutter,time,reason\nA,2026-11-01,worn\n", **cuts("A", (1, 2))}
    )
    assert verdicts(root)["verdict"].tolist() == ["keep", "keep"]


@pytest.mark.parametrize("table", ["changes.csv", "wear.csv"])
@pytest.mark.parametrize(
    ("name", "doubted"),
    [
        ("P05", ["M01/P05", "M02/P05"]),
        ("M01-P05", ["M01/P05"]),
        ("MO2/PO5", ["M02/P05"]),
        ("7", ["T7"]),
        ("Tool 7", ["T7"]),
        ("T8", []),
        ("M03/P05", []),
    ],
)
def test_a_row_under_a_slip_of_a_cutters_name_is_a_doubt(write, table, name, doubted):
    files = {file: text for cutter in ("M01/P05", "M02/P05", "T7") for file, text in cuts(cutter, (1, 2, 3)).items()}
    text = f"cutter,cut,wear\n{name},2,350\n" if table == "wear.csv" else f"cutter,cut,reason\n{name},2,worn\n"
    root = write({"toolwear.toml": SETTINGS, table: text, **files})

    now = verdicts(root).groupby("cutter").last()

    assert list(now.index[now["verdict"] != "keep"]) == doubted
    assert all(f"line 2: there is no cutter {name}. Name the one" in now.loc[each, "reason"] for each in doubted)
    alone = verdicts(root / "M01/P05", opener=open_cutter)
    assert alone["verdict"].iloc[-1] == now.loc["M01/P05", "verdict"]


def test_zeros_before_a_tools_number_do_not_count_unless_they_tell_two_folders_apart(write):
    files = cuts("T07", (1, 2)) | cuts("T1", (1, 2)) | cuts("T01", (1, 2))
    folder = open_folder(write({"toolwear.toml": SETTINGS, "changes.csv": "cutter,cut\nt7,1\nT001,1\n", **files}))

    assert {change.cutter for change in folder.tools.changes} == {"T07", "T001"}
    assert [fault.cutter for fault in folder.faults] == ["T01", "T1"]


def test_a_summary_may_be_kept_by_time(write):
    tables = {
        "changes.csv": "cutter,time\nA,2026-12-30 02:30\n",
        "wear.csv": "cutter,time,wear\nA,2026-12-30 05:10,30\n",
    }
    root, numbers = write({"toolwear.toml": SETTINGS, "A/summary.csv": summary([5, 1, 2, 4]), **tables}), Numbers()
    table = read_tables(folder := open_folder(root, numbering=numbers))

    assert (folder.rig.channels, table.faults) == (("Fx",), ())
    assert table.summaries["Fx_rms"].tolist() == [101, 102, 104, 105]
    assert table.labels["wear_um"].dropna().to_dict() == {("A from cut 3", 2): 30}

    write({"A/summary.csv": summary([4, 5, 3, 6]) + "2026-12-30 07:0"})

    assert verdicts(root, numbers)[["cut", "cuts_left"]].to_numpy().tolist()[:2] == [[5, 19], [3, 18]]
    assert list(numbers["A"].values()) == [1, 2, 5, 3, 4, 6]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0.5,100\n1.5,101\n", "line 2: '0.5' is not a date and time"),
        ("2026-12-30,100\n2026-12-31,101\n", "line 2: 2026-12-30 has no time of day"),
        ("2026-12-30 08:00,100\n2026-12-30 08:00,101\n", "line 3 repeats the time of line 2"),
        ("2026-12-30 08:00,100\n2026-12-30T09:00Z,101\n", "only some of its times state a time zone"),
    ],
)
def test_times_that_do_not_tell_a_summarys_cuts_apart_are_refused(write, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_tables(open_folder(write({"toolwear.toml": SETTINGS, "A/summary.csv": f"time,Fx_rms\n{rows}"})))
