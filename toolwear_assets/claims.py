"""Who uses the store: a claim for each rig in each Dagster instance.

One instance cannot read another's partitions. So a claim lists what the rig used at the time `since`, and covers as
well whatever has been used after that.
"""

import json
import time
import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self

from toolwear_assets.home import Home, identifier
from toolwear_ml.checksums import seal, unseal

if TYPE_CHECKING:
    from dagster import DagsterInstance

CLOCK_SLACK_SECONDS = 60
_CLAIMS, _LISTS = "claims", "claimed"
_INSTANCE_KEY = "toolwear/instance"


@dataclass(frozen=True)
class Claim:
    """`is_listed` says that a list of names goes with it. `data` is the data folder of the rig's last step."""

    label: str
    rig: str | None = None
    data: str | None = None
    since: float = 0
    is_listed: bool = False

    @classmethod
    def load(cls, home: Home, label: str) -> Self | None:
        """Return the claim, if there is one. A damaged one covers everything."""
        if (text := home.plant.notes.read(f"{_CLAIMS}/{label}")) is None:
            return None
        try:
            return cls(**unseal(text.encode()))
        except (ValueError, TypeError):
            return cls(label)

    def save(self, home: Home) -> None:
        home.plant.notes.write(f"{_CLAIMS}/{self.label}", seal(json.dumps(asdict(self))))

    def renew(self, home: Home, names: Collection[str], since: float) -> None:
        """The list goes first: beside an older `since` it still covers all that is in use."""
        home.plant.notes.write(f"{_LISTS}/{self.label}", seal(json.dumps({"names": sorted(names)})))
        replace(self, since=since, is_listed=True).save(home)

    def coverage(self, home: Home) -> tuple[list[str], float]:
        """Return the names that it lists, and the time from which it covers whatever is used."""
        if not self.is_listed:
            return [], self.since
        try:
            return unseal((home.plant.notes.read(f"{_LISTS}/{self.label}") or "").encode())["names"], self.since
        except ValueError:
            return [], 0

    def delete(self, home: Home) -> None:
        for folder in (_CLAIMS, _LISTS):
            home.plant.notes.delete(f"{folder}/{self.label}")


def claims_on(home: Home) -> dict[str, Claim]:
    return {label: claim for label in home.plant.notes.names(_CLAIMS) if (claim := Claim.load(home, label))}


def instance_id(home: Home, instance: "DagsterInstance") -> str:
    """Return a short name that the instance keeps. All those that last no longer than their process have one name."""
    if instance.is_ephemeral:
        return "ephemeral"
    values = instance.daemon_cursor_storage
    if not values.get_cursor_values({_INSTANCE_KEY}):
        with home.plant.lock("dagster"):
            if not values.get_cursor_values({_INSTANCE_KEY}):
                values.set_cursor_values({_INSTANCE_KEY: uuid.uuid4().hex[:8]})
    return values.get_cursor_values({_INSTANCE_KEY})[_INSTANCE_KEY]


def label_of(rig: str | None, instance: str) -> str:
    """Return a name such as `mill@3fa2c1d0`."""
    return f"{identifier(rig) if rig else ''}@{instance}"


def register(home: Home, instance: "DagsterInstance", data: str | None) -> None:
    """Note that the home's rig is about to use the store."""
    label = label_of(home.rig, instance_id(home, instance))
    known = Claim.load(home, label)
    claim = replace(known or Claim(label, since=time.time() - CLOCK_SLACK_SECONDS), rig=home.rig, data=data)
    if claim != known:
        claim.save(home)
