import pandas as pd
import pytest

from tests.shop_layout import as_a_shop_keeps_it
from toolwear_ml.data.folder import open_cutter, open_folder
from toolwear_ml.data.table import load_table
from toolwear_ml.serving.model import WearModel

pytestmark = pytest.mark.system


@pytest.mark.parametrize(
    ("name", "pockets"),
    [
        ("nuaa", {"M01/P05": ["W1", "W2", "W3"], "M02/P05": ["W5", "W6", "W8"]}),
        ("nasa", {"M01/P01": ["case01", "case02", "case13"], "P02": ["case04", "case09", "case10"]}),
    ],
)
def test_pockets_times_and_shared_tables_give_the_answers_of_the_tidy_folder(real_data, tmp_path, name, pockets):
    as_a_shop_keeps_it(real_data / name, tmp_path, pockets)
    names = [each for own in pockets.values() for each in own]
    tidy, shop = load_table(open_folder(real_data / name).only(names)), load_table(open_folder(tmp_path))
    tools = dict(zip(sorted(shop.labels.index.unique("cutter"), key=shop.tools.order), names, strict=True))

    for ours, theirs in ((shop.labels, tidy.labels), (shop.summaries, tidy.summaries)):
        pd.testing.assert_frame_equal(ours.rename(tools, level="cutter").sort_index(), theirs, check_like=True)
    model, (pocket, cutters) = WearModel.fit(tidy.of(names[3:])), next(iter(pockets.items()))
    compared = ["wear_um", "cuts_left", "verdict"]
    rows = model.predict(load_table(open_cutter(tmp_path / pocket)))
    pd.testing.assert_frame_equal(rows[compared], model.predict(tidy.of(cutters))[compared])
    assert set(rows["cutter"]) == {pocket}
