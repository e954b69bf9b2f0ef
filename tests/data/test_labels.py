import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.labels import read_labels, read_tables, read_tables_leniently
from toolwear_ml.data.tables.wear_sheets import read_wear
from toolwear_ml.errors import InputError
from toolwear_ml.records import stage_of

pytestmark = pytest.mark.filterwarnings("error")


def read_labels_and_faults(folder):
    table = read_tables(folder)
    return table.labels, table.faults


@pytest.mark.parametrize(
    "text",
    [
        "cut,flute_1,flute_2\n10,0.3,0.25\n\n2,,\n1,0.05,0.04\n2,0.1,0.22\n1,0.05,0.04\n,,\n",
        "Wear log;;\nCut No.;VB 1;VB 2;\n1;0,05;0,04;\n2;0,1;0,22;\n10;0,3;0,25;\n",
        "cut,Wear (µm)\n1,50\n2,220\n10,300",
        "cut\twear\n\tµm\n1\t50\n2\t220\n10\t300\n",
        ",flute_1,cut,minutes,feed_per_tooth,notes\n0,0.05,1,4,1,\n1,0.22,2,8,1,chipped\n2,0.3,10,9,1,\n",
        "1,0.05\n2,0.22\n10,0.3\n",
    ],
)
def test_wear_as_people_save_it(shop, text):
    assert read_labels(open_folder(shop({"A/wear.csv": text}))).loc["A", "wear_um"].to_dict() == {
        1: 50,
        2: 220,
        10: 300,
    }


def test_a_long_number_in_a_column_name_is_read_at_once(shop):
    root = shop({"A/wear.csv": f"cut,flute_{'9' * 60}x\n1,0.05\n"})
    assert read_labels(open_folder(root))["wear_um"].max() == 50


def test_wear_on_a_limit_is_in_the_stage_below(shop):
    folder = open_folder(shop())
    assert stage_of(read_labels(folder).loc["A", "wear_um"], folder.rig).tolist() == [0, 1, 2]


@given(st.dictionaries(st.integers(0, 500), st.lists(st.integers(5, 900), min_size=3, max_size=3), min_size=1))
def test_wear_is_the_worst_flute_in_exact_microns(tmp_path_factory, flutes):
    path = tmp_path_factory.getbasetemp() / "wear.csv"
    rows = [",".join(map(str, [cut, *(um / 1000 for um in wear)])) for cut, wear in flutes.items()]
    path.write_text("\n".join(["cut,flute_1,flute_2,flute_3", *rows]))
    assert read_wear(path, "mm", 300) == ({cut: max(wear) for cut, wear in flutes.items()}, [])


def test_partly_measured_cuts_are_unknown_and_unrecorded_ones_stay(shop):
    root = shop({"A/wear.csv": "cut,flute_1,flute_2\n1,0.05,\n5,0.1,0.2\n6,,\n10,0.3"})
    labels, faults = read_labels_and_faults(open_folder(root))
    assert labels.loc["A", "wear_um"].fillna(-1).to_dict() == {1: -1, 2: -1, 5: 200, 10: -1}
    assert [(f.kind, f.cut) for f in faults] == [
        ("partly_measured", 1),
        ("partly_measured", 10),
        ("missing_cuts", 5),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("A/wear.csv", "cut,vb\n1,50\n2,120\n", "line 3: the largest wear, 120 mm, is far above"),
        ("A/wear.csv", "cut,vb_um\n1,0.05\n", "far below"),
        ("A/wear.csv", "cut,vb\n1,0,1\n", "line 2 has 3 cells"),
        ("A/wear.csv", "flute_1,flute_2\n0.1,0.1\n", "needs a `cut` or `time` column"),
        ("conditions.csv", 'cutter,spindle_rpm\nA,"1,750"\n', "line 2.*thousands or decimals"),
        ("conditions.csv", "cutter,spindle_rpm\nA,0\n", "line 2: spindle_rpm cannot be 0"),
        ("conditions.csv", "cutter,depth\nA,1\nA,2\n", "line 3 repeats"),
        ("conditions.csv", "cutter,depth\nA,1 mm\nB,2 um\n", "one unit"),
        ("conditions.csv", "cutter,wear_um\nA,1\n", "no cutting condition"),
        ("conditions.csv", "insert,depth\nA,1\n", "no `cutter` column"),
    ],
)
def test_ambiguous_tables_are_refused(shop, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_labels(open_folder(shop({name: text})))


@pytest.mark.parametrize(
    ("rows", "cause", "cut", "wear_um"),
    [
        ("1,0.1\n1,0.2", "line 4 repeats the cut number of line 3", 1, 200),
        ("1,-1", "line 3: wear is negative", 1, None),
        ("1,broken", "line 3: 'broken'", 1, None),
        ("1.5,0.1", "line 3: '1.5' is not a cut number", None, 100),
        (",0.1", "line 3 has values but no cut number", None, 100),
        ("100,0.1", "100 µm for cut 100, but the newest cut is 10", None, 100),
    ],
)
def test_a_bad_row_of_wear_is_named_and_costs_only_itself(shop, rows, cause, cut, wear_um):
    labels, (fault,) = read_labels_and_faults(open_folder(shop({"A/wear.csv": f"cut,vb\n2,0.15\n{rows}\n"})))

    assert labels.loc["A", "wear_um"].fillna(0).to_dict() == {1: 0, 2: 150, 10: 0}
    assert (fault.kind, fault.cutter, fault.cut, fault.wear_um) == ("suspect_reading", "A", cut, wear_um)
    assert cause in fault.message


def test_a_fault_in_one_cutters_conditions_or_wear_costs_no_other_cutter(shop, signal):
    files = {"conditions.csv": "cutter,depth\nA,1\nB,2\nB,3\nC,4\n", "C/1.csv": signal(), "C/wear.csv": "vb\n1\n"}
    folder = open_folder(shop(files))

    table = read_tables_leniently(folder)

    assert table.labels.groupby("cutter").first().fillna(0).to_numpy().tolist() == [[50, 1], [0, 4]]
    assert {(fault.kind, fault.cutter) for fault in table.faults} == {("cutter_set_aside", "B"), ("quarantined", "C")}
    assert read_labels(folder.only(["A"]))["depth"].tolist() == [1, 1, 1]


def test_conditions_by_cut_fall_back_on_the_cutters_row(shop):
    text = "Cutter,Cut,Spindle RPM,Depth (mm),Material,Notes\na,,1750,1.5 mm,1045,new\na,2,1800,,1045,\n"
    labels, faults = read_labels_and_faults(open_folder(shop({"conditions.csv": text})))
    assert labels.loc["A"].drop(columns="wear_um").to_dict("list") == {
        "spindle_rpm": [1750, 1800, 1750],
        "depth_mm": [1.5] * 3,
        "material": ["1045"] * 3,
    }
    assert labels["spindle_rpm"].dtype == np.float64 and labels.loc["B"].isna().all(axis=None)
    assert [(fault.kind, fault.cutter) for fault in faults] == [("missing_conditions", "B")]


def test_a_title_or_a_cutter_named_like_a_unit_costs_no_row(shop):
    root = shop({"conditions.csv": "Cutter,end mills\ncutter,material,coolant\nA,steel,none\nB,Steel,flood\n"})
    conditions = read_labels(open_folder(root)).xs(1, level="cut")[["material", "coolant"]]
    assert conditions.to_numpy().tolist() == [["steel", "none"], ["steel", "flood"]]


def test_minutes_that_fall_are_reported(shop):
    root = shop({"conditions.csv": "cutter,cut,minutes\nA,1,3\nA,2,2\nA,10,4\nB,,1\n"})
    assert [(f.kind, f.cut) for f in read_labels_and_faults(open_folder(root))[1]] == [("falling_minutes", 2)]


@pytest.mark.parametrize("name", ["Fräser 1", "刀具一", "<script>", "a|b", "=1+1", "NA", "007", "#1"])
def test_any_cutter_name_finds_its_conditions(shop, signal, name):
    on_disk = unicodedata.normalize("NFD", name)
    root = shop({f"{on_disk}/1.csv": signal(), "conditions.csv": f"cutter,depth\nA,1\n{name},2\n"})
    assert read_labels(open_folder(root)).loc[(on_disk, 1), "depth"] == 2


def test_an_error_cell_or_an_odd_space_makes_no_new_category(shop):
    root = shop({"conditions.csv": "cutter,material\nA,cast\u00a0iron\nB,cast iron\n"})
    assert set(read_labels(open_folder(root))["material"]) == {"cast iron"}
    with pytest.raises(InputError, match="'#DIV/0!' in column feed is not a number"):
        read_labels(open_folder(shop({"conditions.csv": "cutter,feed\nA,0.1\nB,#DIV/0!\n"})))
