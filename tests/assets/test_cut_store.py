"""What is kept of short cuts and long ones, and what the commands take from it."""

import numpy as np
import pandas as pd
import pytest

from toolwear_assets.home import Home
from toolwear_assets.results.cuts import CLEANED, CUT_ASSETS, FEATURES, IMAGES, CutStore
from toolwear_assets.results.known import known_cuts
from toolwear_assets.results.sources import cut_keys, sources_of
from toolwear_assets.store import Store
from toolwear_ml.data.check import check_path
from toolwear_ml.data.folder import open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.errors import InputError
from toolwear_ml.settings import Settings
from toolwear_ml.simulation import simulate

SHORT, LONG = 1000, 6000


def ingested(tmp_path, samples):
    simulate(tmp_path / "data", cutters=1, cuts=3, samples=samples)
    folder, home = open_folder(tmp_path / "data"), Home(tmp_path / "home")
    home.remember(folder.root, {}, [])
    cuts = CutStore(home.store, folder.rig, Settings())
    sources = sources_of(cuts.store, folder, cut_keys(folder))
    assert all(each.recomputed for stored in cuts.ensure_all(sources, CUT_ASSETS) for each in stored)
    return folder, home, cuts, sources


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_short_cut_gives_what_its_copy_would(tmp_path, monkeypatch):
    folder, _, cuts, (source, *_) = ingested(tmp_path, SHORT)
    short = {asset: (cuts.items(asset, source), cuts.entry(asset, source).content) for asset in (FEATURES, IMAGES)}
    assert all(cuts.entry(asset, source).path.is_file() for asset in CUT_ASSETS)

    monkeypatch.setattr(Store, "smallest_copy", 0)
    copied = CutStore(Store(tmp_path / "other"), folder.rig, cuts.settings)
    for asset, (items, content) in short.items():
        np.testing.assert_array_equal(copied.items(asset, source), items)
        assert copied.entry(asset, source).has_files and copied.entry(asset, source).content == content
        assert copied.entry(asset, source).facts == cuts.entry(asset, source).facts


def test_a_short_cut_that_has_changed_is_not_taken_for_what_it_was(tmp_path):
    folder, _, cuts, (source, *_) = ingested(tmp_path, SHORT)
    first, second, _ = folder.cutters["c1"].cuts.values()
    first.write_bytes(second.read_bytes())

    with pytest.raises(InputError, match="changed or vanished"):
        cuts.items(FEATURES, source)


def test_a_long_cut_is_served_without_its_file(tmp_path):
    folder, _, cuts, (source, *_) = ingested(tmp_path, LONG)
    folder.cutters["c1"].cuts[1].unlink()

    assert tuple(pd.read_parquet(cuts.entry(CLEANED, source).folder / "signals.parquet")) == folder.rig.channels
    assert len(cuts.items(FEATURES, source)) == cuts.entry(FEATURES, source).facts["count"] > 0


@pytest.mark.parametrize("samples", [SHORT, LONG])
@pytest.mark.parametrize("asset", CUT_ASSETS)
def test_any_damaged_or_deleted_file_is_computed_again(tmp_path, samples, asset):
    _, _, cuts, (source, *_) = ingested(tmp_path, samples)
    entry = cuts.entry(asset, source)
    facts = entry.facts
    for file, whole in (files_in(entry.path) or {entry.path: entry.path.read_bytes()}).items():
        for damage in (file.unlink, lambda: file.write_bytes(whole[:-2])):  # noqa: B023
            damage()
            assert [each.asset for each in cuts.ensure(source, *CUT_ASSETS) if each.recomputed] == [asset]
            assert entry.verify() and entry.facts == facts


def test_a_home_gives_the_cuts_that_it_holds_and_is_not_written(tmp_path):
    folder, home, cuts, sources = ingested(tmp_path, SHORT)
    paths = folder.cutters["c1"].cuts
    paths[2].write_bytes(paths[1].read_bytes())
    cuts.entry(FEATURES, sources[2]).discard()
    before = files_in(home.root)

    def known(folder):
        return known_cuts(home, folder)

    assert list(known(folder)) == [("c1", 1)]
    pd.testing.assert_frame_equal(load_table(folder, known).summaries, load_table(folder).summaries, check_exact=True)
    assert check_path(folder.root, known) == check_path(folder.root)
    assert files_in(home.root) == before
    assert not known_cuts(empty := Home(tmp_path / "empty"), folder) and not empty.root.exists()
