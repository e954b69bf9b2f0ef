"""A stored result's checksums: what they catch, and what they cost."""

import json
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear_assets import store
from toolwear_assets.store import LostError, Store


def build(folder):
    (folder / "values").write_bytes(bytes(range(200)))
    return {"wear_um": 98.5}


def stored(root):
    entry = Store(root).named("kind", "version")
    assert entry.ensure(build)
    return entry


@pytest.fixture
def hashed(monkeypatch):
    files, checksum = [], store._checksum
    monkeypatch.setattr(store, "_checksum", lambda file: files.append(file) or checksum(file))
    return files


@given(st.sampled_from(["values", "record.json"]), st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_any_flipped_bit_is_found_by_a_reader_and_computed_again(tmp_path_factory, name, place, bit):
    entry = stored(tmp_path_factory.mktemp("store"))
    content = bytearray((entry.path / name).read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    (entry.path / name).write_bytes(content)

    with pytest.raises(LostError, match="damaged"):
        entry.folder  # noqa: B018
    assert not entry.exists()
    assert entry.ensure(build)
    assert ((entry.folder / "values").read_bytes(), entry.facts) == (bytes(range(200)), {"wear_um": 98.5})


def test_damage_that_the_file_system_did_not_note_is_remembered_once_a_reader_finds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_states", lambda *_: {"values": [200, 0, 0]})
    entry = stored(tmp_path)
    (entry.path / "values").write_bytes(bytes(200))

    assert (entry.exists(), entry.verify(), entry.exists()) == (True, False, False)


def test_asking_whether_it_exists_reads_a_file_only_after_it_was_touched(tmp_path, hashed):
    entry = stored(tmp_path / "here")
    hashed.clear()
    assert (entry.exists(), hashed) == (True, [])

    time.sleep(0.02)
    copy = Store(shutil.copytree(tmp_path / "here", tmp_path / "there")).named("kind", "version")
    assert (copy.exists(), copy.exists(), len(hashed)) == (True, True, 1)
    (entry.path / "values").write_bytes(bytes(200))
    assert not entry.exists()


def test_a_result_without_checksums_still_opens(tmp_path):
    entry = stored(tmp_path)
    (entry.path / "record.json").write_text(json.dumps({"format": 1, "files": {"values": 200}, "facts": {"old": 1}}))

    assert (entry.ensure(build), entry.folder, entry.facts) == (False, entry.path, {"old": 1})
    (entry.path / "values").write_bytes(bytes(100))
    assert not entry.exists()
