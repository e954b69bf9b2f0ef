"""The report follows the champion, and its pages are used in a browser."""

import re
import shutil
import sys
from dataclasses import replace
from html import unescape

import pytest
from playwright.sync_api import expect

from tests.assets.servers import free_ports, server
from tests.assets.ticking import Daemon
from toolwear_assets.mlflow_store import MlflowStore
from toolwear_assets.results.report_pages import show_champion
from toolwear_ml.errors import InputError
from toolwear_ml.lettering import lettering

pytestmark = pytest.mark.system

LONG = "旋盤の工具-" + "W" * 70


@pytest.fixture(scope="module")
def shop(new_shop, simulated):
    """A plant's rig, whose version 1 is champion and whose version 2 was refused."""
    plant = new_shop(tracker_alone=True)
    (plant.data / "c1" / "c1").rename(plant.data / LONG)
    (plant.data / "c1" / "c1_wear.csv").rename(plant.data / LONG / "wear.csv")
    shutil.rmtree(plant.data / "c1")
    rig = plant.data.rename(plant.data.with_name("mill"))
    plant.data.mkdir()
    shop = replace(plant, data=rig.rename(plant.data / "mill"), home=plant.home.of_rig("mill"))
    shop.plant = plant
    plant.run("--until", "champion")
    shop.first_report = text_of(shop, "index")
    shutil.rmtree(shop.data / "c3")
    plant.run()
    return shop


def text_of(shop, name, within="body"):
    (part,) = re.findall(rf"<{within}>.*?</{within.split()[0]}>", shop.home.report(name).read_text(), re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]*>", "", part)).split())


def lead(shop):
    return text_of(shop, "index", 'div class="answer"')


def error_of(shop, version):
    metrics = shop.registry.package(shop.registry.versions()[version]).provenance["metrics"]
    return f"off by {metrics['mae_um']:.1f} µm"


def test_the_first_champion_has_a_report_and_a_comparison_that_says_how_to_fill_it(shop):
    assert re.search(r"Version 1 is champion, registered 20\d\d-\d\d-\d\d \d\d:\d\d UTC", shop.first_report)
    assert "Promoted: there is no champion" in shop.first_report
    assert "toolwear experiment DATA" in text_of(shop, "comparison")


def test_after_a_refusal_the_report_and_the_command_lead_with_the_champion(shop):
    first, second, page = error_of(shop, "1"), error_of(shop, "2"), text_of(shop, "index")

    assert first != second
    assert "Version 1 is champion" in lead(shop) and first in lead(shop) and second not in lead(shop)
    assert "The newest candidate, version 2, is not in service. Not promoted:" in page
    assert "not of the champion, but of the training that made version 2" in page
    for text in (page, shop.plant.output):
        assert text.index(first) < text.index("not in service") < text.index(second)
    assert shop.plant.run() == {}


def test_a_name_that_cannot_be_drawn_for_dagster_is_given_beside_the_picture(shop):
    key = shop.metadata("wear_tracker").get("names that no font here can draw")
    assert [row.data["cutter"] for row in (key.records if key else ())] == [LONG] * lettering(
        LONG, "", 9, 99
    ).is_stand_in


@pytest.mark.parametrize("width", [1400, 360])
def test_the_pages_link_to_one_another_and_fit_the_screen(shop, page, width):
    (port,) = free_ports(1)
    serve = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "-d", shop.home.root / "reports", port]
    page.set_viewport_size({"width": width, "height": 800})
    with server(serve, address := f"http://127.0.0.1:{port}/fleet.html"):
        page.goto(address)
        for link, title in [
            *[("Comparison", "Recipes compared: mill"), ("Report", "version 1: mill")],
            *[
                ("Comparison", "Recipes compared"),
                ("Fleet", "[Ff]leet"),
                ("Report", "version 1"),
                ("Fleet", "[Ff]leet"),
            ],
            ("Report", "version 1"),
        ]:
            page.get_by_role("link", name=link, exact=True).click()
            expect(page).to_have_title(re.compile(title))
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        title = page.locator("figcaption", has_text=LONG)
        assert title.evaluate("title => title.scrollWidth <= title.parentElement.clientWidth")
        assert page.locator(".chart text").first.bounding_box()["height"] >= 11


def test_it_follows_a_promotion_a_rollback_and_a_moved_alias(shop):
    shop.command("promote", 2)
    assert all(said in lead(shop) for said in ("Version 2 is champion", "A person promoted it", error_of(shop, "2")))
    assert "not in service" not in text_of(shop, "index") and "not of the champion" not in text_of(shop, "index")

    shop.command("rollback")
    assert all(said in lead(shop) for said in ("Version 1 is champion", "A person went back", error_of(shop, "1")))
    assert "version 2, is not in service. It was rolled back." in text_of(shop, "index")

    shop.registry.client.set_registered_model_alias(shop.registry.name, "champion", "2")
    daemon = Daemon(shop)
    daemon.remember = lambda: shop.home.remember(shop.plant.data, shop.settings, ["mill"])
    daemon.run("mill_champion_moved")
    assert "Version 2 is champion" in lead(shop) and "moved the alias" in lead(shop)


def test_without_mlflow_it_still_names_the_champion_and_the_next_run_completes_it(shop, monkeypatch):
    def refuse(_):
        raise InputError("MLflow is down.")

    shop.plant.run()
    with monkeypatch.context() as patch:
        patch.setattr(MlflowStore, "connect", refuse)
        show_champion(shop.home)
    assert "is champion. It gives" in lead(shop) and "MLflow did not answer" in lead(shop)

    assert set(shop.plant.run()) == {"evaluation_report"}
    assert "is champion, registered" in lead(shop)
