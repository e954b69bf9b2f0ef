import json
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from toolwear_ml.monitoring.episodes import episodes
from toolwear_ml.records import Fault
from toolwear_ml.report.cutter_page import cutter_html
from toolwear_ml.report.fleet_page import fleet_html
from toolwear_ml.report.status import CutterStatus, RigStatus
from toolwear_ml.rig import Rig

NOW = datetime(2130, 5, 6, 12, tzinfo=UTC)
LONG, JAPANESE = "EM12_carbide_TiAlN_" * 8, "第三ライン・荒加工用エンドミルＴ７"


def rows(verdict="keep", cuts_left=50, scored=40, measured_um=()):
    cuts = np.arange(1, scored + 1)
    wear = {"cut": cuts, "wear_um": 3.0 * cuts, "low_um": 2.0 * cuts, "high_um": 4.0 * cuts}
    life = {"cuts_left": cuts_left, "cuts_left_low": cuts_left // 20, "cuts_left_high": cuts_left + 9}
    found = pd.DataFrame(wear | life | {"stage": "uniform", "verdict": verdict, "reason": f"So {verdict}."})
    said = {"tool": "T", "model_version": 3, "scored_at": pd.Timestamp(NOW)}
    return found.assign(measured_um=found["cut"].map(dict(measured_um)).astype(float), **said)


def status(name, verdict="keep", cuts_left=50, scored=40, faults=(), **changes):
    latest = rows(verdict, cuts_left, scored).to_dict("records")[-1] if scored else {}
    return CutterStatus(
        name, latest, episodes(faults), **{"arrived": NOW, "fresh_until": NOW + timedelta(hours=1)} | changes
    )


@pytest.fixture
def mill(rig):
    return RigStatus("mill", rig, 3, [], risk=0.1)


@pytest.fixture
def fleet(mill):
    return lambda *statuses: fleet_html([replace(mill, cutters=statuses)], NOW)


def text(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def test_the_most_urgent_come_first(fleet):
    expected = [
        (status("g", "replace", 1), "replace"),
        (status("f", "replace", 2, problem="No conditions."), "replace"),
        (status("e", problem="No conditions."), "unscored"),
        (status("d", scored=0), "unscored"),
        (status("c", "inspect", 90), "inspect"),
        (status("z", "keep", 20), "keep"),
        (status("b", "keep", 30), "keep"),
        (status("a", "replace", 1, running=False), "replace"),
    ]
    html = fleet(*(each for each, _ in reversed(expected)))
    shown = re.findall(r'data-cutter="(\w)" data-verdict="(\w+)"', html)
    assert shown == [(each.name, verdict) for each, verdict in expected]
    assert html.index('data-cutter="b"') < html.index("Not running") < html.index('data-cutter="a"')
    assert "(2 to replace)" in html


def test_a_cutter_shows_its_figures_and_when_it_arrived(fleet, mill):
    cutter = status("a", arrived=datetime(2030, 5, 6, 13, 30, tzinfo=timezone(timedelta(hours=2))), measured=(20, 61.0))
    own = text(cutter_html(cutter, mill, rows(), rows()))
    for words in ("50 (2 to 59)", "120 µm (80 to 160)", "limit 200 µm", "11:30:00 UTC", "So keep."):
        assert words in own and words in text(fleet(cutter))
    assert "61 µm at cut 20" in own and "For the newest cut, cut 40" in own


def test_rows_without_micrometres_show_cuts_left_and_signals_and_no_limit(mill):
    said = rows().assign(wear_um=np.nan, low_um=np.nan, high_um=np.nan, stage=None)
    latest = json.loads(said.drop(columns="scored_at").tail(1).to_json(orient="records"))[0]
    cutter = replace(status("a", model_version=3), latest=latest, signals=[100, 120, 150])
    of = replace(mill, rig=Rig(channels=("force", "load"), sample_rate_hz=None), cutters=[cutter])
    sizes = pd.DataFrame({"force": [100, 120, 150], "load": np.nan}, [1, 2, 40])

    fleet, own = text(fleet_html([of], NOW)), cutter_html(cutter, of, said, said, sizes)

    assert "50 (2 to 59) 150% 40" in fleet and "Cuts left Signals" in fleet
    assert re.findall(r'role="img" aria-label="([^"]*)"', own) == ["Cuts left of a, by cut", "Signals of a, by cut"]
    assert "force 150% load no signal" in text(own) and "Keep 1–40 50 cuts left 3" in text(own)
    assert not re.search(r"µm|None|\bnan\b", fleet + text(own))


def test_replace_leads_with_the_risk_and_not_with_the_cuts_that_may_be_left(fleet, mill):
    cutter = status("a", "replace", 19)
    assert "as few as 0 best guess 19" in text(fleet(cutter))
    assert "replace at a risk over 10%" in text(fleet(cutter))
    assert "accepts a risk of 10%" in text(cutter_html(cutter, mill, rows(), rows()))


def test_a_silence_hides_a_keep_but_no_warning(fleet):
    html = fleet(*(status(verdict, verdict, silent=True) for verdict in ("keep", "inspect", "replace")))
    shown = dict(re.findall(r'data-cutter="(\w+)" data-verdict="(\w+)"', html))
    assert shown == {"keep": "unscored", "inspect": "inspect", "replace": "replace"}
    assert "0 Keep" in text(html)


def test_faults_are_gathered_and_older_ones_set_apart(fleet, mill):
    faults = [Fault("drift", f"Off by {cut}.", "a", cut, "force") for cut in (*range(5, 10), *range(30, 41))]
    cutter = status("a", faults=[*faults, Fault("unreadable", "Bad wear table.", "a")])
    recent, older = text(cutter_html(cutter, mill, rows(), rows())).split("Earlier faults")
    assert "Unreadable. Bad wear table. Drift, cuts 30–40. Off by 40." in recent
    assert "Drift, cuts 5–9. Off by 9." in older
    assert "Faults: unreadable, drift" in text(fleet(cutter))


def test_the_history_has_a_line_for_each_change_and_the_newest_first(mill):
    corrected, again = rows("replace", measured_um={40: 210.0}).tail(1), rows(scored=2).assign(model_version=4)
    history = pd.concat([rows(scored=30), rows("inspect")[30:], corrected, again], ignore_index=True)

    shown = text(cutter_html(status("a"), mill, None, history))

    lines = re.findall(r"(Keep|Inspect|Replace) ([\d–]+) \d+ µm \(\d+ to \d+\) (measured 210 µm )?(\d)", shown)
    assert lines == [
        ("Keep", "1–2", "", "4"),
        ("Replace", "40", "measured 210 µm ", "3"),
        ("Inspect", "31–40", "", "3"),
        ("Keep", "1–30", "", "3"),
    ]
    assert "No verdict on it is on record" in cutter_html(status("a", scored=0), mill, None, history[:0])


def test_names_stay_text_and_nothing_is_fetched(rig):
    markup = '"><script>alert(1)</script>'
    cutter = status(markup, problem=markup, faults=[Fault(markup, markup, cut=cut) for cut in (1, 40)])
    of = RigStatus(markup, rig, 1, [cutter], [markup], markup, markup)
    for html in (fleet_html([of], NOW), cutter_html(cutter, of, rows(), rows().assign(reason=markup))):
        assert html.count("<script") == 1
        assert re.findall(r'(?:src|href)="(?![\w./-]+\.html")([^"]*)"|url\(|@import', html) == ["data:,"]


@given(st.sets(st.text(min_size=1) | st.sampled_from(["a", "A", "../a", "a.", "CON", LONG * 3, JAPANESE]), min_size=2))
def test_any_names_have_short_plain_pages_of_their_own(names):
    pages = {CutterStatus(name, {}, [], NOW, NOW).page.lower() for name in names}
    assert len(pages) == len(names)
    assert all(re.fullmatch(r"cutters/[a-z0-9_-]{1,60}", page) for page in pages)


def test_simulated_cutters_are_labelled(fleet, mill):
    simulated = replace(mill, rig=mill.rig.model_copy(update={"simulated": True}))
    assert "imulated" not in fleet(status("a")) + cutter_html(status("a"), mill, None, None)
    assert "Simulated cutters" in fleet_html([simulated], NOW)
    assert "Simulated" in cutter_html(status("a"), simulated, None, None)


@pytest.mark.parametrize("scored", [1, 2, 5000])
def test_any_number_of_cuts_draws_a_small_finite_chart(mill, scored):
    html = cutter_html(status("a", scored=scored), mill, rows(scored=scored, measured_um={1: 0.0}), None)
    [chart] = re.findall(r"<svg.*</svg>", html, re.DOTALL)
    assert not re.search(r"nan|inf", chart)
    assert len(chart) < 10_000


def test_a_reader_on_a_phone_finds_one_cutter_among_hundreds_in_files(mill, page, tmp_path):
    keep, wanted = status("T"), status(JAPANESE, "replace", 19)
    many = replace(mill, cutters=[replace(keep, name=f"T{number}") for number in range(300)])
    lathe = replace(mill, name="旋盤", folder="rigs/lathe/", cutters=[wanted, status(LONG, "inspect")])
    (own := tmp_path / lathe.folder / f"{wanted.page}.html").parent.mkdir(parents=True)
    own.write_text(cutter_html(wanted, lathe, rows(), rows()), encoding="utf-8")
    (tmp_path / "fleet.html").write_text(fleet_html([many, lathe], NOW), encoding="utf-8")
    shown, fits = page.locator("[data-cutter]:visible"), "document.documentElement.scrollWidth <= 360"
    page.route("file://**", lambda route: route.continue_())
    page.set_viewport_size({"width": 360, "height": 740})
    page.clock.install()
    page.goto((tmp_path / "fleet.html").as_uri())

    assert page.evaluate(fits) and page.locator("[data-cutter=T0]").bounding_box()["height"] < 65
    page.locator("[data-count=inspect]").click()
    expect(shown).to_have_attribute("data-cutter", LONG)
    page.locator("[data-count=inspect]").click()
    page.get_by_role("searchbox").fill("t7")
    expect(shown).to_have_count(12)
    page.get_by_label("Rig").select_option("旋盤")
    with page.expect_event("load"):
        page.clock.fast_forward(16_000)
    expect(page.get_by_role("searchbox")).to_have_value("t7")
    expect(shown).to_have_attribute("data-cutter", JAPANESE)

    page.get_by_role("link", name=JAPANESE).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(JAPANESE)
    assert page.evaluate(fits)
    assert min(label.bounding_box()["height"] for label in page.locator("svg text").all()) >= 12
    page.get_by_role("link", name="Fleet").click()
    expect(shown).to_have_count(302)


def test_unattended_operation_imports_no_heavy_library():
    modules = "monitoring.drift monitoring.envelope promotion.screening promotion.decision report.cutter_page"
    code = "".join(f"import toolwear_ml.{name};" for name in modules.split())
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}import sys;print(*sys.modules)"], text=True)
    assert not {"torch", "sklearn", "scipy", "matplotlib", "dagster", "mlflow"} & set(loaded.split())
