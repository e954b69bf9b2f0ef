"""docs/extending.md, carried out on a copy of the library."""

import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toolwear_ml.balance.resampling import RESAMPLER_BY_NAME
from toolwear_ml.recipes import RESAMPLERS, VIEWS
from toolwear_ml.views.named import VIEW_BY_NAME

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")

TRAIN = """
import sys
import numpy as np, pandas as pd
from toolwear_ml.classifiers.fitting import train_classifier
from toolwear_ml.recipes import Recipe
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

# Simulated: the rare stage is a higher, louder tone, and one item lacks a channel.
rows = pd.DataFrame({"cutter": ["a", "b"] * 20, "cut": range(40), "stage": [0] * 34 + [1] * 6})
pitch = np.where(rows["stage"], 1.3, 0.4)[:, None, None]
noise = np.random.default_rng(0).normal(0, 0.1, (40, 2, 64))
values = (pitch * np.sin(pitch * np.arange(64)) + noise).astype(np.float32)
values[-1, 0] = np.nan
for name in sys.argv[1:]:
    recipe = Recipe.parse(name, Settings(view_steps=30, image_steps=30))
    classifier = train_classifier(recipe, Samples(values, rows), 2)
    print((classifier.merge(classifier.member_outputs(values)).argmax(axis=1) == rows["stage"]).mean())
"""


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "toolwear_ml", tmp_path / "toolwear_ml", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    return tmp_path


def printed(checkout, code, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (checkout, ROOT)))}
    return subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=checkout, env=environment, text=True)


@pytest.mark.parametrize("heading", ["Add a view", "Add a balancer"])
def test_an_example_applies_and_learns(checkout, heading):
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    (patch,), recipes = re.findall(r"```diff\n(.*?)```", section, re.DOTALL), re.findall(r"--recipe (\S+)", section)

    subprocess.run(["git", "apply"], input=patch, text=True, cwd=checkout, check=True)

    assert list(map(float, printed(checkout, TRAIN, *recipes).split())) == pytest.approx([1, 1], abs=0.05)


def test_every_view_and_resampler_has_a_name_and_a_function():
    assert (set(VIEWS), set(RESAMPLERS)) == (VIEW_BY_NAME.keys(), RESAMPLER_BY_NAME.keys())


def test_the_code_that_the_page_names_exists():
    names = re.findall(r"`([a-z]+\.[a-z_]+\.[\w.]+)`", PAGE)

    assert names
    assert all(callable(pkgutil.resolve_name(f"toolwear_ml.{name}")) for name in names)
