import pytest
import torch
from torch import nn

from toolwear_ml.classifiers import image_cnn
from toolwear_ml.classifiers.image_cnn import ImageCNN
from toolwear_ml.classifiers.image_layers import ResponseNorm, SpectralConvolution
from toolwear_ml.classifiers.stacker import Stacker
from toolwear_ml.classifiers.view_cnn import ViewCNN
from toolwear_ml.recipes import VIEWS
from toolwear_ml.settings import Settings


def shapes(network, items, kinds=(nn.Conv2d, nn.MaxPool2d, nn.Linear)):
    seen = []
    for layer in network.modules():
        if isinstance(layer, kinds):
            layer.register_forward_hook(lambda _, __, output: seen.append(tuple(output[0].squeeze().shape)))
    network(*network.prepare(items))
    return seen


@pytest.mark.parametrize(("view", "h"), [("time", 59), ("fft", 126), ("cwt", 250)])
def test_view_cnn_follows_table_4(view, h):
    assert shapes(ViewCNN(view, 7, 250, 3, Settings(cwt_scales=64)), torch.randn(2, 7, 250)) == [
        *[(32, h), (32, h // 2), (64, h // 2), (64, h // 4)],
        *[(128, h // 4), (128, h // 8), (128, h // 8), (128, h // 16)],
        *[(512,), (3,)],
    ]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("channels", "samples"), [(1, 64), (12, 301)])
def test_view_cnn_takes_any_window(view, channels, samples):
    network = ViewCNN(view, channels, samples, 4, Settings(cwt_scales=8))

    assert network(*network.prepare(torch.randn(2, channels, samples))).shape == (2, 4)


def test_the_ensemble_has_log2_of_its_inputs_as_hidden_layers():
    assert shapes(Stacker(3, 3), torch.rand(2, 3, 3)) == [(9,), (9,), (9,), (3,)]


def test_the_tuned_network_is_32_wide_after_its_first_pooling():
    network = ImageCNN("gasf", 3, 256, 4)

    assert shapes(network, torch.randn(1, 3, 256)) == [
        *[(64, 64, 64), (64, 32, 32), (64, 32, 32), (64, 16, 16)],
        *[(384,), (192,), (4,)],
    ]
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert [(layer.kernel_size, layer.stride) for layer in convolutions] == [
        ((16, 16), (4, 4)),
        ((8, 8), (1, 1)),
    ]


def test_the_plain_network_has_400_million_weights_at_the_papers_size():
    with torch.device("meta"):
        network = ImageCNN("cifar", 3, 512, 3)

    assert sum(weights.numel() for weights in network.parameters()) == pytest.approx(403e6, rel=0.01)
    assert shapes(ImageCNN("cifar", 3, 64, 3), torch.randn(1, 3, 64))[:4] == [
        *[(64, 64, 64), (64, 32, 32), (64, 32, 32), (64, 16, 16)]
    ]


@pytest.mark.parametrize("size", [16, 17, 50, 99])
def test_image_networks_take_any_size(size):
    network = ImageCNN("mtf", 2, size, 3, magnitude=True)

    assert network(*network.prepare(torch.randn(2, 2, size))).shape == (2, 3)


@pytest.mark.parametrize("large", [False, True])
def test_response_norm_and_its_gradient_equal_torchs(large):
    """float64 takes the forms that a GPU and prediction do."""
    maps, slope = (30 * torch.randn(2, 64, 5, 5).double()).requires_grad_(), torch.randn(2, 64, 5, 5).double()

    got = ResponseNorm(64, large)(maps)
    expected = nn.functional.local_response_norm(maps, 9, alpha=0.001, beta=0.75, k=1)

    torch.testing.assert_close(got, expected, rtol=1e-6, atol=1e-6)
    gradients = (torch.autograd.grad(each, maps, slope) for each in (got, expected))
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("channels", "size"), [(3, 128), (1, 131), (7, 130)])
def test_the_factored_network_equals_the_one_that_forms_its_images(channels, size, monkeypatch):
    torch.manual_seed(0)
    vectors = torch.randn(12, channels, size)
    vectors[0, 0], vectors[1, 0] = 2.0, torch.nan
    factored = ImageCNN("gasf", channels, size, 3).double()
    monkeypatch.setattr(image_cnn, "_LARGE_SIZE", 1000)
    plain = ImageCNN("gasf", channels, size, 3).double()
    for weights, same in zip(plain.parameters(), factored.parameters(), strict=True):
        weights.data = same.data

    def logits_and_gradients(network):
        logits = network(network.prepare(vectors)[0].double())
        return logits, *torch.autograd.grad(logits.square().sum(), network.parameters())

    assert factored.prepare(vectors)[0].shape == (12, channels, 4, size)
    torch.testing.assert_close(logits_and_gradients(factored), logits_and_gradients(plain), rtol=1e-4, atol=1e-6)


def test_only_magnitude_tells_a_signal_from_ten_times_itself():
    vectors = torch.randn(4, 3, 64)

    def change(network):
        return (network(*network.prepare(vectors)) - network(*network.prepare(10 * vectors + 5))).abs().max()

    assert change(ImageCNN("gasf", 3, 64, 3)) < 1e-4
    assert change(ImageCNN("gasf", 3, 64, 3, magnitude=True)) > 1e-2


def test_a_dead_or_missing_channel_gets_a_blank_image():
    vectors = torch.randn(1, 3, 64)
    vectors[0, 0], vectors[0, 1] = 2.0, torch.nan

    (images,) = ImageCNN("gasf", 3, 64, 3).prepare(vectors)

    assert images[0].abs().amax(dim=(1, 2)).tolist() == [0, 0, pytest.approx(1)]


@pytest.mark.parametrize(("side", "kernel"), [(8, 8), (3, 8), (2, 8), (5, 5), (32, 5), (17, 8)])
@pytest.mark.parametrize(("dtype", "share"), [(torch.bfloat16, 0.015), (torch.float32, 1e-5)])
def test_the_spectral_convolution_and_its_gradients_equal_the_plain_ones(side, kernel, dtype, share):
    torch.manual_seed(0)
    layer, _ = image_cnn._convolution(64, side, kernel, 1)
    maps, slope = torch.randn(5, 64, side, side, requires_grad=True), torch.randn(5, 64, side, side)

    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        got = layer(maps.to(dtype)).float()
    plain = nn.Conv2d.forward(layer[-1], layer[:-1](maps))

    both = [(each, *torch.autograd.grad(each, [maps, *layer.parameters()], slope)) for each in (got, plain)]
    assert isinstance(layer[-1], SpectralConvolution)
    assert all((ours - theirs).norm() < share * theirs.norm() for ours, theirs in zip(*both, strict=True))
