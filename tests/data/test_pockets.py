from datetime import datetime

import pytest
from openpyxl import Workbook

from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.labels import read_tables, read_tables_leniently
from toolwear_ml.errors import InputError

SETTINGS = 'sample_rate_hz = 1000\nwear_unit = "um"\nstage_limits = [100, 220]\nwear_limit = 300\n'
POCKETS = ("M01/P05", "M01/P06", "M02/P05")


@pytest.fixture
def pockets(write, signal):
    def write_pockets(files=(), names=POCKETS):
        cuts = {f"{name}/cut_{cut}.csv": signal() for name in names for cut in (1, 2, 3)}
        return write({"toolwear.toml": SETTINGS, **cuts, **dict(files)})

    return write_pockets


def measured(folder):
    return read_tables(folder).labels["wear_um"].dropna().to_dict()


@pytest.mark.parametrize(
    "sheet",
    [
        "cutter,cut,wear\nM01/P05,3,80\nM01/P06,1,90\nM02/P05,2,70",
        "Cutter;Cut;VB [mm];Operator\nm01\\p05;3;0,08;Kim\nP06;1;0,09;Al\nM02 / P05;2;0,07;Kim",
        "machine,pocket,cut,flute_1,flute_2\nM01,P05,3,80,75\nM01,P06,1,90,\nM02,P05,2,1,70",
    ],
)
def test_pockets_are_cutters_and_share_one_sheet(pockets, sheet):
    root = pockets({"wear.csv": sheet, "changes.csv": "cutter,cut,reason\nM01/P05,2,worn\n"})
    folder = open_folder(root)

    assert list(folder.cutters) == list(POCKETS)
    assert measured(folder) == {("M01/P05 from cut 3", 1): 80, ("M01/P06", 1): 90, ("M02/P05", 2): 70}
    assert read_tables(folder).faults == ()
    assert measured(open_cutter(root / "M01" / "P05")) == {("M01/P05 from cut 3", 1): 80}
    assert read_tables(open_cutter(root / "M01" / "P05")).faults == ()


def test_the_sheet_may_be_a_workbook_with_dates(write, signal):
    root = write({"toolwear.toml": SETTINGS, "A/20260101_100000.csv": signal(), "A/20260101_110000.csv": signal()})
    book = Workbook()
    book.active.append(["Tool", "Date", "Time", "VB"])
    book.active.append(["A", datetime(2026, 1, 1), datetime(2026, 1, 1, 10, 30).time(), 80])
    book.save(root / "Wear.xlsx")

    assert measured(open_folder(root)) == {("A", 1): 80}


@pytest.mark.parametrize(
    ("row", "cutter", "cause"),
    [
        ("M01/P05,2,worn out", "M01/P05", "line 3: 'worn out' in column wear is not a number"),
        ("M01/P05,two,85", "M01/P05", "line 3: 'two' is not a cut number"),
        ("M01/P05,2,0,085", "M01/P05", "line 3 has 4 cells"),
        ("P09,2,85", None, "names P09 (line 3), of which there is no folder"),
        (",2,85", None, "line 3 names no cutter"),
    ],
)
def test_a_bad_row_of_the_sheet_costs_that_row_and_is_named(pockets, row, cutter, cause):
    folder = open_folder(pockets({"wear.csv": f"cutter,cut,wear\nM01/P05,1,80\n{row}\nM02/P05,2,70\n"}))
    (fault,) = read_tables(folder).faults

    assert measured(folder) == {("M01/P05", 1): 80, ("M02/P05", 2): 70}
    assert fault.cutter == cutter
    assert cause in fault.message


def test_a_cutters_own_table_gives_it_no_other_cutters_rows(pockets):
    rows = "cutter,cut,wear\nT1,1,80\nT2,2,290\n,3,95\n"
    root = pockets({"T1/wear.csv": rows}, ("T1", "T2"))

    for folder in (open_folder(root), open_cutter(root / "T1")):
        assert measured(folder) == {("T1", 1): 80, ("T1", 3): 95}
        assert "the rows of T2 are not read here" in read_tables(folder).faults[0].message


def test_serial_numbers_in_a_cutters_own_table_are_no_other_cutters(pockets):
    root = pockets({"T1/wear.csv": "tool,cut,wear\nSN-17,1,80\nSN-18,3,95\n"}, ("T1", "T2"))

    assert measured(open_folder(root)) == {("T1", 1): 80, ("T1", 3): 95}


def test_the_sheet_and_a_cutters_own_table_are_read_together(pockets):
    files = {"T1/wear.csv": "cut,wear\n1,80\n2,85\n", "wear.csv": "cutter,cut,wear\nT1,2,310\nT1,3,95\nT1,1,80\n"}
    folder = open_folder(pockets(files, ("T1", "T2")))
    (fault,) = read_tables(folder).faults

    assert measured(folder) == {("T1", 1): 80, ("T1", 3): 95}
    assert (fault.kind, fault.cut, fault.wear_um) == ("suspect_reading", 2, 310)


def test_a_sheet_that_cannot_be_read_casts_doubt_on_every_cutter(pockets):
    table = read_tables_leniently(open_folder(pockets({"wear.xlsx": b"PK\x03\x04 cut short"})))

    assert sorted((fault.kind, fault.cutter) for fault in table.faults) == [("quarantined", name) for name in POCKETS]
    assert len(table.labels) == 9


def test_a_machine_given_as_a_cutter_names_its_pockets(pockets):
    with pytest.raises(InputError, match="holds the pockets M01/P05, M01/P06"):
        open_cutter(pockets() / "M01")


def test_a_table_left_in_a_machines_folder_is_reported(pockets):
    root = pockets({"M01/wear.csv": "cutter,cut,wear\nP05,1,80\n"})

    for folder in (open_folder(root), open_cutter(root / "M01" / "P05")):
        assert [fault.message.split(" is not read")[0] for fault in folder.faults] == [str(root / "M01" / "wear.csv")]
