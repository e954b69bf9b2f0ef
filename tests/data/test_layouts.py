import re
from pathlib import Path

import pytest

import toolwear_ml.data
from toolwear_ml.data.check import check_path
from toolwear_ml.data.container import file_behind
from toolwear_ml.data.folder import open_cutter
from toolwear_ml.errors import InputError

DATA = Path(toolwear_ml.data.__file__).parent


@pytest.mark.parametrize(
    ("owner", "knowledge"),
    [("nasa", r"nasa|(?<![a-z])mill(?![a-z])|case\d|smcAC"), ("phm2010", r"phm|\bc_|c\\?d\+|\bc1\b")],
)
def test_only_its_own_file_knows_of_a_published_layout(owner, knowledge):
    sources = {file.relative_to(DATA).as_posix(): file.read_text(encoding="utf-8") for file in DATA.rglob("*.py")}
    registry = "layouts/__init__.py"
    sources[registry] = re.sub(r"(?m)^(from |LAYOUTS).*", "", sources[registry])

    assert [name for name, text in sources.items() if re.search(knowledge, text, re.I)] == [f"layouts/{owner}.py"]


def test_a_cut_lies_inside_any_file_but_no_folder(write):
    root = write({"all.h5": "x", "folder.mat/T1/7": "x"})

    assert file_behind(root / "all.h5/T1/7") == root / "all.h5"
    assert file_behind(root / "folder.mat/T1/7") == root / "folder.mat/T1/7"


def test_a_wrong_path_is_told_every_way_to_name_a_cutter(tmp_path):
    with pytest.raises(InputError, match=r"one cutter's folder of cuts, or a case such as mill\.mat/case01\.$"):
        open_cutter(tmp_path / "absent")


def test_a_cut_of_a_flat_download_takes_the_published_names(write, signal):
    root = write({"c_1_001.csv": signal("", 7), "c_4_001.csv": signal("", 7, rows=99)})

    assert check_path(root / "c_4_001.csv")["channels"][6]["name"] == "AE"
