"""The code location that `toolwear ui` and a cluster serve: every rig of the home."""

import dagster as dg

from toolwear_assets.automation.jobs import executor
from toolwear_assets.deployment import open_home
from toolwear_assets.rig import build_definitions

defs = dg.Definitions.merge(*map(build_definitions, open_home().rigs()), dg.Definitions(executor=executor()))
