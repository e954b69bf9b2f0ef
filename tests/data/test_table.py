import pandas as pd
import pytest

from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.labels import read_tables
from toolwear_ml.data.table import load_cut, load_table, with_summaries
from toolwear_ml.errors import InputError
from toolwear_ml.signals.summary import summarise


@pytest.mark.parametrize("bad", ["", b"\x89PNG\xff", "Fx,AE\n" + "1.5,2.5\n" * 99, "cut,wear\n1,3\n2,4\n"])
def test_one_bad_cut_is_set_aside_and_its_cutter_goes_on(shop, bad):
    folder = open_folder(shop({"A/cut_1.csv": bad}))
    cleaned = load_cut(folder.cutters["A"].cuts[1], folder.rig.channels)
    assert not cleaned.usable and "cut_1.csv" in cleaned.faults[0].message
    table = load_table(folder)
    assert (list(table.summaries.loc["A"].index), len(table.labels)) == ([2, 10], 6)


def test_stored_summaries_assemble_to_the_same_table(shop):
    folder = open_folder(shop({"C/summary.csv": "Cut;FY RMS;fx_mean_abs\n2;1,5;2,5\n1;3,5;4,5\n"}))
    stored = {
        (name, cut): summarise(load_cut(path, folder.rig.channels))
        for name in ("B", "A")
        for cut, path in folder.cutters[name].cuts.items()
    }
    summaries = with_summaries(read_tables(folder), stored).summaries
    pd.testing.assert_frame_equal(summaries, load_table(folder).summaries)
    assert summaries.loc["C"].dropna(axis=1).to_dict("list") == {
        "Fx_mean_abs": [4.5, 2.5],
        "Fy_rms": [3.5, 1.5],
    }


def test_summaries_alone_need_no_rate_or_channels(write):
    settings = 'wear_unit = "µm"\nstage_limits = [100]\nwear_limit = 200'
    text = "cut,spindle_load_mean_abs,AE_band1\n1,2.5,0.5\n2,2."
    folder = open_folder(write({"toolwear.toml": settings, "T/summary.csv": text}))
    assert (folder.rig.channels, folder.rig.sample_rate_hz) == (("spindle_load", "AE"), None)
    assert list(load_table(folder).summaries.index) == [("T", 1)]


def test_a_summary_of_other_channels_is_refused(shop):
    with pytest.raises(InputError, match="no statistics of Fy"):
        open_folder(shop({"C/summary.csv": "cut,Fx_rms\n1,2\n"}))


@pytest.mark.parametrize(
    ("name", "cuts", "measured"), [("nuaa", 116, 115), ("nasa", 167, 146), ("phm2010-summary", 1890, 945)]
)
@pytest.mark.system
def test_real_folders(real_data, name, cuts, measured):
    table = load_table(open_folder(real_data / name))
    assert (len(table.labels), table.labels["wear_um"].count()) == (cuts, measured)
    assert cuts - 2 <= len(table.summaries) <= cuts
