import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.conftest import SETTINGS, signal_text
from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.formats.encoding import decode
from toolwear_ml.data.formats.signal_file import read_signal_file
from toolwear_ml.data.formats.text import HEAD_BYTES
from toolwear_ml.data.table import load_table

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_file_of_a_folder_is_decoded(write, encoding):
    files = {
        "toolwear.toml": SETTINGS.replace('"mm"', '"µm"').replace("0.", "10").replace("\n", "\r"),
        "conditions.csv": "cutter;Kühlung\r\nFräser;Öl\r\nB;Öl\r\n",
        "changes.csv": "cutter,cut,reason\nFräser,1,Verschleiß\n",
        "Fräser/wear.csv": "cut\tVB [µm]\r\n1\t50\r\n",
        "Fräser/cut_1.csv": signal_text("Fx,Stärke [m/s²]"),
        "B/summary.csv": "cut,Fx_rms,Stärke_rms\n1,2.5,3.5\n",
    }
    table = load_table(open_folder(write({name: text.encode(encoding) for name, text in files.items()})))
    assert table.labels.loc["Fräser", 1].to_dict() == {"wear_um": 50, "kühlung": "Öl"}
    assert (table.summaries["Stärke_rms"].count(), table.faults) == (2, ())


@given(st.lists(st.sampled_from(["ÄÖÜ", "°C", "µm", "€", "×", "–", "é", "1,5", "T1"]), min_size=1), st.integers(1, 60))
def test_symbols_are_never_taken_for_noise(cells, rows):
    text = (";".join(cells) + "\n") * rows
    assert [decode(None, text.encode(encoding)) for encoding in ENCODINGS] == [text] * len(ENCODINGS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_head_does_not_end_inside_a_character(write, encoding, shift):
    text = "Stärke,Werkzeug" + " " * shift + "\n" + f"1.5,{'旋' * 30}\n" * (HEAD_BYTES // 16)
    path = write({"cut_1.csv": text.encode(encoding)}) / "cut_1.csv"
    assert read_signal_file(path, head_only=True).names == ("Stärke",)
