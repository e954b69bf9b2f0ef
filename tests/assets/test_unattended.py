"""`toolwear ui`, with its real daemon and webserver, on real cutters and through a real browser."""

import shutil

import dagster as dg
import pytest
from playwright.sync_api import expect

from tests.assets.servers import answers, free_ports, ui, wait_for

pytestmark = pytest.mark.system

RUNNING = "case05"


def test_a_cutter_is_scored_as_it_cuts_and_its_labels_retrain_once(real_data, new_shop, webhook, page):
    nasa, shop, ports = real_data / "nasa", new_shop(tracker_alone=True, cutters=[]), free_ports(3)
    dagster, reports, mlflow = (f"http://127.0.0.1:{port}" for port in ports)
    for name in ("case04", "case08", "case15", "case16"):
        shutil.copytree(nasa / name, shop.data / name)
    for name in ("toolwear.toml", "conditions.csv"):
        shutil.copyfile(nasa / name, shop.data / name)
    shop.run()
    (shop.data / RUNNING).mkdir()
    url, messages = webhook.url, webhook.messages
    instance = shop.home.instance()

    def runs(job, *statuses):
        return instance.get_runs(dg.RunsFilter(job_name=job, statuses=list(statuses) or None))

    def is_scored_at(cut):
        table = shop.metadata("fleet_status")["running cutters"]
        return any(
            (row.data["cutter"], row.data["cut"]) == (RUNNING, str(cut)) for row in getattr(table, "records", [])
        )

    def is_read(cut):
        return f"{RUNNING}/{cut:03d}" in instance.get_materialized_partitions(dg.AssetKey("gasf_images"))

    def arrive(*cuts):
        for cut in cuts:
            shutil.copyfile(nasa / RUNNING / f"run_{cut}.csv", shop.data / RUNNING / f"run_{cut}.csv")
        wait_for(lambda: is_scored_at(max(cuts)) and all(map(is_read, cuts)))
        wait_for(lambda: not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])))

    with ui(shop, ports, url):
        arrive(1)
        arrive(2)
    with ui(shop, ports, url):
        arrive(5, 3, 4)
        arrive(6)
        assert not runs("retrain")
        read = instance.fetch_materializations(dg.AssetKey("cleaned_signals"), limit=1000).records
        assert sum(record.partition_key.startswith(RUNNING) for record in read) == 6

        page.goto(f"{reports}/fleet.html")
        expect(page.locator("[data-cutter]").first).to_have_attribute("data-cutter", RUNNING)
        expect(page.locator("[data-cutter]").first).to_have_attribute("data-verdict", "replace")

        shutil.copyfile(nasa / RUNNING / "wear.csv", shop.data / RUNNING / "wear.csv")
        wait_for(lambda: runs("retrain", dg.DagsterRunStatus.SUCCESS))
        decision = shop.metadata("champion_model")
        assert decision["candidate version"] == 2
        assert "µm" in decision["decision"]

        page.goto(f"{dagster}/locations/toolwear/asset-groups/model/lineage")
        expect(page.get_by_text("champion_model").first).to_be_visible(timeout=60_000)
        page.goto(f"{dagster}/assets/gasf_images?view=partitions")
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
        page.get_by_role("button", name="Launch backfill").click()
        wait_for(lambda: [each for each in instance.get_backfills() if each.status.value == "COMPLETED_SUCCESS"])
        assert answers(f"{mlflow}/health")

        page.goto(f"{dagster}/locations/toolwear/jobs/roll_back/playground")
        shop.registry.client.delete_registered_model_alias("toolwear", "champion")
        page.get_by_role("button", name="Launch Run").click()
        wait_for(lambda: any(each.get("job") == "roll_back" for each in messages))

    assert len(runs("retrain")) == 1
    assert [event for event in webhook.events() if event[0] in ("replace", "alarm")] == [("replace", RUNNING)]
