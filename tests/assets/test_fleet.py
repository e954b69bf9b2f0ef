"""The fleet's pages, record and webhook, on PHM 2010's statistics."""

import json
import os
import re
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace

import dagster as dg
import pandas as pd
import pytest
import requests
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from tests.assets.servers import answers, free_ports, served, server, ui, wait_for
from tests.assets.ticking import Daemon
from tests.verdict.cases import CASES
from toolwear_assets import alerts
from toolwear_assets.deployment import open_home

pytestmark = pytest.mark.system

SOUND, WORN = CASES["sound"], CASES["measured-worn"]
DAY = 24 * 3600


@pytest.fixture(scope="module")
def phm(real_data):
    return real_data / "phm2010-summary"


@pytest.fixture(scope="module")
def trained_on_phm(phm, new_shop):
    shop = new_shop(tracker_alone=True, cutters=[])
    for name in ("c1", "c4"):
        shutil.copytree(phm / name, shop.data / name, copy_function=shutil.copyfile)
    shutil.copyfile(phm / "toolwear.toml", shop.data / "toolwear.toml")
    shop.run()
    return shop


@pytest.fixture
def shop(trained_on_phm, tmp_path, webhook, monkeypatch):
    """A copy, whose `score` ticks the sensor and returns each running cutter's verdict on the page."""
    shutil.copytree(trained_on_phm.data.parent, tmp_path, dirs_exist_ok=True)
    shop = replace(trained_on_phm, data=tmp_path / "data", home=open_home(tmp_path / "home"))
    monkeypatch.setenv(alerts.URL_VARIABLE, webhook.url)
    shop.daemon = Daemon(shop)

    def score():
        shop.daemon.run("fleet_changed")
        shop.page = shop.home.report("fleet").read_text()
        return dict(re.findall(r'data-cutter="([^"]+)" data-verdict="(\w+)"', shop.page.partition("</main>")[0]))

    shop.score = score
    assert score() == {}
    return shop


def test_every_case_has_one_safe_answer_from_the_daemon_the_command_and_the_served_model(
    phm, shop, webhook, page, tmp_path
):
    from mlflow.artifacts import download_artifacts

    ports, webhook.status = free_ports(3), 301
    with ui(shop, ports, webhook.url, retrain_after_seconds=3600):
        for name, case in CASES.items():
            case.write(phm, shop.data, name)
        rows = {name: json.loads(shop.command("predict", shop.data / name, "--json").stdout)[-1] for name in CASES}

        def cards():
            page.goto(f"http://127.0.0.1:{ports[1]}/fleet.html")
            said = "[card.dataset.verdict, card.querySelector('.reason')?.innerText]"
            script = f"cards => cards.map(card => [card.dataset.cutter, {said}])"
            return dict(page.locator("main [data-cutter]").evaluate_all(script))

        wait_for(lambda: cards() == {name: [row["verdict"], row["reason"]] for name, row in rows.items()}, every=2)
        assert webhook.tries and not webhook.messages
        webhook.status = 204
        due = {("replace", name) for name, row in rows.items() if row["verdict"] == "replace"}
        due |= {("alarm", name) for name in ("chipped-2", "chipped-3", "chipped-early", "snapped", "deaf", "quieter")}
        wait_for(lambda: due <= set(webhook.events()))

        shop.data.rename(tmp_path / "unmounted")
        wait_for(lambda: ("scoring_failed", None) in webhook.events())
        wait_for(lambda: "keep" not in {verdict for verdict, _ in cards().values()})
        expect(page.get_by_role("alert")).to_contain_text("does not exist")
        expect(page.locator("[data-cutter=measured-worn]")).to_have_attribute("data-verdict", "replace")
    assert len(set(webhook.events())) == len(webhook.messages)

    uri = shop.registry.client.get_model_version_download_uri("toolwear", "1")
    with served(download_artifacts(uri, dst_path=str(tmp_path / "exported"))) as post:
        for name, case in CASES.items():
            case.check(rows[name])
            if request := case.request(phm):
                (answer,) = post({"inputs": [request]}).json()["predictions"]
                assert (answer["verdict"], answer["wear_um"]) == (
                    rows[name]["verdict"],
                    pytest.approx(rows[name]["wear_um"]),
                )


def test_a_measured_tool_runs_through_a_retraining_until_its_change_is_recorded(phm, shop, webhook):
    WORN.write(phm, shop.data, "T")
    assert shop.score() == {"T": "replace"}

    shop.run("--until", "champion", promotion_margin=100)
    assert "T" in shop.registry.champion().package.provenance["label_versions"]
    assert shop.score() == {"T": "replace"}

    (shop.data / "changes.csv").write_text("cutter,cut,reason\nT,1500,worn\n")
    assert shop.score() == {"T": "replace"}
    (shop.data / "changes.csv").write_text("cutter,cut,reason\nT,150,worn\n")
    assert shop.score() == {}

    new_tool = SOUND.rows(phm).loc[:40].rename(lambda cut: cut + 150)
    new_tool.to_csv(shop.data / "T" / "summary.csv", mode="a", header=False)
    assert shop.score() == {"T": "keep"}

    with (shop.data / "T" / "wear.csv").open("a") as wear:
        wear.write("190,190,190,190\n")
    assert shop.score() == {"T": "replace"}
    assert [(each["event"], each["cut"]) for each in webhook.messages] == [("replace", 150), ("replace", 190)]

    shop.run("--until", "champion", promotion_margin=100)
    assert {"T", "T from cut 151"} <= shop.registry.champion().package.provenance["label_versions"].keys()


def test_no_cutter_depends_on_anothers_clock_and_a_stopped_feed_is_no_keep(phm, shop, webhook, page):
    for name, case, days in (("ahead", SOUND, 30), ("live", SOUND, 0), ("stopped", SOUND, -5), ("worn", WORN, -40)):
        case.write(phm, shop.data, name)
        os.utime(shop.data / name / "summary.csv", (time.time() + days * DAY,) * 2)

    assert shop.score() == {"ahead": "keep", "live": "keep", "stopped": "unscored", "worn": "replace"}
    assert webhook.events() == [("replace", "worn")]
    assert not shop.check("fleet_status", "every_cutter_is_scored").passed

    page.clock.install()
    page.set_content(shop.page)
    page.clock.fast_forward(4 * DAY * 1000)
    expect(page.locator("[data-cutter=live]")).to_contain_text("its feed has stopped")
    expect(page.locator("[data-count=keep] b")).to_have_text("0")


def test_the_sensor_notices_a_feed_that_stops_while_nothing_else_changes(phm, shop):
    SOUND.write(phm, shop.data, "T")
    stops = time.time() + 4
    os.utime(shop.data / "T" / "summary.csv", (stops - 3 * DAY,) * 2)
    shop.score()

    time.sleep(max(stops - time.time(), 0))

    assert shop.score() == {"T": "unscored"}
    assert shop.daemon.tick("fleet_changed") == []


def test_a_fault_costs_only_its_own_cutter_which_keeps_its_row_and_its_replace(phm, shop, webhook):
    worn = ("cell", "twice", "conditions", "table", "gone")
    for name in (*worn, "sound", "other"):
        (WORN if name in worn else SOUND).write(phm, shop.data, name)
    before = shop.score()

    summary = (shop.data / "cell" / "summary.csv").read_text()
    (shop.data / "cell" / "summary.csv").write_text(summary[: summary.rindex(",")] + ",#DIV/0!\n")
    shutil.copyfile(shop.data / "cell" / "summary.csv", shop.data / "twice" / "old summary.csv")
    (shop.data / "conditions.csv").write_text("cutter,depth\nconditions,1\nconditions,2\nother,1\nother,2\nsound,1\n")
    (shop.data / "table" / "wear.csv").write_text("flute_1\n180\n")
    shutil.rmtree(shop.data / "gone")
    (shop.data / "empty").mkdir()
    (shop.data / "empty" / "summary.csv").write_text(summary.splitlines()[0])

    assert shop.score() == before | {"other": "unscored", "empty": "unscored"}
    causes = (
        "#DIV/0!",
        "both named as the summary",
        "repeats the cutter",
        "needs a `cut`",
        "no longer in",
        "no rows yet",
    )
    assert [cause for cause in causes if cause not in shop.page] == []
    assert sorted(webhook.events()) == [("replace", name) for name in sorted(worn)]


def test_a_tool_is_announced_once_and_a_later_one_in_its_folder_anew(phm, shop, webhook):
    (shop.data / "T").mkdir()
    c3, c6 = ((phm / name / "summary.csv").read_text().splitlines(keepends=True) for name in ("c3", "c6"))

    for lines in (c3, c3[:-1], c3, c6):
        (shop.data / "T" / "summary.csv").write_text("".join(lines))
        shop.score()

    assert [(each["event"], each["cut"]) for each in webhook.messages] == [("replace", 315)] * 2


@pytest.mark.parametrize("status", [500, 301, None])
def test_only_a_2xx_is_delivery_and_the_rest_is_tried_again_with_no_new_data(phm, shop, webhook, monkeypatch, status):
    monkeypatch.setattr(alerts, "_SECONDS_TO_ANSWER", 0.3)
    WORN.write(phm, shop.data, "T")
    webhook.status = status
    assert shop.score() == {"T": "replace"}
    shop.daemon.tick("alerts_waiting")
    assert (webhook.tries, webhook.messages) == (2, [])

    webhook.status = 200
    for _ in range(2):
        shop.daemon.tick("alerts_waiting")

    assert webhook.events() == [("replace", "T")]


def test_an_alert_goes_out_even_if_the_page_cannot(phm, shop, webhook):
    WORN.write(phm, shop.data, "T")
    shop.home.report("fleet").unlink()
    shop.home.report("fleet").mkdir()

    with pytest.raises(OSError, match="directory"):
        shop.score()

    assert webhook.events() == [("replace", "T")]


def test_a_scoring_that_fails_as_a_whole_says_why_on_the_page_and_to_the_webhook(phm, shop, webhook):
    SOUND.write(phm, shop.data, "T")
    shop.score()
    settings = (shop.data / "toolwear.toml").read_text()

    (shop.data / "toolwear.toml").write_text("wear_limit = = 165")
    assert shop.score() == {"T": "unscored"}
    assert "toolwear.toml" in shop.page and "toolwear.toml" in webhook.messages[0]["text"]

    (shop.data / "toolwear.toml").write_text(settings)
    assert shop.score() == {"T": "keep"}
    assert webhook.events() == [("scoring_failed", None)]


def recorded(shop, columns="cutter, cut"):
    with closing(sqlite3.connect(shop.home.root / "verdicts.db")) as database:
        return database.execute(f"SELECT {columns} FROM verdicts ORDER BY id").fetchall()


def test_an_arrival_adds_one_row_and_rewrites_one_cutters_page(phm, shop, webhook):
    def written():
        return {file.name[0]: file.stat().st_mtime_ns for file in (shop.home.root / "reports" / "cutters").iterdir()}

    for name in ("A", "B"):
        SOUND.write(phm, shop.data, name)
    shop.score()
    rows, pages = recorded(shop), written()

    replace(SOUND, cuts=151).rows(phm).to_csv(shop.data / "A" / "summary.csv")
    shop.score()
    assert recorded(shop) == [*rows, ("A", 151)]
    assert [name for name, time in written().items() if time != pages[name]] == ["A"]
    hashes = {(cutter, cut): each for cutter, cut, each in recorded(shop, "cutter, cut, inputs_hash")}
    assert hashes["A", 150] == hashes["B", 150] != hashes["A", 149]

    (shop.data / "B" / "summary.csv").touch()
    (shop.data / "A" / "wear.csv").write_text("cut,flute_1\n151,180\n")
    shop.score()
    assert recorded(shop) == [*rows, ("A", 151), ("A", 151)]
    (message,), (said, *_) = webhook.messages, json.loads(shop.command("status", "--json").stdout)
    *_, predicted = json.loads(shop.command("predict", shop.data / "A", "--json", "--rig", "data").stdout)
    assert said == predicted | {"rig": "data", "running": True, "scored_at": message["scored_at"]}
    assert recorded(shop, "rig, verdict, model_version, reason")[-1] == ("data", "replace", 1, said["reason"])
    assert (message["rig"], message["model_version"]) == ("data", 1)
    assert 'data-rig="data"' in shop.page and "1 replace, 1 keep" in shop.command("status").stdout


def test_status_and_the_reports_port_show_no_keep_once_its_feed_has_run_out(phm, shop, page, monkeypatch):
    name = 'T"7\\ {旋盤}'
    SOUND.write(phm, shop.data, name)
    shop.score()
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "uvicorn", "--factory", "toolwear_assets.web:reports_app", "--port", port]

    def metric(name):
        families = text_string_to_metric_families(requests.get(f"{url}/metrics", timeout=30).text)
        return [(each.labels, each.value) for family in families for each in family.samples if each.name == name]

    with server(command, f"{url}/metrics", env=os.environ | {"TOOLWEAR_HOME": str(shop.home.root)}):
        rows = requests.get(f"{url}/fleet.json", timeout=30).json()
        assert rows == json.loads(shop.command("status", "--json").stdout)
        assert metric("toolwear_wear_um") == [({"rig": "data", "cutter": name}, rows[0]["wear_um"])]
        assert [labels["verdict"] for labels, value in metric("toolwear_verdict") if value] == ["keep"]
        assert [answers(f"{url}/{path}") for path in ("", "index.html", "..%2Fverdicts.db")] == [True, True, False]

        page.clock.install()
        page.goto(f"{url}/fleet.html")
        page.get_by_role("searchbox").fill("旋盤")
        (shop.data / name / "wear.csv").write_text("cut,flute_1\n150,180\n")
        SOUND.write(phm, shop.data, "other")
        shop.score()
        page.clock.fast_forward(16_000)
        expect(page.locator("[data-cutter]:visible")).to_have_attribute("data-verdict", "replace")
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.get_by_role("link", name=name).click()
        expect(page.locator("tbody .verdict").first).to_have_text("Replace")
        assert metric("toolwear_live_mae_um") == [
            ({"rig": "data", "model_version": "1"}, pytest.approx(180 - rows[0]["wear_um"]))
        ]
    page.clock.fast_forward(16_000)
    expect(page.get_by_text("The server does not answer")).to_be_visible()

    later = time.time() + 4 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    worn, other = json.loads(shop.command("status", "--json").stdout)[:2]
    assert (worn["verdict"], other["verdict"]) == ("replace", "inspect")
    assert "its feed has stopped" in other["reason"]


def test_live_accuracy_is_of_what_was_said_before_and_its_check_can_fail(phm, shop):
    wear = pd.read_csv(phm / "c6" / "c6_wear.csv", index_col="cut").loc[30:150:30]
    for name in "ABCD":
        SOUND.write(phm, shop.data, name)
    shop.score()
    said = pd.DataFrame(json.loads(shop.command("predict", shop.data / "A", "--json").stdout)).set_index("cut")

    (shop.data / "changes.csv").write_text("cutter,cut,reason\nA,150,worn\n")
    SOUND.rows(phm).rename(lambda cut: cut + 150).to_csv(shop.data / "A" / "summary.csv", mode="a", header=False)
    wear.to_csv(shop.data / "A" / "wear.csv")
    shop.score()
    live = shop.metadata("live_accuracy")
    assert live["measurements"] == 5
    assert live["mae_um"] == pytest.approx((said["wear_um"] - wear.max(axis=1)).abs().mean(), abs=1e-3)
    assert shop.check("live_accuracy", "live_accuracy_holds").passed

    for name in "BCD":
        (1.8 * wear).to_csv(shop.data / name / "wear.csv")
    shop.score()
    check = shop.check("live_accuracy", "live_accuracy_holds")
    assert not check.passed and "on 20 measurements of 4 tools" in check.description


def test_a_record_that_cannot_be_written_holds_up_no_verdict_and_is_made_good(phm, shop, webhook):
    whole = (record := shop.home.root / "verdicts.db").read_bytes()
    record.write_bytes(b"not a database" * 100)
    WORN.write(phm, shop.data, "T")

    with pytest.raises(dg.Failure, match=r"verdicts\.db cannot be used"):
        shop.score()
    assert webhook.events() == [("replace", "T")]
    assert "are not being recorded" in shop.home.report("fleet").read_text()

    record.write_bytes(whole)
    assert shop.score() == {"T": "replace"}
    assert [cut for cutter, cut in recorded(shop) if cutter == "T"] == list(range(1, 151))
    assert "not being recorded" not in shop.page
