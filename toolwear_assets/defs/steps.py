"""What the steps of every asset share: their specs, their failures, and tables and pictures for the UI."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

import dagster as dg

from toolwear_assets import claims
from toolwear_assets.defs.events import History
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.versions import code_version
from toolwear_ml.errors import InputError
from toolwear_ml.records import Fault

LOCK_TAG = "toolwear/lock"
PLAN_TAG, ENDED_TAG = "toolwear/plan", "toolwear/plan_ended"
STARTS_A_PLAN = {"toolwear/starts_a_plan": "true"}
# A retraining whose later step failed has still decided the champion, and no sensor would launch it again.
FOLLOWED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
_HEADLINES = {
    "mae_um": ("mae_um", "no_sensor_mae_um", "coverage", "width_um"),
    "lives": ("cuts_left_mae", "survival_cuts_left_mae", "cuts_left_coverage", "lives"),
}
VERDICT_COLUMNS = {
    "cutter": ("string", "The cutter's folder name."),
    "cut": ("int", "The cut's number."),
    "wear_um": ("float", "Estimated flank wear of the worst flute; empty where no wear has been learnt."),
    "low_um": ("float", "Lower end of the 90% interval."),
    "high_um": ("float", "Upper end of the 90% interval."),
    "stage": ("string", "The stage that wear_um falls in."),
    "cuts_left": ("float", "Cuts to the wear limit, with cuts_left_low and cuts_left_high around it."),
    "verdict": ("string", "keep, inspect or replace."),
}
_MOST_ROWS = 200

Body = Callable[[dg.AssetExecutionContext, Workspace, History], Iterator[Any]]


def headline(metrics: Mapping[str, float]) -> list[str]:
    """Return the names of an evaluation's chief figures: of wear, of lives, or of both."""
    return [name for key, names in _HEADLINES.items() if key in metrics for name in names]


def spec(
    names: Names,
    asset: str,
    description: str,
    group: str,
    deps: Iterable[str],
    columns: Mapping[str, tuple[str, str]] | None = None,
    **more: Any,
) -> dg.AssetSpec:
    """`columns` gives each one's type and description. A dependency that ends in `*` is on all its partitions."""
    schema = dg.TableSchema([dg.TableColumn(name, kind, text) for name, (kind, text) in (columns or {}).items()])
    mappings = {dep: dg.AllPartitionMapping() if dep.endswith("*") else None for dep in deps}
    return dg.AssetSpec(
        names.key(asset),
        deps=[dg.AssetDep(names.key(dep.rstrip("*")), partition_mapping=each) for dep, each in mappings.items()],
        description=description,
        group_name=names.of(group),
        code_version=code_version(asset),
        metadata={"dagster/column_schema": schema} if columns else {},
        **more,
    )


def checks(names: Names, asset: str, descriptions: Mapping[str, str]) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=names.key(asset), description=text) for name, text in descriptions.items()]


def step(names: Names, body: Body, *specs: dg.AssetSpec, **options: Any) -> dg.AssetsDefinition:
    """Return the assets that `body` materialises in one step, which takes its name."""

    @dg.multi_asset(name=names.of(body.__name__), specs=specs, required_resource_keys={names.workspace}, **options)
    def compute(context: dg.AssetExecutionContext) -> Iterator[Any]:
        workspace = getattr(context.resources, names.workspace)
        with plain_failures(names), _showing_life(context, workspace):
            claims.register(workspace.home, context.instance, workspace.data_folder or workspace.home.remembered()[0])
            yield from body(context, workspace, History(context.instance, names))

    return compute


def learning_step(names: Names, body: Body, asset: dg.AssetSpec, **options: Any) -> dg.AssetsDefinition:
    """Return a `step` that makes nothing, and does not fail, while there is too little for a first model."""

    @wraps(body)
    def once_possible(context: dg.AssetExecutionContext, workspace: Workspace, history: History) -> Iterator[Any]:
        if history.version("wear_labels") or not (lacking := workspace.too_little_to_learn()):
            yield from body(context, workspace, history)
            return
        context.log.warning("Nothing is trained yet. %s", lacking)
        yield from (warning(key.name, False, lacking) for key in context.selected_asset_check_keys)

    return step(names, once_possible, asset.replace_attributes(skippable=True), **options)


def note_start_of_plan(context: dg.AssetExecutionContext | dg.OpExecutionContext, names: Names) -> None:
    """Tag a run as one that others follow. A job's own tags do not reach a run launched through GraphQL."""
    if context.run.job_name in map(names.of, ("retrain", "experiment")):
        context.instance.add_run_tags(context.run.run_id, STARTS_A_PLAN)


@contextmanager
def _showing_life(context: dg.AssetExecutionContext, workspace: Workspace) -> Iterator[None]:
    """Hold a lock that the run's tags name, by which others can tell that its process was killed."""
    run_id, lock = context.run.run_id, f"step-{context.run.run_id}-{context.op_def.name}"
    # A cluster starts a lost step again, and a command holds a lock for all its runs.
    if on_a_cluster() or context.run.tags.get(LOCK_TAG, "").startswith("command"):
        yield
        return
    with workspace.home.plant.lock(lock):
        context.instance.add_run_tags(run_id, {LOCK_TAG: lock})
        try:
            yield
        finally:
            context.instance.add_run_tags(run_id, {LOCK_TAG: ""})


@contextmanager
def plain_failures(names: Names) -> Iterator[None]:
    """Fail on bad input with its reason first, and with remedies in the launchpad's terms."""
    config = f"resources.{names.workspace}.config"
    remedies = {
        r"Setting `(\w+)`": rf"`{config}.overrides.\1`",
        r"Use `toolwear run DATA` or `toolwear ui DATA` once": f"Set `{config}.data_folder`",
        r"`toolwear run( DATA)?`": f"the `{names.of('retrain')}` job",
        r"`toolwear promote (\d+)`": rf"The `{names.of('promote')}` job, for version \1,",
        r"--home": f"`{config}.home_folder`",
        r"--to\b": f"`ops.{names.of('move_alias')}.config.version`",
    }
    try:
        yield
    except InputError as error:
        reason = str(error)
        for command, field in remedies.items():
            reason = re.sub(command, field, reason)
        raise dg.Failure(reason, allow_retries=False) from error


def table(rows: Iterable[Mapping[str, Any]]) -> dg.MetadataValue:
    """Unlike Markdown, a table's cells stay text whatever a cutter is called."""
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows][:_MOST_ROWS]
    if not records:
        return dg.MetadataValue.text("none")
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in records[0].data]))


def picture(content: bytes, kind: str = "png") -> dg.MetadataValue:
    from toolwear_ml.report.pictures import data_uri

    return dg.MetadataValue.md(f"![picture]({data_uri(content, kind)})")


def warning(name: str, passed: bool, description: str | None, **metadata: Any) -> dg.AssetCheckResult:
    """Return the result of a check that warns and blocks nothing."""
    severity = dg.AssetCheckSeverity.WARN
    return dg.AssetCheckResult(
        check_name=name, passed=passed, description=description, severity=severity, metadata=metadata
    )


def fault_check(name: str, faults: list[Fault]) -> dg.AssetCheckResult:
    rows = [{"cutter": each.cutter, "cut": each.cut, "kind": each.kind, "message": each.message} for each in faults]
    counts = ", ".join(f"{count} {kind}" for kind, count in Counter(each.kind for each in faults).items())
    return warning(name, not faults, counts or None, count=len(faults), faults=table(rows))


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
