import dagster as dg

from toolwear_assets import display
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.progress import Progress
from toolwear_assets.resources import Workspace

_MOST_PLOTTED = 8


@dg.asset(
    deps=["domain_features", "wear_labels", "classifier_evaluation"],
    description="Wear in µm, cuts left and keep / inspect / replace, scored on each cutter held out in turn. "
    "A row is a held-out cut.",
    group_name="model",
    kinds={"numpy"},
    code_version=code_version("wear_tracker"),
    metadata=display.VERDICT_SCHEMA,
)
def wear_tracker(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    from toolwear_ml.report.pictures import png
    from toolwear_ml.report.tracker_plots import wear_curves

    tracking = Tracking(workspace.training_set(context.instance))
    computed, evaluation = tracking.ensure(Progress()), tracking.evaluation()
    plotted = list(evaluation.predictions["cutter"].unique()[:_MOST_PLOTTED])
    return dg.MaterializeResult(
        data_version=dg.DataVersion(tracking.entry.version),
        metadata={
            "recomputed": computed,
            "answer": evaluation.answer(),
            "uses the classifier": tracking.entry.facts["uses_classifier"],
            "held-out cutters": display.picture(png(wear_curves(evaluation, plotted), dpi=70)),
            **{name: round(evaluation.metrics[name], 3) for name in display.HEADLINE_METRICS},
        },
    )
