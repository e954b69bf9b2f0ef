import numpy as np
import pandas as pd
import pytest
import torch

from toolwear_ml.classifiers.classifier import StageClassifier
from toolwear_ml.classifiers.fitting import train_classifier
from toolwear_ml.classifiers.predictions import predict_items
from toolwear_ml.errors import DivergedError
from toolwear_ml.recipes import Recipe
from toolwear_ml.samples import Samples
from toolwear_ml.settings import Settings

SMALL = Settings(view_steps=80, image_steps=60, cwt_scales=6, image_size=32)


def tones(cutters, length=64, seed=0):
    """Simulated: each stage is a tone of its own pitch and loudness."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        [(cutter, cut, min(cut // 3, 2)) for cutter in cutters for cut in range(1, 12) for _ in range(6)],
        columns=["cutter", "cut", "stage"],
    )
    level = 1 + rows["stage"].to_numpy()[:, None, None]
    angles = 2 * np.pi * level * 2 * np.arange(length) / length + random.uniform(0, 1, (len(rows), 2, 1))
    return Samples((level * np.sin(angles) + random.normal(0, 0.2, angles.shape)).astype(np.float32), rows)


def trained(name, samples, **options):
    return train_classifier(Recipe.parse(name, SMALL), samples, 3, **options)


def chances(classifier, samples):
    return classifier.merge(classifier.member_outputs(samples.values))


@pytest.mark.parametrize(
    "name",
    ["weights-ensemble", "smote-fft", "augment-time", "undersample-gasf", "none-mtf:image_magnitude=true"],
)
def test_it_learns_stages_that_differ(name):
    length = 32 if Recipe.parse(name, SMALL).reads_images else 64
    unseen = tones(["c"], length, seed=1)

    classifier = trained(name, tones(["a", "b"], length))

    assert (chances(classifier, unseen).argmax(1) == unseen.stages).mean() > 0.85


def test_a_seed_fixes_the_result_and_saving_keeps_it(tmp_path):
    samples = tones(["a", "b"])
    first = trained("undersample-ensemble:view_steps=6", samples)
    first.save(tmp_path)

    again = [trained("undersample-ensemble:view_steps=6", samples), StageClassifier.load(tmp_path)]
    other = trained("undersample-ensemble:view_steps=6:seed=1", samples)

    assert all(np.array_equal(chances(first, samples), chances(each, samples)) for each in again)
    assert not np.array_equal(chances(first, samples), chances(other, samples))


def test_what_is_offered_for_a_training_cutter_does_not_know_its_labels():
    samples = tones(["a", "b"])
    stages = samples.rows["stage"].where(samples.rows["cutter"] != "a", 2 - samples.rows["stage"])
    relabelled = Samples(samples.values, samples.rows.assign(stage=stages))

    def offered(samples):
        classifier = trained("weights-fft", samples, cross_fit=True)
        items = predict_items(classifier, samples, np.ones(len(samples), bool))
        return {cutter: rows["offer"].tolist() for cutter, rows in items.groupby("cutter")}

    before, after = offered(samples), offered(relabelled)

    assert before["a"] == after["a"]
    assert before["b"] != after["b"]


def test_a_missing_channel_still_gets_a_stage():
    classifier, unseen = trained("weights-time", tones(["a", "b"])), tones(["c"], seed=1)
    unseen.values[:, 0] = np.nan

    assert np.isfinite(chances(classifier, unseen)).all()


def test_a_warm_start_takes_a_quarter_of_the_steps():
    steps = {}

    trained(
        "none-fft:warm_start=true",
        tones(["a", "b"]),
        monitor=lambda name, _, total, __: steps.update({name: total}),
    )

    assert steps == {"fft.earlier": 60, "fft": 20}


def test_a_loss_that_is_not_a_number_stops_the_training():
    def poison(name, balancer, network, train):
        torch.nn.init.constant_(next(network.parameters()), torch.nan)
        train()

    with pytest.raises(DivergedError, match="fft diverged"):
        trained("none-fft", tones(["a", "b"]), reuse=poison)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["weights-ensemble", "undersample-gasf"])
def test_on_a_gpu_it_trains_there_and_repeats_itself(name):
    samples = tones(["a", "b"])

    first, second = trained(name, samples), trained(name, samples)

    assert all(next(network.parameters()).is_cuda for network in first.networks.values())
    assert np.array_equal(chances(first, samples), chances(second, samples))
