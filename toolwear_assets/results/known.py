"""The summaries that a home already holds, for the commands that read a folder without running the graph."""

from functools import partial
from typing import TYPE_CHECKING

from toolwear_assets.home import Home
from toolwear_assets.results.cuts import CLEANED, FEATURES, CutStore, opinion_of
from toolwear_assets.results.sources import cut_keys, noted_digest, sources_by
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.table import Summarised
from toolwear_ml.errors import InputError
from toolwear_ml.settings import Settings
from toolwear_ml.tools import CutKey

if TYPE_CHECKING:
    from toolwear_ml.serving.model import WearModel


def known_cuts(
    home: Home, folder: DataFolder, model: "WearModel | None" = None, run: str = ""
) -> dict[CutKey, Summarised]:
    """Return the stored summaries, as the `model` of that MLflow `run` would make them. Nothing is stored.

    A home that does not open knows none. Cuts with faults are left out, since a message may quote another path.
    """
    try:
        if not home.plant.remembered()[0]:
            return {}
        settings = Settings.resolve(home.remembered()[1])
        cuts = CutStore(home.store, folder.rig, settings, model.features if model else None)
        found = sources_by(folder, cut_keys(folder), partial(noted_digest, cuts.store))
        sources = {source.key: source for source in found if source.digest}
        cleaned, features = (cuts.stored_facts(asset, sources) for asset in (CLEANED, FEATURES))
        opinions: dict[CutKey, dict[str, float]] = {key: {} for key in sources}
        if model and model.classifier:
            versions = {key: opinion_of(cuts, run, source).version for key, source in sources.items()}
            opinions = dict(cuts.store.facts_of("opinions", versions))
    except (InputError, OSError):
        return {}
    return {
        key: Summarised(features[key]["summary"] | opinions[key], facts["recorded_samples"])
        for key, facts in cleaned.items()
        if key in features and key in opinions and not facts["faults"]
    }
