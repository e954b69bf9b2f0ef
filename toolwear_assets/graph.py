"""The assets, and the jobs that each materialise one layer of them."""

import dagster as dg

from toolwear_assets.assets import champion, classifiers, cuts, fleet, labels, reports, synthetic, tracker
from toolwear_assets.engine import Engine
from toolwear_assets.pipeline.cuts import CUT_ASSETS
from toolwear_assets.resources import Workspace

LOCATION, DEFINITIONS = "toolwear", "toolwear_assets.definitions"

_LAYERS = {
    "ingest": (CUT_ASSETS, "Clean cuts and take their features and images."),
    "record_labels": (["wear_labels"], "Record the labelled cutters, and bring the folds up to date."),
    "synthesise": (["synthetic_windows"], "Train the GAN of some folds."),
    "train_classifiers": (
        ["stage_classifier", "classifier_evaluation"],
        "Train and evaluate recipes × folds.",
    ),
    "publish": (
        ["wear_tracker", "evaluation_report", "champion_model"],
        "Fit the tracker, report and register it.",
    ),
    "compare": (["experiment_comparison"], "Compare every recipe evaluated so far."),
    "score_fleet": (["fleet_status"], "Score every cutter with the champion."),
}

graph = dg.Definitions(
    assets=dg.load_assets_from_modules([cuts, labels, synthetic, classifiers, tracker, reports, champion, fleet]),
    jobs=[dg.define_asset_job(name, list(assets), description=text) for name, (assets, text) in _LAYERS.items()],
    resources={"workspace": Workspace()},
    executor=Engine.configured().executor,
)


def job_named(name: str) -> dg.JobDefinition:
    return graph.resolve_job_def(name)
