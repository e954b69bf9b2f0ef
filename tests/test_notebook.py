import ast
import io
import re
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import toolwear_ml as tw

PAGE = (Path(__file__).parents[1] / "docs" / "library.md").read_text(encoding="utf-8").partition("\n## Plug-ins")[0]
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]


def run_example(data):
    *steps, shown = EXAMPLE.replace('"DATA"', repr(str(data))).splitlines()
    names = {}
    exec("\n".join(steps), names)
    return names | {"figure": eval(shown, names)}


def lines(axes):
    return {line.get_label(): np.asarray(line.get_ydata()) for line in axes.lines}


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    tw.simulate(folder, cutters=6, cuts=12, samples=1500)
    return folder


@pytest.fixture(scope="module")
def example(data):
    return run_example(data)


def test_importing_and_listing_the_package_loads_no_other_library():
    loaded = printed_by(
        "import sys; before = set(sys.modules); import toolwear_ml.errors; dir(toolwear_ml); "
        "print(*set(sys.modules) - before)"
    )

    assert {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names} == {
        "toolwear_ml",
        "toolwear_ml.errors",
    }


def test_python_type_checkers_and_the_docs_know_the_same_names():
    tree = ast.parse(Path(tw.__file__).read_bytes())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and "toolwear_ml" in node.module]
    typed = {name.asname: getattr(import_module(node.module), name.name) for node in imports for name in node.names}

    assert typed == {name: getattr(tw, name) for name in dir(tw)}
    assert set(re.findall(r"^\| `(\w+)", PAGE, re.MULTILINE)) == set(typed)
    assert not hasattr(tw, "open_fodler")


def test_the_example_draws_the_estimate_its_interval_the_measurements_and_the_limit(example):
    (axes,), predictions = example["figure"].axes, example["predictions"]
    drawn, band = lines(axes), axes.collections[0].get_paths()[0].vertices[:, 1]

    assert len(EXAMPLE.splitlines()) <= 10
    assert axes.get_title() == "c6"
    assert list(drawn["tracker"]) == list(predictions["wear_um"])
    assert list(drawn["measured"]) == list(example["table"].labels["wear_um"]["c6"])
    assert set(band) == {*predictions["low_um"], *predictions["high_um"]}
    assert set(drawn["limit"]) == {165}
    assert example["figure"].legends[0].get_title().get_text().startswith("SIMULATED")


def test_the_plotted_cutters_measurements_do_not_reach_the_examples_estimate(example, tmp_path):
    tw.simulate(tmp_path, cutters=6, cuts=12, samples=1500)
    file = tmp_path / "c6" / "c6_wear.csv"
    (1.5 * pd.read_csv(file, index_col="cut")).to_csv(file)

    before, after = (lines(each["figure"].axes[0]) for each in (example, run_example(tmp_path)))

    assert after["measured"] == pytest.approx(1.5 * before["measured"])
    assert list(after["tracker"]) == list(before["tracker"])


def test_the_example_needs_no_pyplot_no_torch_and_no_pipeline(data):
    shown = EXAMPLE.replace('"DATA"', repr(str(data))).rstrip() + "._repr_png_()"

    loaded = printed_by(f"{shown}\nimport sys; print(*sys.modules)")

    assert "matplotlib.figure" in loaded
    assert not {"matplotlib.pyplot", "torch", "dagster", "mlflow"} & set(loaded)


def test_jupyter_gets_a_picture_in_which_a_name_is_text(example):
    table, name = example["table"], r"$\nosuch$"
    renamed = replace(table, labels=table.labels.rename({"c6": name}))

    figure = tw.plot_wear(example["predictions"].assign(cutter=name), renamed)

    assert Image.open(io.BytesIO(figure._repr_png_())).format == "PNG"
    assert figure.axes[0].get_title() == name


def test_an_evaluation_gets_a_panel_for_each_cutter_with_the_baselines(example):
    table = example["table"].of(["c1", "c2"])

    figure = tw.plot_wear(tw.evaluate_tracker(table).predictions, table)

    assert [axes.get_title() for axes in figure.axes] == ["c1", "c2"]
    assert {"no sensor", "random forest"} <= set(lines(figure.axes[0]))


def test_some_rows_of_an_unmeasured_cutter_are_drawn_in_order(example):
    rows = example["predictions"].tail(5)

    drawn = lines(tw.plot_wear(rows[::-1], example["unmeasured"]).axes[0])

    assert list(drawn["tracker"]) == list(rows["wear_um"])
    assert np.isnan(drawn["measured"]).all()


def test_rows_that_cannot_be_plotted_are_refused(example):
    predictions, table = example["predictions"], example["table"]
    fleet = pd.concat(predictions.assign(cutter=f"T{number}") for number in range(41))

    with pytest.raises(tw.InputError, match="has no cutter c6"):
        tw.plot_wear(predictions, table.of(["c1"]))
    with pytest.raises(tw.InputError, match="of 0 cutters"):
        tw.plot_wear(predictions.head(0), table)
    with pytest.raises(tw.InputError, match="of 41 cutters"):
        tw.plot_wear(fleet, table)


def test_what_a_cell_ends_on_shows_as_a_line_or_two(example):
    folder, table, model = example["folder"], example["table"], example["model"]

    shown = [repr(each) for each in (folder, table, model, model.tracker, tw.evaluate_tracker(table.of(["c1", "c2"])))]

    assert all(len(text) < 400 and "simulated" in text.lower() for text in shown)
    assert shown[1] == "<CutTable: 6 cutters, 72 cuts, 72 usable, 72 measured; 7 channels, limit 165 µm, SIMULATED>"
    assert repr(folder.cutters["c1"]) == "<Cutter c1: 12 cuts, c1_wear.csv>"


def test_on_real_cutters_the_example_is_close_and_is_not_called_simulated(real_data):
    figure = run_example(real_data / "phm2010-summary")["figure"]
    drawn = lines(figure.axes[0])

    assert np.abs(drawn["tracker"] - drawn["measured"]).mean() < 20
    assert not figure.legends[0].get_title().get_text()
