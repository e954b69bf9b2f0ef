import pytest

from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "cutter,cut,reason\nA,2,worn\n",
        "Tool log;;\r\nCutter;Cut No.;Reason\r\n a ;2;Worn\r\n;;\r\na;2;worn",
        "cut,cutter\n2,A",
    ],
)
def test_each_tool_of_a_folder_is_a_cutter_aged_from_its_change(shop, text):
    root = shop({"changes.csv": text})

    for folder in (open_folder(root).only(["A"]), open_cutter(root / "A")):
        table = load_table(folder)
        assert table.labels["wear_um"].to_dict() == {("A", 1): 50, ("A", 2): 220, ("A from cut 3", 8): 300}
        assert table.summaries.index.equals(table.labels.index)
        assert table.faults == ()


@pytest.mark.parametrize("text", ["", "cutter,cut,reason\n"])
def test_a_log_without_rows_changes_nothing(shop, text):
    assert open_folder(shop({"changes.csv": text})).tools.changes == ()


def test_a_bad_row_is_named_and_costs_only_itself(shop):
    folder = open_folder(shop({"changes.csv": "cutter,cut,reason\nA,soon,worn\nB,2,broke\nZ,1,worn\n"}))

    assert [(change.cutter, change.cut) for change in folder.tools.changes] == [("B", 2), ("Z", 1)]
    assert [(fault.kind, fault.cutter) for fault in folder.faults] == [
        ("unreadable_change", "A"),
        ("unknown_cutter", None),
    ]
    assert "line 2: 'soon' is not a cut number" in folder.faults[0].message


def test_a_log_without_cut_numbers_is_refused(shop):
    with pytest.raises(InputError, match=r"changes\.csv needs a `cutter` column and a `cut` or `time`"):
        open_folder(shop({"changes.csv": "cutter,reason\nA,worn\n"}))


def changes_in(folder):
    return [(change.cutter, change.cut, change.reason) for change in folder.tools.changes]


@pytest.mark.parametrize("reason", ["Worn.", "\uff57\uff4f\uff52\uff4e", "*worn*"])
def test_a_reason_may_be_typed_loosely(shop, reason):
    assert changes_in(open_folder(shop({"changes.csv": f"cutter,cut,reason\nA,2,{reason}\n"}))) == [("A", 2, "worn")]


@pytest.mark.parametrize("row", ["A,1,310,worn", "A,1.000,worn", ",soon,worn", ",,worn", ",2,worn", "AA,2,worn"])
def test_a_change_that_is_not_read_is_reported_for_one_cutter_too(shop, row):
    root = shop({"changes.csv": f"cutter,cut,reason\nB,1,new\n{row}\n"})

    for folder in (open_folder(root), open_cutter(root / "A")):
        assert [change for change in changes_in(folder) if change[0] == "A"] == []
        assert ["changes.csv" in fault.message for fault in folder.faults] == [True]


def test_one_cutter_hears_nothing_of_anothers_rows(shop):
    assert open_cutter(shop({"changes.csv": "cutter,cut\nb,soon\nb,2\n"}) / "A").faults == ()


@pytest.mark.parametrize("later", ["Cutter,Cut,Reason\nB,1,new", "B,1,cutter"])
def test_a_later_row_like_a_header_does_not_hide_the_rows_above(shop, later):
    folder = open_folder(shop({"changes.csv": f"cutter,cut,reason\nA,2,worn\n{later}\n"}))

    assert [change[:2] for change in changes_in(folder)] == [("A", 2), ("B", 1)]


@pytest.mark.parametrize(
    ("written", "cuts"),
    [
        (["999", "1,000", "1,310"], [999, 1000, 1310]),
        (["999", "1.310"], [999, 1310]),
        (["1.000", "2.000"], [1, 2]),
        (["0.125", "1.310"], []),
    ],
)
def test_cut_numbers_with_marks(shop, written, cuts):
    folder = open_folder(shop({"changes.csv": "cutter;cut\n" + "".join(f"A;{cut}\n" for cut in written)}))

    assert [change.cut for change in folder.tools.changes] == cuts
    assert len(folder.faults) == len(written) - len(cuts)


def test_a_log_that_is_a_broken_link_is_refused(shop):
    root = shop()
    (root / "changes.csv").symlink_to("gone.csv")

    with pytest.raises(InputError, match=r"changes\.csv cannot be read"):
        open_folder(root)
