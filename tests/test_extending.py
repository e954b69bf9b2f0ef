"""The docs' example plug-in, in the library. All signals here are simulated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.example_plugin import SOURCE
from toolwear_ml import WearModel, evaluate_tracker, load_table, open_folder, plugins, simulate
from toolwear_ml.balance.resampling import RESAMPLER_BY_NAME
from toolwear_ml.classifiers.fitting import train_classifier
from toolwear_ml.data.table import load_cut
from toolwear_ml.errors import InputError
from toolwear_ml.plugins import PluginError
from toolwear_ml.recipes import RESAMPLERS, VIEWS, Recipe
from toolwear_ml.samples import Samples
from toolwear_ml.serving.stages import StageModel
from toolwear_ml.settings import Settings
from toolwear_ml.views.named import VIEW_BY_NAME

PAGE = (Path(__file__).parents[1] / "docs" / "library.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    simulate(path := tmp_path_factory.mktemp("simulated") / "data", cutters=3, cuts=8, samples=1500)
    return open_folder(path)


def tones():
    """The rare stage is a higher, louder tone, and one item lacks a channel."""
    rows = pd.DataFrame({"cutter": ["a", "b"] * 20, "cut": range(40), "stage": [0] * 34 + [1] * 6})
    pitch = np.where(rows["stage"], 1.3, 0.4)[:, None, None]
    noise = np.random.default_rng(0).normal(0, 0.1, (40, 2, 64))
    values = (pitch * np.sin(pitch * np.arange(64)) + noise).astype(np.float32)
    values[-1, 0] = np.nan
    return Samples(values, rows)


def trained(recipe, steps=1):
    return train_classifier(Recipe.parse(recipe, Settings(view_steps=steps)), tones(), 2)


def test_the_page_shows_the_example_as_it_is():
    assert all((SOURCE / name).read_text() in PAGE for name in ("pyproject.toml", "toolwear_example.py"))


def test_every_view_and_resampler_has_a_name_and_a_function():
    assert (set(VIEWS), set(RESAMPLERS)) == (VIEW_BY_NAME.keys(), RESAMPLER_BY_NAME.keys())


def test_a_view_and_a_balancer_learn_and_the_model_needs_only_the_view(example, folder, tmp_path):
    with pytest.raises(InputError, match="needs its plug-in installed"):
        trained("repeat-slopes")
    example.install()
    classifier, samples = trained("repeat-slopes", steps=30), tones()
    StageModel(folder.rig, classifier).save(tmp_path / "slopes")
    StageModel(folder.rig, trained("repeat-fft")).save(tmp_path / "fft")

    outputs = StageModel.load(tmp_path / "slopes").classifier.member_outputs(samples.values)
    assert (outputs[:, 0].argmax(axis=1) == samples.stages).mean() >= 0.95

    example.uninstall()
    assert StageModel.load(tmp_path / "fft").recipe == "repeat-fft"
    with pytest.raises(PluginError, match=r"view `slopes` .* not installed. Use `pip install toolwear-example==1.0`"):
        StageModel.load(tmp_path / "slopes")


def test_a_model_uses_the_plugins_that_it_was_trained_with_and_no_others(example, folder, tmp_path):
    def predicted(name):
        model = WearModel.load(tmp_path / name)
        return model.predict(model.read(folder.without_wear()))

    WearModel.fit(load_table(folder)).save(tmp_path / "plain")
    plain = predicted("plain")
    example.install()
    table = load_table(folder)
    (model := WearModel.fit(table)).save(tmp_path / "extended")

    force = load_cut(folder.cutters["c1"].cuts[1], folder.rig.channels).values[0]
    assert table.summaries["Fx_roughness"].iloc[0] == pytest.approx(np.abs(np.diff(force)).mean())
    pd.testing.assert_frame_equal(predicted("extended"), model.predict(load_table(folder.without_wear())))

    assert {plugin.name for plugin in model.plugins} == {"roughness", "nearest"}
    assert "Fx_roughness" in [item.name for item in model.tracker.sensors.features.statistics]

    example.install("1.1", code="raise ImportError")
    pd.testing.assert_frame_equal(predicted("plain"), plain)
    with pytest.raises(PluginError, match=r"feature `roughness` of the plug-in toolwear-example 1.0, but 1.1 is"):
        predicted("extended")


def test_a_member_is_judged_on_cutters_that_it_never_saw(example, folder):
    def estimates(table):
        return evaluate_tracker(table).predictions.set_index("cutter")["wear_um"]

    table = load_table(folder)
    without = estimates(table)
    example.install()
    with_member = estimates(table)
    table.labels.loc[["c1"], "wear_um"] *= 0.8

    assert not with_member.equals(without)
    assert estimates(table)["c1"].equals(with_member["c1"])


@pytest.mark.parametrize(
    ("code", "recipe", "cause"),
    [
        ("import no_such_module", None, "feature `roughness` .*ModuleNotFoundError"),
        ("roughness = lambda samples, rate: samples", None, "feature `roughness` .*TypeError"),
        ("fit = lambda inputs, scores: {'model': object()}", None, "member `nearest` .*TypeError"),
        ("predict = lambda state, inputs: inputs", None, "member `nearest` .*one finite score"),
        ("slopes = lambda windows: windows[..., :8]", "none-slopes", "view `slopes` .*16 or more"),
        ("slopes = lambda windows: windows.log()", "none-slopes", "view `slopes` .*not finite"),
        ("repeat = lambda items, stages, random: (items, stages[1:])", "repeat-fft", "balancer `repeat` .*shaped"),
        ("repeat = lambda items, stages, random: items.sort()", "repeat-fft", "balancer `repeat` .*read-only"),
    ],
)
def test_a_broken_plugin_is_named(example, folder, code, recipe, cause):
    example.install(code=code)

    with pytest.raises(PluginError, match=f"{cause}.*pip uninstall toolwear-example"):
        trained(recipe) if recipe else WearModel.fit(load_table(folder))


@pytest.mark.parametrize(("name", "cause"), [("rms", "toolwear already uses"), ("Rough-ness", "small letters")])
def test_a_name_that_is_taken_or_malformed_is_refused(example, folder, name, cause):
    example.install(entry_points=("roughness =", f"{name} ="))

    with pytest.raises(PluginError, match=f"`{name}` of the plug-in toolwear-example.*{cause}"):
        load_table(folder)


def test_old_code_does_not_run_under_a_new_version(example, folder):
    example.install()
    load_table(folder)
    example.install("1.1", restart=False)

    with pytest.raises(PluginError, match="Restart it"):
        load_table(folder)


def test_a_package_in_the_data_folder_is_no_plugin_even_from_inside_it(built_example, folder, tmp_path, monkeypatch):
    data = shutil.copytree(built_example, shutil.copytree(folder.root, tmp_path / "data"), dirs_exist_ok=True)
    monkeypatch.chdir(data)
    monkeypatch.syspath_prepend(data)

    assert plugins.installed("feature") == []
    assert "Fx_roughness" not in load_table(open_folder(data)).summaries
