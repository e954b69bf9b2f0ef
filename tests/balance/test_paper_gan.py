import torch
from torch import nn

from toolwear_ml.balance.paper_gan import Discriminator, Generator
from toolwear_ml.layers import as_rows


def table(network, signals):
    """(layer, length, width) after each layer, as the paper lists them."""
    rows, values = [], as_rows(signals)
    for layer in network.layers:
        values = layer(values)
        if isinstance(layer, nn.Upsample | nn.Conv2d | nn.BatchNorm2d | nn.Linear):
            rows.append((type(layer), values.shape[-1], values.shape[1]))
    return rows


def test_generator_is_table_2():
    generator = Generator(7, 250)
    assert generator.noise_shape == (128, 125)
    assert table(generator, torch.randn(2, 128, 125)) == [
        (nn.Upsample, 250, 128),
        (nn.Conv2d, 125, 64),
        (nn.Upsample, 250, 64),
        (nn.Conv2d, 125, 64),
        (nn.Upsample, 250, 64),
        (nn.Conv2d, 125, 64),
        (nn.Upsample, 250, 64),
        (nn.Conv2d, 250, 7),
    ]
    assert isinstance(generator.layers[-1], nn.Tanh)


def test_discriminator_is_table_3():
    assert table(Discriminator(7, 250), torch.randn(2, 7, 250)) == [
        (nn.Conv2d, 125, 128),
        (nn.Conv2d, 63, 128),
        (nn.BatchNorm2d, 63, 128),
        (nn.Conv2d, 63, 64),
        (nn.BatchNorm2d, 63, 64),
        (nn.Conv2d, 63, 64),
        (nn.BatchNorm2d, 63, 64),
        (nn.Linear, 1, 1),
    ]
