"""The CPU's fused steps against torch's own in float32. Where the hardware lacks bfloat16, torch emulates it."""

import copy
import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from scipy import stats
from torch import nn

from toolwear_ml.balance.paper_gan import Discriminator, Generator
from toolwear_ml.classifiers.image_cnn import ImageCNN, _pooling
from toolwear_ml.classifiers.image_layers import ResponseNorm
from toolwear_ml.classifiers.view_cnn import ViewCNN
from toolwear_ml.fused.adam import Adam
from toolwear_ml.fused.chain import Chain
from toolwear_ml.fused.noise import normal
from toolwear_ml.layers import row_convolution
from toolwear_ml.learners import FusedLearner, PlainLearner
from toolwear_ml.settings import Settings


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def rounded(*shape):
    return torch.randn(shape).bfloat16().float()


def assert_near(got, expected, share):
    assert got.shape == expected.shape
    assert (got.float() - expected).norm() <= share * expected.norm()


def assert_chain_equals(layers, images, share):
    """Its output, its weights' gradients, and the gradient of the second half of its input. `share` is bfloat16's."""
    assert_chain_equals_in(torch.float32, layers, images.clone(), 1e-3)
    assert_chain_equals_in(torch.bfloat16, layers, images, share)


def assert_chain_equals_in(dtype, layers, images, share):
    for weights in layers.parameters():
        weights.data = weights.data.bfloat16().float()
    twin, adam = copy.deepcopy(layers), Adam(0, (0.9, 0.999), dtype)
    chain, expected = Chain(twin, adam), layers(images.requires_grad_())
    slope = rounded(*expected.shape)
    of_images, *of_weights = torch.autograd.grad(expected, [images, *layers.parameters()], slope)

    (got := chain(images.detach())).backward(slope.to(dtype))
    chain(images).backward(slope.to(dtype))

    assert_near(got, expected, min(share, 0.03))
    assert_near(images.grad.chunk(2)[1], of_images.chunk(2)[1], share)
    for weights in adam.weights:
        weights.source.copy_(weights.gradient)
    for found, wanted in zip(twin.parameters(), of_weights, strict=True):
        assert_near(found, wanted, share)


@pytest.mark.parametrize(("inputs", "outputs"), [(7, 32), (40, 8)])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("before", [[], [nn.LeakyReLU(0.2)], [nn.LeakyReLU(0.2), nn.Upsample(scale_factor=(1, 2))]])
@pytest.mark.parametrize("length", [1, 8, 13])
def test_a_convolution_equals_torchs(inputs, outputs, stride, before, length):
    layers = nn.Sequential(*before, row_convolution(inputs, outputs, stride))

    assert_chain_equals(layers, rounded(4, inputs, 1, length), 0.01)


@pytest.mark.parametrize("length", [2, 9])
def test_pooling_equals_torchs_even_at_ties(length):
    layers = nn.Sequential(nn.MaxPool2d((1, 2)), nn.ReLU(), row_convolution(37, 40))

    assert_chain_equals(layers, torch.randint(-2, 3, (4, 37, 1, length)).float(), 0.01)


def test_normalising_equals_torchs():
    first, norm = row_convolution(21, 21), nn.BatchNorm2d(21)
    nn.init.dirac_(first.weight), nn.init.zeros_(first.bias), nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)

    layers = nn.Sequential(first, nn.LeakyReLU(0.2), norm, row_convolution(21, 5))
    assert_chain_equals(layers, rounded(4, 21, 1, 9), 0.02)


@pytest.mark.parametrize("samples", [64, 75])
def test_whole_networks_equal_their_layers(samples):
    generator, view = Generator(3, samples), ViewCNN("time", 3, samples, 3, Settings())

    # Rounding moves a few values across a ReLU's corner, which changes their gradients by much.
    assert_chain_equals(generator.layers, rounded(8, 128, 1, generator.noise_shape[1]), 0.15)
    assert_chain_equals(Discriminator(3, samples).layers, rounded(8, 3, 1, samples), 0.2)
    assert_chain_equals(view.layers, view.prepare(torch.randn(16, 3, samples))[0], 0.25)


def test_a_layer_without_a_fused_form_is_refused():
    with pytest.raises(TypeError, match="Dropout"):
        Chain(nn.Sequential(nn.Dropout(), row_convolution(2, 2)), Adam(0, (0.9, 0.999), torch.float32))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_adam_equals_torchs_and_keeps_the_rounded_weights_in_step(dtype):
    ours = torch.randn(5, 3)
    theirs, adam = ours.clone().requires_grad_(), Adam(0.01, (0.5, 0.99), dtype)
    weights, reference = adam.add(ours.T), torch.optim.Adam([theirs], 0.01, (0.5, 0.99))

    for _ in range(20):
        theirs.grad = weights.gradient.normal_().T.float().contiguous()
        adam.step(), reference.step()
    adam.publish()

    torch.testing.assert_close(ours, theirs.detach())
    assert torch.equal(weights.rounded.T, ours.to(dtype))


def test_a_network_of_images_moves_as_under_torchs_adam():
    start = ImageCNN("gasf", 2, 64, 3).to(memory_format=torch.channels_last)
    [images], stages = start.prepare(torch.randn(8, 2, 64)), torch.arange(8) % 3

    def moved(kind, precision):
        learning = kind(
            network := copy.deepcopy(start).to(torch.promote_types(precision, torch.float32)), 1e-4, (0.9, 0.999)
        )
        for _ in range(3):
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
                logits = learning.running(images.to(precision))
            learning.descend(nn.functional.cross_entropy(logits.float(), stages))
        learning.publish()
        return [(now - was).flatten() for now, was in zip(network.parameters(), start.parameters(), strict=True)]

    fused = partial(FusedLearner, dtype=torch.bfloat16)
    for ours, theirs in zip(moved(fused, torch.bfloat16), moved(PlainLearner, torch.float64), strict=True):
        assert torch.cosine_similarity(ours, theirs, dim=0) > 0.8


@pytest.mark.parametrize("side", [2, 3, 8, 13])
@pytest.mark.parametrize(("dtype", "share"), [(torch.bfloat16, 0.005), (torch.float32, 1e-5)])
def test_the_image_networks_pooling_and_normalising_equal_torchs(side, dtype, share):
    """In float64 the layers are torch's own."""
    maps = (10.0 * torch.randint(-4, 9, (3, 64, side, side))).double().requires_grad_()

    for layer in (nn.Sequential(_pooling(side)[0], nn.ReLU()), ResponseNorm(64)):
        got, expected = layer(maps.to(dtype)).double(), layer(maps)
        slope = rounded(*expected.shape).double()

        assert_near(got, expected, share)
        assert_near(*(torch.autograd.grad(each, maps, slope)[0] for each in (got, expected)), share)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_the_noise_is_standard_normal_fresh_and_seeded_by_torch(dtype):
    first, second = normal(dtype, 7, 3001), normal(dtype, 7, 3001)
    torch.manual_seed(0)

    assert torch.equal(normal(dtype, 7, 3001), first)
    assert stats.kstest(first.flatten().float(), "norm").pvalue > 0.01
    assert abs(torch.cosine_similarity(first.flatten().float(), second.flatten().float(), dim=0)) < 0.03


ON_ONE_THREAD_AND_ON_THREE = """
import torch
from toolwear_ml.fused.adam import Adam
from toolwear_ml.fused.layers import Block, Patches, Pool
from toolwear_ml.fused.maps import Normalise, RectifiedPool

def results(threads):
    torch.set_num_threads(threads), torch.manual_seed(0)
    for layer in (Patches(3, 2, 0.2), Pool()):
        yield (made := layer.forward(Block(torch.randn(17, 99, 64).bfloat16()))).tensor
        yield layer.backward(made).tensor
    maps = torch.randn(17, 64, 15, 15).bfloat16().requires_grad_()
    yield (made := Normalise.apply(RectifiedPool.apply(maps, 1).movedim(1, -1), 0.1))
    yield from torch.autograd.grad(made, maps, made)
    weights = (adam := Adam(0.1, (0.9, 0.99), torch.bfloat16)).add(torch.randn(40_001))
    weights.gradient.normal_(), adam.step()
    yield weights.exact
    assert torch.get_num_threads() == threads

torch.testing.assert_close(list(results(1)), list(results(3)))
"""


def test_dividing_the_loops_among_threads_changes_nothing():
    command = [sys.executable, "-c", ON_ONE_THREAD_AND_ON_THREE]

    subprocess.run(command, check=True, env=os.environ | {"NUMBA_NUM_THREADS": "3"})
