import io

import numpy as np
from PIL import Image

from toolwear_ml.balance.pictures import comparison_png


def picture(real, synthetic, rig):
    return np.asarray(Image.open(io.BytesIO(comparison_png(real, synthetic, rig))))


def test_the_picture_shows_each_synthesised_stage(milled, rig):
    real = milled((5, 9, 3))
    none, one, other, two = (
        picture(real, milled(counts, seed=seed), rig)
        for counts, seed in [((0,), 1), ((4,), 1), ((4,), 2), ((4, 0, 6), 1)]
    )
    assert none.size < one.size < two.size
    assert not np.array_equal(one, other)


def test_odd_names_and_missing_or_flat_channels_are_drawn(milled, rig):
    real, synthetic = milled((5, 9)), milled((4,), seed=1)
    plain = picture(real, synthetic, rig)
    for samples in (real, synthetic):
        samples.values[:, 0], samples.values[:, 1] = np.nan, 3
    odd = rig.model_copy(update={"channels": (r"$\nope{$", "_b", "c"), "sample_rate_hz": None})
    assert picture(real, synthetic, odd).shape == plain.shape
