import dagster as dg

from toolwear_assets import partitions
from toolwear_assets.home import Home
from toolwear_assets.pipeline.report import PAGE, ComparisonReport, Report
from toolwear_assets.pipeline.store import Entry
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.pipeline.versions import code_version
from toolwear_assets.resources import Workspace


@dg.asset(
    deps=["wear_tracker", "classifier_evaluation"],
    description="One self-contained page: how good is it on a cutter that it has not seen?",
    group_name="reports",
    kinds={"html"},
    code_version=code_version("evaluation_report"),
)
def evaluation_report(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    report = Report(workspace.training_set(context.instance))
    report.entry.ensure(report.build)
    return _published(workspace.home, "index", report.entry, answer=Tracking(report.data).evaluation().answer())


@dg.asset(
    deps=["classifier_evaluation"],
    description="The papers' tables for your data: every recipe evaluated so far, under its paper's own protocol "
    "and on held-out cutters.",
    group_name="reports",
    kinds={"html"},
    code_version=code_version("experiment_comparison"),
)
def experiment_comparison(context: dg.AssetExecutionContext, workspace: Workspace) -> dg.MaterializeResult:
    data = workspace.training_set(context.instance)
    report = ComparisonReport(data, partitions.registered_cells(context.instance, data))
    report.entry.ensure(report.build)
    figures = {"cells": len(report.evaluated), "failed cells": len(report.failures)}
    return _published(workspace.home, "comparison", report.entry, **report.entry.facts, **figures)


def _published(home: Home, name: str, entry: Entry, **metadata: str | int) -> dg.MaterializeResult:
    page = home.publish(name, (entry.folder / PAGE).read_text(encoding="utf-8"))
    links = {"page": dg.MetadataValue.url(page), "path": dg.MetadataValue.path(str(home.report(name)))}
    return dg.MaterializeResult(data_version=dg.DataVersion(entry.version), metadata={**metadata, **links})
