"""Each kind of stored result, beside what its version in toolwear_assets/versions.py gave when it was recorded.

After raising a version, record again with TOOLWEAR_RECORD_GOLDEN=1. That records only the kinds with a new version.
"""

import json
import os
import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from toolwear_assets.registry import NetworkRegistry
from toolwear_assets.results.classifiers import grid
from toolwear_assets.results.cuts import CutStore
from toolwear_assets.results.reports import SECTIONS, ComparisonReport
from toolwear_assets.versions import VERSIONS
from toolwear_ml.classifiers.classifier import StageClassifier
from toolwear_ml.data.folder import open_cutter
from toolwear_ml.data.table import load_cut, load_table
from toolwear_ml.monitoring.accuracy import Accuracy, judge
from toolwear_ml.recipes import recipes_of
from toolwear_ml.serving.model import WearModel
from toolwear_ml.serving.stages import StageModel

GOLDEN = Path(__file__).with_name("golden.json")
# A few steps of training round differently on other processors.
LOOSE = {
    "synthetic_windows",
    "networks",
    "stage_classifier",
    "classifier_evaluation",
    "registered_networks",
    "opinions",
}


def moments(*arrays):
    """A few figures that move with any value, and with their order."""
    values = np.concatenate([np.nan_to_num(np.asarray(each, float)).ravel() for each in arrays])
    ramp = np.linspace(0, 1, len(values))
    return [len(values), np.abs(values).mean(), values.std(), np.abs(values) @ ramp / len(values)]


def words(text):
    """A checksum of its distinct words, without the pictures, paths and figures that vary from run to run."""
    text = re.sub(r'"data:[^"]*"|<style.*?</style>|<div class="answer">.*?</div>', "", text, flags=re.DOTALL)
    return [zlib.crc32(" ".join(sorted(set(re.findall(r"[a-z]{4,}", text)))).encode()) % 997]


@pytest.fixture(scope="module")
def results(trained, simulated, tmp_path_factory):
    def stored(asset, partition=None):
        return Path(trained.metadata(asset, partition)["path"])

    def weights(*cells):
        files = [file for cell in cells for file in sorted(stored("stage_classifier", cell).glob("*.safetensors"))]
        return [moments(*(array for _, array in sorted(load_file(file).items()))) for file in files]

    data, package = trained.training_set(), trained.registry.champion().package
    model, classifier = package.model(), StageClassifier.load(stored("stage_classifier", "all|weights-time"))
    registry = NetworkRegistry(trained.home, "weights-time")
    network = StageModel.load(registry.package(registry.newest()).folder)
    cuts = CutStore(data.store, data.rig, data.settings)
    source = next(each for each in data.sources if each.key == ("c1", 5))
    cut = load_cut(trained.cut_file("c1", 5), model.rig.channels)
    new = load_table(open_cutter(simulated / "c4"))
    new.summaries.iloc[8:] *= 0.1
    verdicts = model.predict(new.with_wear_where(new.labels.index.get_level_values("cut") == 4))
    said = moments(verdicts.select_dtypes("number")) + words(" ".join(verdicts["reason"]))
    ComparisonReport(data, grid(data, recipes_of(data.settings), data.folds)).build(
        page := tmp_path_factory.mktemp("page")
    )
    items = pd.read_parquet(stored("classifier_evaluation", "c1|weights-time") / "items.parquet")
    promise = {"model_version": 1, "held_out_mae_um": 1.0, "held_out_coverage": 0.9, "simulated": True}
    outcomes = package.record().predictions.rename(columns={"cutter": "tool"}).assign(**promise)
    # The tracker's own errors are small differences, whose rounding on another processor would show.
    guess = outcomes["measured_um"] + 10 * np.sin(outcomes["cut"])
    outcomes = outcomes.assign(wear_um=guess, low_um=guess - 9, high_um=guess + 9)
    return {
        "cleaned_signals": moments(cuts.cleaned(source).values.T),
        "domain_features": moments(cuts.items("domain_features", source)) + moments(data.table.summaries),
        "gasf_images": moments(cuts.items("gasf_images", source)),
        "wear_labels": moments(data.labels),
        "synthetic_windows": moments(np.load(stored("synthetic_windows", "c1") / "windows.npy")),
        "networks": np.ravel(weights("c1|weights-time", "c1|undersample-gasf")).tolist(),
        "stage_classifier": np.ravel(weights("c1|gan-ensemble")).tolist(),
        "classifier_evaluation": moments(items.select_dtypes("number")),
        "registered_networks": moments(list(network.classify(cut, None)["probabilities"].values())),
        "wear_tracker": moments(package.record().predictions.select_dtypes("number")),
        "champion_model": said + moments(model.envelope.signals.tolerances, list(model.envelope.steps.values())),
        "evaluation_report": words(trained.home.report("index").read_text()),
        "experiment_comparison": words((page / SECTIONS).read_text()),
        "opinions": list(WearModel(model.tracker, model.envelope, 0.1, classifier).opinion(cut, None).values()),
        "fleet_status": said,
        "live_accuracy": list(vars(Accuracy.of(outcomes)).values()) + words(judge(outcomes)[1]),
    }


@pytest.mark.parametrize("kind", VERSIONS)
def test_a_result_changes_only_with_its_version(results, kind):
    golden = json.loads(GOLDEN.read_text())
    version, figures = golden.get(kind, (None, None))
    if version != VERSIONS[kind] and os.environ.get("TOOLWEAR_RECORD_GOLDEN"):
        version, figures = golden[kind] = VERSIONS[kind], [float(f"{each:.7g}") for each in results[kind]]
        GOLDEN.write_text(
            "{\n" + ",\n".join(f'  "{name}": {json.dumps(each)}' for name, each in golden.items()) + "\n}\n"
        )

    assert version == VERSIONS[kind], "Record the new version with TOOLWEAR_RECORD_GOLDEN=1."
    same = pytest.approx(figures, rel=5e-3, abs=2e-4) if kind in LOOSE else pytest.approx(figures, rel=3e-4)
    assert results[kind] == same, f"`{kind}` comes out differently. Raise its version, and of what follows from it."
