"""A shop's own layout under the sensors: pockets, files named by time and one wear sheet."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

from tests.assets.ticking import Daemon
from tests.shop_layout import as_a_shop_keeps_it
from toolwear_assets.results.numbers import CutNumbers
from toolwear_ml.data.folder import open_folder


def test_a_late_file_renumbers_no_cut_and_moves_no_measurement(new_shop, tmp_path):
    tidy = new_shop(tracker_alone=True)
    shop = replace(tidy, data=tmp_path / "shop")
    files = as_a_shop_keeps_it(tidy.data, shop.data, {"M01/P05": ["c1", "c2"], "M01/P06": ["c3"]})
    settings = 'sample_rate_hz = 50000\nchannels = ["Fx", "Fy", "Fz", "Vx", "Vy", "Vz", "AE"]\nwear_unit = "um"\n'
    (shop.data / "toolwear.toml").write_text(f"{settings}stage_limits = [66, 165]\nwear_limit = 165\nsimulated = true")
    sheet, pocket, late = shop.data / "wear.csv", shop.data / "M01" / "P06", files["c3", 4][1]
    sheet.write_text("".join(line for line in sheet.read_text().splitlines(True) if "P06" not in line))
    (pocket / "wear.csv").write_text("cut,wear\n7,120\n")
    late.rename(tmp_path / "late")
    shop.run("--until", "champion")
    before = json.loads(shop.command("predict", pocket, "--json").stdout)

    (tmp_path / "late").rename(late)
    daemon = Daemon(shop)
    assert daemon.run("new_cuts") == ["M01%2FP06/012"]
    daemon.run("fleet_changed")

    after = json.loads(shop.command("predict", pocket, "--json").stdout)
    assert [row["cut"] for row in before] == list(range(1, 12))
    assert [row["cut"] for row in after] == [1, 2, 3, 12, *range(4, 12)]
    (state,) = (row for row in json.loads(shop.command("status", "--json").stdout) if row["cutter"] == "M01/P06")
    assert (state["cut"], state["wear_um"]) == (11, after[-1]["wear_um"])
    with closing(sqlite3.connect(shop.home.root / "verdicts.db")) as record:
        asked = "select distinct cut, signals_hash from verdicts where cutter = 'M01/P06'"
        assert sorted(cut for cut, _ in record.execute(asked)) == list(range(1, 13))
        asked = "select distinct cut from verdicts where cutter = 'M01/P06' and measured_um = 120"
        assert record.execute(asked).fetchall() == [(7,)]


def test_old_cuts_get_no_numbers_while_they_are_being_copied(new_shop, tmp_path):
    shop = new_shop(cutters=[])
    (shop.data / "toolwear.toml").write_text("sample_rate_hz = 1000")
    (shop.data / "A").mkdir()
    (shop.data / "B").mkdir()
    (shop.data / "B" / "cut_1.csv").write_text("Fx\n1\n2\n3\n")

    def copy(hour, unfinished):
        (shop.data / "A" / f"20250101_{hour}0000.csv").write_text("Fx\n1\n2\n3\n")
        folder = open_folder(shop.data, lambda path: f"_{unfinished}" not in path.name, CutNumbers(shop.home))
        return {cut: path.name[9:11] for cut, path in folder.cutters["A"].cuts.items()} if "A" in folder.cutters else {}

    assert copy(13, unfinished=13) == copy(11, unfinished=11) == {}
    assert copy(12, unfinished=None) == {1: "11", 2: "12", 3: "13"}
    (shop.data / "A" / "20250101_110000.csv").unlink()
    assert copy(14, unfinished=None) == {2: "12", 3: "13", 4: "14"}
