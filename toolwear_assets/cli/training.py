"""`run`, `experiment` and `release`."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from toolwear_assets.automation.plan import Plan, Stage
from toolwear_assets.cli.driver import TERMINAL, Driver, definitions
from toolwear_assets.cli.intake import Intake
from toolwear_assets.defs.changes import TRAINED, training_signature
from toolwear_assets.defs.run_logger import logger
from toolwear_assets.defs.workspace import SettingsConfig, Workspace
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.files import draft_in
from toolwear_assets.home import Home, identifier
from toolwear_assets.registry import Registry
from toolwear_assets.results.labels import TrainingSet
from toolwear_assets.results.reports import TABLES
from toolwear_assets.results.tracker import Candidate, FittedTracker
from toolwear_assets.store import LostError
from toolwear_ml.data.folder import open_folder, rigs_in
from toolwear_ml.errors import InputError
from toolwear_ml.evaluation.folds import TooLittleToLearn
from toolwear_ml.recipes import Recipe, recipes_of
from toolwear_ml.settings import Settings


def run(home: Home, data: Path | None, overrides: dict[str, str], until: str | None) -> None:
    """A rig of a plant that cannot be trained holds up no other. Every champion answers before any network trains."""
    data = (data or simulated_data(home)).expanduser().absolute()
    rigs, failures = rigs_of(home, data), {}
    if None not in rigs:
        recipes_of(Settings.resolve(overrides))
        home.remember(data, overrides, list(filter(None, rigs)))
    passes = ["champion", None] if len(rigs) > 1 and not until else [until]
    for stop in passes:
        for rig in (rig for rig in rigs if rig not in failures):
            try:
                _run_rig(home.of_rig(rig), rigs[rig], overrides, stop, quiet=stop != until)
            except InputError as error:
                if rig is None:
                    raise
                failures[rig] = error
    if failures:
        raise InputError("\n".join(f"{rig}: {error}" for rig, error in failures.items()))


def _run_rig(home: Home, data: Path, overrides: dict[str, str], until: str | None, quiet: bool) -> None:
    if home.rig:
        print(f"\n== {home.rig}", flush=True)
    with _driving(home, data, overrides) as driver:
        plan, workspace = driver.plan, driver.plan.workspace
        screened = None if until == "features" else workspace.screened(plan.folder, ask_champion=False)
        if screened and Registry(home).last_known_run():
            screened.trainable_cutters()
        if not home.rig:
            home.remember(workspace.data, overrides, [])
        intake = Intake.of(plan, screened) if screened else None
        done = [plan.ingest, plan.labels] if intake and intake.is_unchanged() else []
        try:
            _follow(driver, plan.stages(until), done)
        except TooLittleToLearn as error:
            if Registry(home).champion_in_service():
                raise
            _follow(driver, [plan.fleet])
            if not quiet:
                _show_checks(driver)
                print(f"Nothing has been learnt yet. {error}\nFleet:  {home.plant.report('fleet')}")
            return
        has_more_to_note = not until and (driver.runs or not done)
        if screened and has_more_to_note:
            # A worker's mount may lag, and then the sensor has to train again.
            seen = (
                TrainingSet.of(home.store, workspace.settings, workspace.screened(screened.folder))
                if driver.runs
                else plan.labelled
            )
            is_as_seen = seen.measured_version == plan.data.measured_version
            home.notes.write(TRAINED, training_signature(workspace, screened) if is_as_seen else "")
        if not quiet:
            _summarise(driver, until)
        if intake and has_more_to_note:
            intake.note()
    for failure in driver.failures[-1:]:
        raise failure


def _follow(driver: Driver, stages: list[Stage], done: Collection[Stage] = ()) -> None:
    try:
        driver.follow([stage for stage in stages if stage not in done])
    except LostError as error:
        # Damage that the file system did not note shows only when the file is read.
        print(error, file=sys.stderr)
        driver.plan.look_again()
        driver.follow(stages)


def _show_checks(driver: Driver) -> None:
    history, home = driver.plan.history, driver.plan.workspace.home
    print("" if driver.runs else "Nothing has changed, so nothing was recomputed.")
    for result in history.checks(*sorted(definitions(home.rig).resolve_asset_graph().asset_check_keys, key=str)):
        if not result.passed:
            print(f"Check {result.check_name} of {result.asset_key.path[-1]}: {result.description or 'see the UI'}")


def _summarise(driver: Driver, until: str | None) -> None:
    history, home = driver.plan.history, driver.plan.workspace.home
    _show_checks(driver)
    if until == "features":
        print(f"The cuts' signals, features and images are in {home.store}.")
        return
    data, registry = driver.plan.data, Registry(home)
    for cutter, reason in data.quarantined.items():
        print(f"{cutter} is quarantined and was left out: {reason} If it is right: toolwear release {cutter}")
    fitted, champion = FittedTracker.best(data), registry.last_known_champion()
    is_champion = champion and champion.package.provenance["fingerprint"] == Candidate(fitted).entry.version
    if champion:
        print(f"Version {champion.version} {'is' if is_champion else 'stays'} champion.")
        print(champion.package.evaluation().answer())
    if not is_champion:
        number = history.metadata("champion_model").get("candidate version")
        print(f"\nVersion {number} is the newest candidate, and is not in service.\n{fitted.evaluation().answer()}\n")
    print(f"Report: {home.report('index')}")
    print(f"Fleet:  {home.plant.report('fleet')}")
    if champion:
        print(f"Model:  {registry.uri}, version {champion.version}, in {home.mlflow.shown}")


def experiment(home: Home, data: Path, overrides: dict[str, str], recipes: list[str], seeds: int) -> None:
    for name in recipes:
        Recipe.parse(name, Settings.resolve(overrides))
    home = home.of_rig(name if (name := data.absolute().name) in home.rigs() else None)
    known_data, known_settings = home.remembered()
    if known_data and Path(known_data).resolve() not in (home.simulated, data.expanduser().resolve()):
        raise InputError(f"{home} is the home of {known_data}. Give another --home to experiment on {data}.")
    rigs_of(home, data)
    with _driving(home, data, overrides, (recipes, seeds)) as driver:
        driver.plan.workspace.screened(ask_champion=False).trainable_cutters()
        if not home.rig:
            home.remember(driver.plan.workspace.data, known_settings if known_data else overrides, [])
        driver.follow(driver.plan.stages())
        report = driver.plan.comparison()
    print((report.entry.folder / TABLES).read_text(encoding="utf-8"))
    print(f"Comparison: {home.report('comparison')}")
    if report.failures:
        sys.exit(f"Failed cells: {len(report.failures)}. The comparison says why; run it again to retry them.")


def release(home: Home, cutter: str) -> None:
    print(
        Workspace(rig=home.rig, home_folder=str(home.root), overrides=SettingsConfig(settle_seconds=0)).release(cutter)
    )


@contextmanager
def _driving(
    home: Home, data: Path, overrides: dict[str, str], experiment: tuple[list[str], int] | None = None
) -> Iterator[Driver]:
    """Yield a driver with fixed paths and settings, which no later command on the same home can change."""
    recipes_of(settings := Settings.resolve(overrides))
    # A new folder is opened first, so that a wrong one leaves no home behind.
    root = data if home.remembered()[0] == str(data) else open_folder(data, notes=home.notes).root
    logger().addHandler(TERMINAL)
    paths = {"home_folder": str(home.root), "data_folder": str(root)}
    workspace = Workspace(rig=home.rig, unattended=False, overrides=SettingsConfig(**settings.model_dump()), **paths)
    with (
        home.instance() as instance,
        (driver := Driver(Plan(workspace, instance, experiment, shares_cores=True))).alone(),
    ):
        for fault in driver.plan.folder.faults:
            print(f"Note: {fault.message}", file=sys.stderr)
        yield driver


def rigs_of(home: Home, data: Path) -> dict[str | None, Path]:
    """Return a plant folder's rigs, or the one data folder under None. The home must not be taken for a cutter."""
    if home.root.is_relative_to(data.resolve()):
        inside = home.root.relative_to(data.resolve()).parts
        if not inside or not inside[0].startswith("."):
            raise InputError(f"The home {home.root} lies in the data folder, which is only read. Give another --home.")
    # A rig whose mount is empty stays, so that the page goes on showing its cutters and says what is wrong.
    known = filter(None, home.rigs()) if home.plant.remembered()[0] == str(data) else ()
    rigs = dict(sorted(({rig: data / rig for rig in known if (data / rig).is_dir()} | rigs_in(data)).items()))
    taken = dict[str, str]()
    for rig in rigs:
        if (other := taken.setdefault(identifier(rig).lower(), rig)) != rig:
            raise InputError(f"{data}: the rigs `{other}` and `{rig}` would have one name in Dagster. Rename one.")
    return dict(rigs.items()) or {None: data}


def simulated_data(home: Home) -> Path:
    if on_a_cluster():
        raise InputError("A cluster needs a data folder that all its machines see. `toolwear simulate DIR` makes one.")
    with home.lock("simulated"):
        if not home.simulated.exists():
            from toolwear_ml.simulation import simulate

            with draft_in(home.root) as draft:
                simulate(draft, cutters=3, cuts=40, samples=12_000)
                draft.rename(home.simulated)
    print(f"No data folder was given: these are SIMULATED cutters, in {home.simulated}.", file=sys.stderr)
    return home.simulated
