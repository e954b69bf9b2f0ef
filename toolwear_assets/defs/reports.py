"""The two pages of results."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from toolwear_assets.defs.events import History
from toolwear_assets.defs.partitions import registered_cells
from toolwear_assets.defs.steps import learning_step, spec
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.home import Home
from toolwear_assets.registry import Registry
from toolwear_assets.results.report_pages import publish_comparison, publish_report
from toolwear_assets.results.reports import ComparisonReport, Report
from toolwear_assets.results.tracker import FittedTracker
from toolwear_assets.store import Entry

_REPORT = "One self-contained page: how good is the champion on a cutter that it has not seen?"
_COMPARISON = (
    "The papers' tables for your data: every recipe evaluated so far, under its paper's own protocol "
    "and on held-out cutters."
)


def build(names: Names) -> Iterator[dg.AssetsDefinition]:
    report = spec(
        names, "evaluation_report", _REPORT, "reports", ["wear_tracker", "classifier_evaluation"], kinds={"html"}
    )
    # In a retraining, the champion and the fleet go first.
    yield learning_step(names, evaluation_report, report, op_tags={"dagster/priority": "-1"})
    comparison = spec(names, "experiment_comparison", _COMPARISON, "reports", ["classifier_evaluation"], kinds={"html"})
    yield learning_step(names, experiment_comparison, comparison)


def evaluation_report(
    _: dg.AssetExecutionContext, workspace: Workspace, history: History
) -> Iterator[dg.MaterializeResult]:
    report = Report(history.training_set(workspace))
    report.entry.ensure(report.build)
    address, champion = publish_report(workspace.home, report.entry), Registry(workspace.home).last_known_champion()
    evaluation = champion.package.evaluation() if champion else FittedTracker.best(report.data).evaluation()
    shown = {"champion version": int(champion.version) if champion else None, "answer": evaluation.answer()}
    yield _published(workspace.home, "index", address, report.entry, shown)


def experiment_comparison(
    _: dg.AssetExecutionContext, workspace: Workspace, history: History
) -> Iterator[dg.MaterializeResult]:
    data = history.training_set(workspace)
    report = ComparisonReport(data, registered_cells(history, data))
    report.entry.ensure(report.build)
    shown = {
        "answer": report.entry.facts["answer"],
        "cells": len(report.evaluated),
        "failed cells": len(report.failures),
    }
    yield _published(
        workspace.home, "comparison", publish_comparison(workspace.home, report.entry), report.entry, shown
    )


def _published(home: Home, name: str, address: str, entry: Entry, metadata: dict[str, Any]) -> dg.MaterializeResult:
    links = {"page": dg.MetadataValue.url(address), "path": dg.MetadataValue.path(str(home.report(name)))}
    return dg.MaterializeResult(data_version=dg.DataVersion(entry.version), metadata=metadata | links)
