import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from toolwear_ml.records import Fault
from toolwear_ml.report.fleet_page import CutterStatus, RigStatus, fleet_html

NOW = datetime(2030, 5, 6, 12, tzinfo=UTC)


def status(name, verdict="keep", cuts_left=50, scored=40, measured_um=(), **changes):
    cuts = np.arange(1, scored + 1)
    rows = {"cut": cuts, "wear_um": 3.0 * cuts, "low_um": 2.0 * cuts, "high_um": 4.0 * cuts}
    life = {"cuts_left": cuts_left, "cuts_left_low": cuts_left - 1, "cuts_left_high": cuts_left + 9}
    predictions = pd.DataFrame(rows | life | {"stage": "uniform", "verdict": verdict, "reason": f"So {verdict}."})
    predictions["measured_um"] = predictions["cut"].map(dict(measured_um)).astype(float)
    usual = {"faults": [], "arrived": NOW, "fresh_until": NOW + timedelta(hours=1)}
    return CutterStatus(name, predictions if scored else pd.DataFrame(), **usual | changes)


@pytest.fixture
def page(rig):
    return lambda *statuses: fleet_html([RigStatus(None, rig, 3, statuses)], NOW)


def text(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def test_the_most_urgent_come_first(page):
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
    statuses = [each for each, _ in reversed(expected)]
    html = page(*statuses)
    shown = re.findall(r'data-cutter="(\w)" data-verdict="(\w+)"', html)
    assert shown == [(each.name, verdict) for each, verdict in expected]
    assert html.index('data-cutter="b"') < html.index("Not running") < html.index('data-cutter="a"')
    assert "(2 to replace)" in html


def test_a_cutter_shows_its_figures_and_when_it_arrived(page):
    arrived = datetime(2030, 5, 6, 13, 30, tzinfo=timezone(timedelta(hours=2)))
    measured = {10: 33.0, 20: 61.0}
    shown = text(page(status("a", arrived=arrived, measured_um=measured)))
    for words in ("50 49 to 59", "120 µm 80 to 160 µm", "61 µm, at cut 20", "limit 200 µm", "11:30:00 UTC", "So keep."):
        assert words in shown
    assert "For the newest cut, cut 40" in shown


def test_a_silence_hides_a_keep_but_no_warning(page):
    html = page(*(status(verdict, verdict, silent=True) for verdict in ("keep", "inspect", "replace")))
    shown = dict(re.findall(r'data-cutter="(\w+)" data-verdict="(\w+)"', html))
    assert shown == {"keep": "unscored", "inspect": "inspect", "replace": "replace"}
    assert "0 Keep" in text(html)


def test_faults_are_gathered_and_older_ones_folded(page):
    faults = [Fault("drift", f"Off by {cut}.", "a", cut, "force") for cut in (*range(5, 10), *range(30, 41))]
    html = page(status("a", faults=[*faults, Fault("unreadable", "Bad wear table.", "a")]))
    recent, folded = map(text, html.split("<details"))
    assert "Unreadable. Bad wear table. Drift, cuts 30–40. Off by 40." in recent
    assert "1 earlier fault Drift, cuts 5–9. Off by 9." in folded


def test_names_stay_text_and_nothing_is_fetched(rig):
    markup = '"><script>alert(1)</script>'
    cutter = status(markup, problem=markup, faults=[Fault(markup, markup, cut=cut) for cut in (1, 40)])
    html = fleet_html([RigStatus(markup, rig, 1, [cutter], [markup], markup)], NOW)
    assert html.count("<script") == 1
    assert re.findall(r'(?:src|href)="([^"]*)"|url\(|@import', html) == ["data:,"]


def test_simulated_cutters_are_labelled(page, rig):
    assert "imulated" not in page()
    assert "Simulated cutters" in fleet_html(
        [RigStatus(None, rig.model_copy(update={"simulated": True}), None, [])], NOW
    )


@pytest.mark.parametrize("scored", [1, 2, 5000])
def test_any_number_of_cuts_draws_a_small_finite_chart(page, scored):
    html = page(status("a", scored=scored, measured_um={1: 0.0}))
    [chart] = re.findall(r"<svg.*</svg>", html, re.DOTALL)
    assert not re.search(r"nan|inf", chart)
    assert len(chart) < 10_000


def test_unattended_operation_imports_no_heavy_library():
    modules = "monitoring.drift monitoring.envelope promotion.screening promotion.decision report.fleet_page"
    code = "".join(f"import toolwear_ml.{name};" for name in modules.split())
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}import sys;print(*sys.modules)"], text=True)
    assert not {"torch", "sklearn", "scipy", "matplotlib", "dagster", "mlflow"} & set(loaded.split())
