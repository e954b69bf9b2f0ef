from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from toolwear_ml.data.check import check_path
from toolwear_ml.data.container import file_behind
from toolwear_ml.data.cuts import read_cut
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.data.layouts import nasa
from toolwear_ml.data.table import load_cut, load_table
from toolwear_ml.errors import InputError

FIELDS = ("case", "run", "VB", "time", "DOC", "feed", "material", *nasa.RIG.channels)
SIGNALS = np.random.default_rng(0).normal(5, 1, (6, 200))
RUNS = [(1, 1, 0, 2, 1.5, 0.5, 1), (1, 2, np.nan, 4, 1.5, 0.5, 1), (12, 1, 0.29, 1, 0.75, 0.25, 2)]


def save_mill(path, records):
    struct = np.empty((1, len(records)), [(field, object) for field in FIELDS])
    struct[0] = records
    savemat(path, {"mill": struct}, oned_as="column")
    return path


@pytest.fixture
def file(tmp_path):
    return save_mill(tmp_path / "mill.mat", [(*run, *SIGNALS) for run in RUNS])


@pytest.mark.parametrize("given", ["", "mill.mat"])
def test_it_needs_no_settings_and_its_root_opens_it_again(file, given):
    folder = open_folder(file.parent / given)
    assert folder == open_folder(folder.root, ready=lambda path: path == file) and folder.rig == nasa.RIG
    assert read_labels(folder).fillna(-1).reset_index().to_numpy().tolist() == [
        ["case01", 1, 0, 2, 1.5, 0.5, "cast_iron"],
        ["case01", 2, -1, 4, 1.5, 0.5, "cast_iron"],
        ["case12", 1, 290, 1, 0.75, 0.25, "steel"],
    ]
    assert check_path(file.parent / given)["cutters"]["case01"]["labelled"] == 1


def test_a_cut_is_a_path_inside_the_file(file):
    cut = open_folder(file).cutters["case12"].cuts[1]
    assert (cut, file_behind(cut), file_behind(Path("a/b/7.csv"))) == (file / "case12/1", file, Path("a/b/7.csv"))
    np.testing.assert_array_equal(read_cut(str(cut)).values, SIGNALS.astype(np.float32))
    assert check_path(cut)["sample_rate_hz"] == 250
    assert "no run 2 of case12" in load_cut(cut.with_name("2"), ["smcAC"]).faults[0].message


@pytest.mark.parametrize("inside", ["", "mill.mat"])
def test_one_case(file, inside):
    assert read_labels(open_cutter(file.parent / inside / "case12"))["wear_um"].to_dict() == {("case12", 1): 290}
    with pytest.raises(InputError, match=r"no case7.*case01, case12"):
        open_cutter(file.parent / inside / "case7")


def test_choosing_hiding_and_overriding(file):
    (file.parent / "toolwear.toml").write_text("wear_limit = 0.8")
    folder = open_folder(file.parent).only(["case12"]).without_wear()
    assert read_labels(folder).fillna(-1)[["wear_um", "minutes"]].to_numpy().tolist() == [[-1, 1]]
    assert folder.rig.wear_limit_um == 800


def test_it_is_parsed_once_until_it_changes(file, monkeypatch):
    read, reads = nasa.read_variables, []
    monkeypatch.setattr(nasa, "read_variables", lambda path: reads.append(path) or read(path))
    assert (len(load_table(open_folder(file)).summaries), len(reads)) == (3, 1)
    save_mill(file, [(*run, *SIGNALS) for run in RUNS[:2]])
    assert list(open_folder(file).cutters) == ["case01"]


def test_refusals(file):
    with pytest.raises(InputError, match="still being written"):
        open_folder(file.parent, ready=lambda _: False)
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(InputError, match="stops inside a variable"):
        open_folder(file)
    with pytest.raises(InputError, match="record 2 has no case and run of its own"):
        open_folder(save_mill(file, [(*RUNS[0], *SIGNALS)] * 2))
    savemat(file, {"Fx": SIGNALS[0]})
    with pytest.raises(InputError, match="not laid out as NASA's"):
        open_folder(file)


def test_the_published_sample(real_data):
    sample, export = (open_folder(real_data / name) for name in ("formats/mill_truncated.mat", "nasa"))
    pd.testing.assert_frame_equal(read_labels(sample), read_labels(export).head(2))
    published, exported = (read_cut(folder.cutters["case01"].cuts[2]).values for folder in (sample, export))
    np.testing.assert_allclose(published[:5], exported, rtol=1e-5)


def test_all_runs_in_the_published_structure_match_their_export(real_data, tmp_path):
    export = open_folder(real_data / "nasa")
    labels, records = read_labels(export), []
    for (case, cut), (wear_um, *conditions, material) in labels.iterrows():
        signals = read_cut(export.cutters[case].cuts[cut]).values.astype(float)
        # The export lacks the sixth channel, so the fifth stands in.
        facts = (int(case[4:]), cut, wear_um / 1000, *conditions, 1 + (material == "steel"))
        records.append((*facts, *signals, signals[-1]))
    folder = open_folder(save_mill(tmp_path / "mill.mat", records).parent)
    pd.testing.assert_frame_equal(read_labels(folder), labels)
    assert folder.rig.model_copy(update={"channels": folder.rig.channels[:5]}) == export.rig
    for (case, cut), record in zip(labels.index, records, strict=True):
        assert np.array_equal(read_cut(folder.cutters[case].cuts[cut]).values, record[7:], equal_nan=True)
