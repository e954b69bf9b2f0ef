"""One rig's Dagster definitions, to serve alone or to merge with others."""

from pathlib import Path

import dagster as dg

from toolwear_assets.automation.housekeeping import build_prune_schedule
from toolwear_assets.automation.jobs import build_jobs
from toolwear_assets.automation.sensors import Automation
from toolwear_assets.defs import accuracy, classifiers, cuts, fleet, labels, model, networks, reports
from toolwear_assets.defs.workspace import Workspace
from toolwear_assets.deployment import GPU_POOL


def build_definitions(
    name: str | None = None, data: str | Path | None = None, home: str | Path | None = None
) -> dg.Definitions:
    """Return a rig's assets, checks, jobs, sensors and schedule.

    `name` prefixes every name that is global to a Dagster instance or to MLflow. `data` is the rig's data folder and
    `home` the folder for its state. Either one that is left out is found as the `toolwear` command finds it.
    """
    data, home = (str(Path(path).expanduser().absolute()) if path else None for path in (data, home))
    return definitions_of(Workspace(rig=name, data_folder=data, home_folder=home), GPU_POOL)


def definitions_of(workspace: Workspace, training_pool: str | None) -> dg.Definitions:
    names = workspace.names
    jobs = build_jobs(names)
    automation = Automation(workspace, jobs)
    return dg.Definitions(
        assets=[
            *(each for part in (cuts, labels, networks, model, reports, fleet, accuracy) for each in part.build(names)),
            *classifiers.build(names, training_pool),
        ],
        asset_checks=[cuts.build_image_check(names)],
        jobs=list(jobs.values()),
        sensors=automation.sensors(),
        schedules=[automation.schedule(), build_prune_schedule(workspace, jobs["prune"])],
        resources={names.workspace: workspace, names.of(fleet.LOADER): fleet.FleetLoader(workspace)},
    )


class ToolwearRig(dg.Component, dg.Model, dg.Resolvable):
    """Tool wear and cuts left for one CNC rig. Relative paths start at the project's root."""

    name: str
    data: str
    home: str

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        data, home = (context.project_root / Path(path).expanduser() for path in (self.data, self.home))
        return build_definitions(self.name, data, home)
