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
    with pytest.raises(InputError, match=r"changes\.csv needs a `cutter` and a `cut` column"):
        open_folder(shop({"changes.csv": "cutter,reason\nA,worn\n"}))
