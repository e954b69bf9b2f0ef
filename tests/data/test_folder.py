import re
import subprocess
import sys
import tomllib

import pytest

from toolwear_ml.data.check import check_path
from toolwear_ml.data.check_text import describe
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.labels import read_labels
from toolwear_ml.errors import InputError

LIMITS = 'wear_unit = "mm"\nstage_limits = [0.1]\nwear_limit = 0.3\n'
PHM_WEAR = "cut,flute_1,flute_2,flute_3\n1,30,48.5,37\n2,31,49.5,38\n"


@pytest.fixture
def phm(write, signal):
    def write_phm(cuts="c{n}/c{n}/", wear="c{n}/"):
        files = {f"{cuts}c_{{n}}_00{cut}.csv".format(n=n): signal("", 7) for n in (1, 2) for cut in (1, 2)}
        return write(files | {f"{wear}c1_wear.csv".format(n=1): PHM_WEAR})

    return write_phm


def test_cuts_sort_by_number_and_clutter_is_passed_over(shop):
    clutter = [
        ".DS_Store",
        "A/._cut_1.csv",
        "A/~$wear.xlsx",
        "A/notes 2.txt",
        "A/wear notes.txt",
        "README.md",
    ]
    folder = open_folder(shop(dict.fromkeys(clutter, "x")))
    assert {name: list(cutter.cuts) for name, cutter in folder.cutters.items()} == {
        "A": [1, 2, 10],
        "B": [1, 2, 10],
    }
    assert (folder.rig.channels, folder.rig.stage_limits_um, folder.faults) == (("Fx", "Fy"), (100, 220), ())


def test_files_that_are_not_read_are_named(shop):
    files = [
        "A/cut_3.uff",
        "B/wear.xls",
        "A/cut_1 - Copy.csv",
        "A/old/cut_1.csv",
        "A/log 7.txt",
        "old wear.csv",
    ]
    messages = " ".join(fault.message for fault in open_folder(shop(dict.fromkeys(files, "x"))).faults)
    assert all(name.removesuffix("/cut_1.csv").split("/")[-1] in messages for name in files)
    assert "(UFF) files are not supported" in messages and "Excel 97 files are not supported" in messages


def test_cuts_may_have_wear_in_their_names_and_wear_a_number(shop, signal):
    root = shop({"C/weartest_1.csv": signal(), "C/wear_T7.csv": "cut,vb\n1,0.1\n"})
    cutter = open_folder(root).cutters["C"]
    assert (list(cutter.cuts), cutter.wear_file.name) == ([1], "wear_T7.csv")


@pytest.mark.parametrize(("cuts", "wear"), [("c{n}/c{n}/", "c{n}/"), ("c{n}/", "c{n}/"), ("c{n}/", ""), ("", "")])
def test_phm_2010_needs_no_settings(phm, cuts, wear):
    folder = open_folder(phm(cuts, wear))
    assert (folder.rig.sample_rate_hz, folder.rig.stage_limits_um, folder.rig.channels[6]) == (
        50_000,
        (66, 165),
        "AE",
    )
    assert read_labels(folder)["wear_um"].fillna(0).tolist() == [48.5, 49.5, 0, 0]


def test_settings_override_the_published_layout(phm, write):
    phm()
    rig = open_folder(write({"toolwear.toml": "simulated = true\nwear_limit = 150"})).rig
    assert (rig.simulated, rig.wear_limit_um, rig.spindle_rpm) == (True, 150, 10_400)


@pytest.mark.parametrize("inner", ["c1", "c1/c1"])
def test_a_phm_cutter_opens_alone_but_not_as_a_data_folder(phm, inner):
    root = phm()
    folder = open_cutter(root / inner)
    assert (folder.root, list(folder.cutters), len(read_labels(folder).dropna())) == (root, ["c1"], 2)
    with pytest.raises(InputError, match="one cutter's cuts"):
        open_folder(root / inner)


def test_a_fallback_gives_the_rig_but_never_the_wear_unit(shop):
    root = shop()
    rig = open_folder(root).rig
    (root / "toolwear.toml").unlink()
    assert len(read_labels(open_cutter(root / "B", rig))) == 3
    with pytest.raises(InputError, match="mm or µm"):
        read_labels(open_cutter(root / "A", rig))
    (root / "A/wear.csv").write_text("cut,wear_mm\n1,0.1\n")
    assert read_labels(open_cutter(root / "A", rig))["wear_um"].max() == 100


def test_seven_bare_columns_are_not_phm_and_the_starter_works(write, signal):
    root = write({"T/1.csv": signal("", 7), "T/wear.csv": PHM_WEAR})
    with pytest.raises(InputError, match=r"no toolwear\.toml") as refusal:
        open_folder(root)
    starter = str(refusal.value).split("\n\n")[1]
    assert tomllib.loads(starter)["wear_unit"] == "um"
    assert len(open_folder(write({"toolwear.toml": starter})).rig.channels) == 7


def test_limits_are_needed_only_once_wear_is_measured(write, signal):
    root = write({"T/1.csv": signal(), "toolwear.toml": "sample_rate_hz = 1000"})
    rig = open_folder(root).rig
    assert (rig.wear_limit_um, rig.stage_limits_um, rig.brief) == (None, (), "2 channels")
    assert not re.search("µm|Stages", describe(check_path(root)))
    write({"T/wear.csv": PHM_WEAR})
    with pytest.raises(InputError, match="lacks wear_unit, stage_limits, wear_limit"):
        open_folder(root)
    (root / "toolwear.toml").unlink()
    with pytest.raises(InputError, match="wear_unit, stage_limits, wear_limit"):
        open_cutter(root / "T", rig)


def test_a_limit_needs_its_unit(write, signal):
    with pytest.raises(InputError, match="lacks wear_unit,"):
        open_folder(write({"T/1.csv": signal(), "toolwear.toml": "sample_rate_hz = 1000\nwear_limit = 0.3"}))


def test_a_rate_that_files_state_is_used_and_checked(write, signal):
    root = write({"T/1.csv": "Sampling rate [Hz]:,2500\n" + signal(), "toolwear.toml": LIMITS})
    assert open_folder(root).rig.sample_rate_hz == 2500
    with pytest.raises(InputError, match="2500 Hz, but 1000 Hz"):
        open_folder(write({"toolwear.toml": LIMITS + "sample_rate_hz = 1000"}))


def test_time_listed_among_the_channels_is_no_channel(shop):
    root = shop({"toolwear.toml": LIMITS + 'sample_rate_hz = 1\nchannels = ["time", "Fy", "Fx"]'})
    assert open_folder(root).rig.channels == ("Fy", "Fx")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (LIMITS + "samplerate = 1000", "Did you mean sample_rate_hz"),
        (LIMITS, "lacks sample_rate_hz"),
        (LIMITS + "sample_rate_hz = 0", "greater than 0"),
        (LIMITS + "sample_rate_hz = 1,5", "line 4"),
        (LIMITS.replace("mm", "µm") + "sample_rate_hz = 1", "0.1 um is not plausible"),
        (LIMITS.replace("[0.1]", "[0.2, 0.1]"), "above the one before"),
        (LIMITS + 'sample_rate_hz = 1\nchannels = ["Fx", "Fz"]', "lacks Fz and also has Fy"),
    ],
)
def test_wrong_settings(shop, settings, cause):
    with pytest.raises(InputError, match=cause):
        open_folder(shop({"toolwear.toml": settings}))


def test_a_whole_cutter_with_other_channels_is_refused(shop, signal):
    with pytest.raises(InputError, match=r"cuts of C disagree.*lacks Fy"):
        open_folder(shop({f"C/{cut}.csv": signal("Fx,AE") for cut in (1, 2)}))


def test_two_files_with_one_number_must_be_copies(shop, signal):
    assert len(open_folder(shop({"A/cut_01.csv": signal()})).cutters["A"].cuts) == 3
    with pytest.raises(InputError, match=r"cut_01.csv and .*cut_1.csv are both named as cut 1"):
        open_folder(shop({"A/cut_01.csv": signal(rows=99)}))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("absent", "does not exist"),
        ("toolwear.toml", "is a file"),
        ("A", "folder above"),
        ("empty", "no cuts"),
    ],
)
def test_a_wrong_folder(shop, given, cause):
    with pytest.raises(InputError, match=cause):
        open_folder(shop({"empty/.keep": ""}) / given)


def test_opening_imports_nothing_heavy():
    code = "import sys, toolwear_ml.data.folder; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "scipy", "sklearn", "matplotlib", "h5py", "nptdms", "openpyxl"} & set(modules.split())


def test_a_stray_file_named_as_a_cut_says_why_it_is_none(shop):
    (fault,) = open_folder(shop({"A/cut_3.bin": bytes(range(256))})).faults
    assert "cut_3.bin is binary" in fault.message
