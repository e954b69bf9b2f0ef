"""Whether a rig's cuts and labels are still as its last whole `run` left them, going by the files' times.

Planning their stages names and reads each cut's three results, which is most of a run that has nothing to do.
"""

import os
from dataclasses import dataclass
from stat import S_ISDIR
from typing import Self

from toolwear_assets.automation.plan import Plan
from toolwear_assets.defs.changes import RECORDED, TRAINED, folder_state, settings_state
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.registry import Registry
from toolwear_assets.results.cuts import CUT_ASSETS
from toolwear_assets.results.labels import Screened
from toolwear_assets.results.sources import cut_keys
from toolwear_assets.versions import fingerprint

_NOTE = "intake-signature"


@dataclass(frozen=True)
class Intake:
    """`given` stands for the folder and the settings as the run began, so that a change during it counts too."""

    plan: Plan
    given: str

    @classmethod
    def of(cls, plan: Plan, screened: Screened) -> Self:
        workspace, folder, table = plan.workspace, screened.folder, screened.table
        cuts = (str(folder.root), folder_state(workspace, folder), cut_keys(folder))
        labels = (table.labels, table.summaries, repr(table.tools), screened.quarantined)
        return cls(plan, fingerprint(cuts, labels, workspace.settings, settings_state(workspace.settings)))

    def is_unchanged(self) -> bool:
        noted = self.plan.workspace.home.notes.read(_NOTE) or ""
        return noted.startswith(self.given) and noted == self._signature()

    def note(self) -> None:
        """Call it once the whole plan has been followed."""
        # A bucket is not a file system, and a new champion may yet doubt a label.
        if not (on_a_cluster() or self.plan.labels().runs):
            self.plan.workspace.home.notes.write(_NOTE, self._signature())

    def _signature(self) -> str:
        home, history = self.plan.workspace.home, self.plan.history
        versions = {asset: history.versions(asset) for asset in CUT_ASSETS}
        store, labels = home.store, history.version("wear_labels") or "none"
        stored = [_state(f"{store}/{asset}/{each}") for asset, own in versions.items() for each in own.values()]
        stored.append(_state(str(store.named("wear_labels", labels).path)))
        notes = (
            home.notes.read(RECORDED),
            home.notes.read(TRAINED),
            home.remembered(),
            Registry(home).last_known_run(),
        )
        return f"{self.given} {fingerprint(history.keys('cut'), versions, labels, stored, notes)}"


def _state(path: str) -> object:
    """Return what changes when a result is touched. A folder's own time says only when it was last asked for."""
    try:
        status = os.stat(path)  # noqa: PTH116
        if S_ISDIR(status.st_mode):
            return {name: _state(f"{path}/{name}") for name in os.listdir(path)}  # noqa: PTH208
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
