"""The summaries that a home already holds, for the commands that read a folder without running the graph."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear_assets.home import Home
from toolwear_assets.results.cuts import CLEANED, FEATURES, CutStore, opinion_of
from toolwear_assets.results.sources import Source, cut_keys, noted_digest, sources_by
from toolwear_ml.data.folder import DataFolder
from toolwear_ml.data.table import Summarised
from toolwear_ml.errors import InputError
from toolwear_ml.parallel import piece_by_piece
from toolwear_ml.settings import Settings
from toolwear_ml.tools import CutKey

if TYPE_CHECKING:
    from toolwear_ml.serving.model import WearModel

_CUTS_A_PIECE = 1000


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
        sources = sources_by(folder, cut_keys(folder))
        pieces = [sources[first : first + _CUTS_A_PIECE] for first in range(0, len(sources), _CUTS_A_PIECE)]
        work = partial(_stored, cuts, run if model and model.classifier else None)
        found = piece_by_piece(work, pieces, portable=cuts.store.is_portable)
        return {key: cut for piece in found for key, cut in piece.items()}
    except (InputError, OSError):
        return {}


def _stored(cuts: CutStore, classifiers_run: str | None, piece: list[Source]) -> dict[CutKey, Summarised]:
    digests = ((source, noted_digest(cuts.store, Path(source.path))) for source in piece)
    sources = {source.key: replace(source, digest=digest) for source, digest in digests if digest}
    cleaned, features = (cuts.stored_facts(asset, sources) for asset in (CLEANED, FEATURES))
    opinions: dict[CutKey, dict[str, float]] = {key: {} for key in sources}
    if classifiers_run is not None:
        versions = {key: opinion_of(cuts, classifiers_run, source).version for key, source in sources.items()}
        opinions = dict(cuts.store.facts_of("opinions", versions))
    return {
        key: Summarised(features[key]["summary"] | opinions[key], facts["recorded_samples"])
        for key, facts in cleaned.items()
        if key in features and key in opinions and not facts["faults"]
    }
