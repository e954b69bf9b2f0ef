import io
import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from toolwear_ml import lettering as letters
from toolwear_ml.lettering import lettering
from toolwear_ml.report.tracker_plots import _panels
from toolwear_ml.rig import Rig


@pytest.fixture(autouse=True)
def _no_warnings():
    with warnings.catch_warnings(action="error", category=UserWarning):
        yield


def panels(names):
    rows = pd.DataFrame({"cutter": names, "cut": 1, "wear_um": 50, "low_um": 40, "high_um": 60, "measured_um": 55})
    return _panels(
        rows.assign(verdict="keep"),
        Rig(channels=("a",), sample_rate_hz=None, stage_limits_um=(60,), wear_limit_um=99),
        names,
    )


@given(st.text(min_size=1, max_size=60), st.integers(1, 2))
def test_any_name_is_drawn_within_its_width_and_without_a_missing_glyph(name, lines):
    figure, made = Figure(dpi=72), lettering(name, "cutter 1", 10, 90, lines)

    width = figure.text(0, 0, made.text, **made.style).get_window_extent().width

    assert width <= 99 and made.text.count("\n") < lines


def test_a_letter_that_another_installed_font_has_is_drawn_in_that_font():
    made = lettering(name := "T\N{MATHEMATICAL SCRIPT CAPITAL A}", "cutter 1", 10, 90)

    assert (made.text, made.is_stand_in, len(made.families)) == (name, False, 2)


def test_long_titles_keep_both_ends_and_do_not_overprint():
    figure = panels([f"line-4-{'W' * 80}-tool-{number}" for number in range(12)])
    figure.savefig(io.BytesIO())
    titles = [axes.title for axes in figure.axes]
    boxes = [title.get_window_extent() for title in titles]

    assert all(
        each.get_text().startswith("line-4") and each.get_text().endswith(f"tool-{n}") for n, each in enumerate(titles)
    )
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 12


def test_without_a_font_for_it_a_name_has_a_stand_in_and_jupyter_gets_it_as_text(monkeypatch):
    monkeypatch.setattr(letters, "_installed", list)
    figure = panels(["T1", "旋盤", "工具<&7"])
    figure.savefig(io.BytesIO(), bbox_inches="tight")

    assert [axes.get_title() for axes in figure.axes] == ["T1", "cutter no. 2", "cutter no. 3 (…<&7)"]
    assert all(name in figure._repr_svg_() for name in (">旋盤<", ">工具&lt;&amp;7<"))
    assert panels(["T1"])._repr_svg_() is None
