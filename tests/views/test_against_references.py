import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import pywt
import torch
from PIL import Image
from scipy.special import erf

from toolwear_ml import views
from toolwear_ml.report.thumbnails import image_thumbnail, spectrum_thumbnail
from toolwear_ml.signals.windows import paa

SHAPES = [(2000, 256), (2019, 256), (70, 64), (64, 64), (2000, 512), (250, 17)]
PYTS = """
import sys
import numpy as np
from pyts.image import GramianAngularField, MarkovTransitionField
cases = np.load(sys.argv[1])
images = {name: GramianAngularField(int(name.split("-")[1])).transform(cases[name].astype(float)) for name in cases}
np.savez(sys.argv[2], mtf=MarkovTransitionField().transform(cases["64-64"].astype(float)), **images)
"""


def signals(samples):
    """Noise, a slow walk, a ripple on a large offset, and a dead sensor."""
    random = np.random.default_rng(samples)
    noise = random.normal(size=(3, samples))
    return np.array([noise[0], noise[1].cumsum(), 80 + noise[2], np.full(samples, 0.25)], np.float32)


@pytest.fixture(scope="module")
def pyts_images(tmp_path_factory):
    """In a process of its own, where compiling pyts can be turned off."""
    folder = tmp_path_factory.mktemp("pyts")
    np.savez(folder / "in.npz", **{f"{samples}-{size}": signals(samples) for samples, size in SHAPES})
    command = [sys.executable, "-W", "ignore", "-c", PYTS, folder / "in.npz", folder / "out.npz"]
    subprocess.run(command, check=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    return np.load(folder / "out.npz")


@pytest.mark.parametrize(("samples", "size"), SHAPES)
def test_gasf_equals_pyts(pyts_images, samples, size):
    images = views.gasf(torch.from_numpy(signals(samples))[None], size)

    assert images.shape == (1, 4, size, size)
    np.testing.assert_allclose(images[0], pyts_images[f"{samples}-{size}"], atol=1e-5)


@pytest.mark.parametrize(("samples", "size"), SHAPES)
def test_the_stored_vectors_expand_to_pyts_images(pyts_images, samples, size):
    images = views.gasf_of_vectors(torch.from_numpy(paa(signals(samples), size)))

    np.testing.assert_allclose(images, pyts_images[f"{samples}-{size}"], atol=2e-4)


def test_markov_transition_field_equals_pyts(pyts_images):
    np.testing.assert_allclose(views.mtf_of_vectors(torch.from_numpy(signals(64))), pyts_images["mtf"], atol=1e-6)


def test_the_thumbnail_is_the_image():
    vectors = np.sin(np.linspace(0, 6, 96, dtype=np.float32))[None, None].repeat(3, axis=1)

    pixels = np.asarray(Image.open(io.BytesIO(image_thumbnail(vectors)))) / 127.5 - 1

    assert np.abs(pixels[..., 0] - views.gasf_of_vectors(torch.from_numpy(vectors))[0, 0].numpy()).mean() < 0.02


@pytest.mark.parametrize(
    ("samples", "scales"),
    [(250, views.scales_below_nyquist(64, 250)), (101, np.arange(2, 200, 7)), (5000, np.array([2.5, 9, 30]))],
)
def test_cwt_equals_pywavelets(samples, scales):
    windows = np.random.default_rng(0).normal(size=(2, 3, samples))

    coefficients = views.cwt(torch.from_numpy(windows).float(), scales)

    expected = np.moveaxis(pywt.cwt(windows, scales, "morl", precision=views.cwt_precision(scales))[0], 0, 2)
    np.testing.assert_allclose(coefficients, expected, atol=2e-4)


@pytest.mark.parametrize(("samples", "count"), [(64, 16), (250, 64), (1000, 16), (2048, 17)])
def test_cwt_is_within_a_percent_of_the_integrated_morlet_at_every_scale(samples, count):
    signal, scales = np.random.default_rng(0).normal(size=samples), views.scales_below_nyquist(count, samples)

    found = views.cwt(torch.from_numpy(signal).float()[None, None], scales)[0, 0].numpy()

    for scale, coefficients in zip(scales, found, strict=True):
        edges = -8 + np.arange(int(16 * scale) + 1) / scale
        integral = (erf((edges - 5j) / np.sqrt(2)) * np.exp(-12.5) * np.sqrt(np.pi / 2)).real
        whole = -np.sqrt(scale) * np.diff(np.convolve(signal, integral[::-1]))
        exact = whole[(len(whole) - samples) // 2 :][:samples]
        assert np.abs(coefficients - exact).max() < 0.01 * np.abs(exact).max()


@pytest.mark.parametrize("samples", [250, 9000])
def test_cwt_refuses_a_scale_above_nyquist(samples):
    with pytest.raises(ValueError, match="scale 1 is above the Nyquist"):
        views.cwt(torch.zeros(1, 1, samples), [4, 1])


@pytest.mark.parametrize("count", [1, 16, 64])
def test_every_scale_is_below_nyquist(count):
    assert pywt.scale2frequency("morl", views.scales_below_nyquist(count, 250)).max() < 0.5


def test_fft_equals_numpy():
    windows = np.random.default_rng(0).normal(size=(2, 3, 250))

    np.testing.assert_allclose(views.fft(torch.from_numpy(windows)), np.abs(np.fft.rfft(windows)), atol=1e-9)


def test_the_seven_statistics_equal_pandas():
    window = pd.Series(np.random.default_rng(0).normal(3, 2, 250))
    rolling = window.rolling(16)
    expected = [
        *(rolling.max(), rolling.min(), rolling.mean(), rolling.sum()),
        rolling.apply(lambda stretch: (stretch - stretch.mean()).abs().mean()),
        (window**2).rolling(16).mean() ** 0.5,
        rolling.std(),
    ]

    found = views.window_statistics(torch.tensor(window.to_numpy())[None, None])

    np.testing.assert_allclose(found[0, 0], np.array(expected)[:, 15::4], atol=1e-9)


def test_the_spectrum_thumbnail_is_brightest_at_a_tone():
    tone = np.sin(2 * np.pi * 0.25 * np.arange(256, dtype=np.float32))[None, None]

    pixels = np.asarray(Image.open(io.BytesIO(spectrum_thumbnail(tone))))

    assert pixels.mean(axis=0).argmax() / pixels.shape[1] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("count", [0, 1, 300])
def test_cwt_of_any_number_of_windows_equals_the_whole_product_in_float64(count):
    windows, scales = torch.randn(count, 2, 150, generator=torch.manual_seed(0)), views.scales_below_nyquist(18, 150)
    windows[-1:, 0, 5] = torch.nan

    np.testing.assert_allclose(views.cwt(windows, scales), views.cwt(windows.double(), scales), atol=1e-5)
