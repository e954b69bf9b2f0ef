"""A run passes over the cuts and labels only while nothing that they rest on has been touched."""

import pytest

from toolwear_assets.automation.plan import Plan


@pytest.fixture
def shop(trained_tracker):
    trained_tracker.run()
    return trained_tracker


def test_an_unchanged_run_plans_no_cut_until_the_file_or_the_result_of_one_is_touched(shop, monkeypatch):
    planned, ingest = [], Plan.ingest
    monkeypatch.setattr(Plan, "ingest", lambda plan: planned.append(plan) or ingest(plan))
    assert shop.run() == {} and not planned

    record = next((shop.home.store.root / "gasf_images").iterdir())
    record.write_bytes(record.read_bytes().replace(b"count", b"mount"))
    assert list(shop.run()) == ["gasf_images"] and len(planned) == 1
    assert shop.run() == {} and len(planned) == 1

    shop.cut_file("c1", 3).touch()
    assert "cleaned_signals" not in shop.run() and len(planned) == 2


def test_an_unchanged_folder_is_planned_again_for_a_wiped_asset_or_another_setting(shop):
    with shop.home.instance() as instance:
        instance.wipe_assets([shop.workspace.names.key("gasf_images")])
    assert len(shop.run()["gasf_images"]) == 36
    assert len(shop.run(image_size=20)["gasf_images"]) == 36
