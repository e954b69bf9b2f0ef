"""`run`, `experiment` and `release`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolwear_assets import release as quarantine
from toolwear_assets.commands.setup import refuse_home_among_cutters, show_progress, simulated_data
from toolwear_assets.events import failing_checks
from toolwear_assets.graph import graph
from toolwear_assets.home import Home
from toolwear_assets.pipeline.champion import Candidate
from toolwear_assets.pipeline.report import TABLES
from toolwear_assets.pipeline.tracker import Tracking
from toolwear_assets.refresh import Refresh
from toolwear_assets.registry import Registry
from toolwear_assets.resources import SettingsConfig, Workspace
from toolwear_ml.data.folder import open_folder
from toolwear_ml.errors import InputError
from toolwear_ml.recipes import Recipe, recipes_of
from toolwear_ml.settings import Settings


@contextmanager
def _refreshing(
    home: Home, data: Path | None, overrides: dict[str, str], remember: dict[str, str]
) -> Iterator[Refresh]:
    settings = Settings.resolve(overrides)
    recipes_of(settings)
    folder = open_folder(data or simulated_data(home))
    refuse_home_among_cutters(home, folder.root)
    show_progress()
    for fault in folder.faults:
        print(f"Note: {fault.message}", file=sys.stderr)
    with home.instance() as instance:
        yield Refresh(Workspace.pinned(home, folder.root, settings, unattended=False), instance, remember)


def run(home: Home, data: Path | None, overrides: dict[str, str], features_only: bool) -> None:
    with _refreshing(home, data, overrides, remember=overrides) as refresh:
        if features_only:
            refresh.features()
        else:
            training_set = refresh.everything()
        print("" if refresh.runs else "Nothing has changed, so nothing was recomputed.")
        for line in failing_checks(refresh.instance, graph):
            print(line)
    if features_only:
        print(f"The cuts' signals, features and images are in {home.store}.")
        return
    for cutter, reason in training_set.quarantined.items():
        print(f"{cutter} is quarantined and was left out: {reason} If it is right: toolwear release {cutter}")
    tracking, champion = Tracking(training_set), Registry(home).last_known_champion()
    if champion and champion.package.provenance["fingerprint"] != Candidate(tracking).entry.version:
        print(
            f"Version {champion.version} stays champion. The report, and this, are of the candidate that did not ship:"
        )
    print(tracking.entry.facts["answer"])
    print(f"Report: {home.report('index')}")
    if champion:
        print(f"Fleet:  {home.report('fleet')}")
        print(f"Model:  {Registry(home).champion_uri}, version {champion.version}, in {home.mlflow.shown}")


def experiment(home: Home, data: Path, overrides: dict[str, str], recipes: list[str], seeds: int) -> None:
    for name in recipes:
        Recipe.parse(name, Settings.resolve(overrides))
    known_data, known_settings = home.remembered()
    if known_data and Path(known_data).resolve() not in (home.simulated, data.expanduser().resolve()):
        raise InputError(f"{home} is the home of {known_data}. Give another --home to experiment on {data}.")
    with _refreshing(home, data, overrides, remember=known_settings if known_data else overrides) as refresh:
        report = refresh.experiment(recipes, seeds)
    print((report.entry.folder / TABLES).read_text(encoding="utf-8"))
    print(f"Comparison: {home.report('comparison')}")
    if report.failures:
        sys.exit(f"Failed cells: {len(report.failures)}. The comparison says why; run it again to retry them.")


def release(home: Home, cutter: str) -> None:
    workspace = Workspace(home_folder=str(home.root), overrides=SettingsConfig(settle_seconds=0))
    print(quarantine.release(workspace, cutter))
