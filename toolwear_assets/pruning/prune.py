"""One prune of a home, for all the rigs that share it."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import Any, cast

import dagster as dg

from toolwear_assets.automation.recovery import UNDER_WAY, UNFINISHED, close_killed_runs, killed_runs
from toolwear_assets.claims import CLOCK_SLACK_SECONDS, Claim, claims_on, instance_id, label_of
from toolwear_assets.defs.events import History
from toolwear_assets.defs.steps import LOCK_TAG
from toolwear_assets.defs.workspace import Names, Workspace
from toolwear_assets.deployment import on_a_cluster
from toolwear_assets.home import Home
from toolwear_assets.pruning import disk
from toolwear_assets.pruning.history import old_runs
from toolwear_assets.pruning.runless import old_scorings
from toolwear_assets.pruning.unused import Unused, Usage
from toolwear_assets.pruning.usage import names_in_use
from toolwear_assets.registry import Registry
from toolwear_ml.errors import InputError

JOB = "prune"
_DAY = 24 * 3600


@dataclass
class Prune:
    """`jobs` are the names of a rig's jobs. `notes` come to say why anything more was kept than is known to be used."""

    home: Home
    instance: dg.DagsterInstance
    jobs: Collection[str]
    dry_run: bool = False
    notes: list[str] = field(default_factory=list)

    def run(self, runs_older_than_days: float | None = None, forget: Collection[str] = ()) -> list[Unused]:
        """Return what was removed, or in a dry run what would be."""
        with self.home.plant.lock("prune"):
            started = time.time()
            own, others = self._claims(forget)
            killed = {run.run_id: run.tags[LOCK_TAG] for run in killed_runs(self.instance, self.home)}
            if not self.dry_run:
                close_killed_runs(self.instance, self.home)
            usage = self._usage(own, others, self._oldest_run_under_way(own, killed, started))
            found = self._unused(usage, killed)
            removed = [each for each in found if self.dry_run or each.remove()]
            if runs_older_than_days is not None:
                rigs = [History(self.instance, Names(claim.rig)) for claim in own]
                before = max(started - runs_older_than_days * _DAY, 0)
                runs = old_runs(rigs, self.jobs, before) if rigs else ()
                old = chain(runs, *(old_scorings(rig, before) for rig in rigs))
                removed += [each for each in old if self.dry_run or each.remove()]
        return removed

    def summary(self, removed: list[Unused]) -> str:
        counts, sizes = Counter(each.kind for each in removed), Counter[str]()
        for each in removed:
            sizes[each.kind] += each.size
        lines = [f"{kind:<22} {count:>8,} {_in_units(sizes[kind]):>10}" for kind, count in counts.items()]
        total = f"{'Would free' if self.dry_run else 'Freed'} {_in_units(sizes.total())}."
        return "\n".join([*lines, total if removed else "There is nothing to free.", *self.notes])

    def _claims(self, forget: Collection[str]) -> tuple[list[Claim], list[Claim]]:
        """Return the claims of this instance's rigs, and those of other instances."""
        claims = claims_on(self.home)
        if unknown := [label for label in forget if label not in claims]:
            raise InputError(f"--forget {unknown[0]}: the store's users are {', '.join(claims) or 'none'}.")
        for label in forget:
            forgotten = claims.pop(label)
            if not self.dry_run:
                forgotten.delete(self.home)
        here = instance_id(self.home, self.instance)
        # An ephemeral instance knows nothing of the ones before it.
        known = () if self.instance.is_ephemeral else claims.values()
        own = {claim.label: claim for claim in known if claim.label == label_of(claim.rig, here)}
        for rig in self.home.rigs():
            if (label := label_of(rig, here)) not in own and self._has_run_here(rig):
                own[label] = Claim(label, rig)
        others = [claim for label, claim in claims.items() if label not in own]
        # Version 0.2 made no claims. Its one rig has no name, and ran in the home's own instance.
        is_unclaimed = self.home.rigs() == [None] and all(claim.rig for claim in (*own.values(), *others))
        if is_unclaimed and self.home.plant.remembered()[0] and Registry(self.home.plant).last_known_run():
            others.append(Claim(""))
        return list(own.values()), others

    def _has_run_here(self, rig: str | None) -> bool:
        return any(self.instance.has_asset_key(Names(rig).key(name)) for name in ("cleaned_signals", "wear_labels"))

    def _oldest_run_under_way(self, own: list[Claim], killed: dict[str, str], now: float) -> float:
        pruning = {Names(rig).of(JOB) for rig in (*self.home.rigs(), self.home.rig, *(claim.rig for claim in own))}
        starts = {
            record.dagster_run.run_id: record.start_time or record.create_timestamp.timestamp()
            for record in self.instance.get_run_records(dg.RunsFilter(statuses=UNDER_WAY))
            if record.dagster_run.job_name not in pruning and record.dagster_run.run_id not in killed
        }
        if not starts:
            return now
        oldest = min(starts, key=starts.__getitem__)
        self.notes.append(f"Run {oldest} is under way, so all that was used since {_date(starts[oldest])} was kept.")
        return starts[oldest] - CLOCK_SLACK_SECONDS

    def _usage(self, own: list[Claim], others: list[Claim], since: float) -> Usage:
        usage = Usage(since)
        for claim in own:
            workspace = Workspace(rig=claim.rig, home_folder=str(self.home.root), data_folder=claim.data)
            names, trouble = names_in_use(workspace, History(self.instance, workspace.names))
            usage.names |= names
            if trouble:
                is_watched = claim.rig in self.home.rigs() and self.home.plant.remembered()[0]
                remedy = "" if is_watched else _how_to_forget(claim)
                self.notes.append(f"{trouble} All that was last made from that folder was kept.{remedy}")
            if not self.dry_run:
                claim.renew(self.home, names, since)
        for claim in others:
            listed, used_since = claim.coverage(self.home)
            usage.names.update(listed)
            usage.since = min(usage.since, used_since)
            self.notes.append(_about(claim, used_since))
        return usage

    def _unused(self, usage: Usage, killed: dict[str, str]) -> Iterator[Unused]:
        if on_a_cluster():
            from toolwear_assets.cluster.pruning import stale_copies, unused_in_bucket

            store = cast(Any, self.home.store)
            yield from unused_in_bucket(store, usage)
            yield from stale_copies(store)
        else:
            yield from disk.unused_results(self.home.store.root, usage)
        yield from disk.abandoned_drafts(self.home, usage)
        open_runs = self.instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
        named = {run.tags.get(LOCK_TAG, "") for run in open_runs if run.run_id not in killed}
        yield from disk.dead_locks(self.home, usage, named, killed.values())


def _about(claim: Claim, since: float) -> str:
    if not claim.label:
        return "The home's own rig has not said what it uses, so every result was kept. Use `toolwear prune` once."
    kept = f"all that was used since {_date(since)}" if since else "every result"
    return (
        f"{claim.label} uses this store from another Dagster instance, so {kept} was kept, until its own `prune` job "
        f"next runs.{_how_to_forget(claim)}"
    )


def _how_to_forget(claim: Claim) -> str:
    return f" If that rig is gone for good: toolwear prune --forget {claim.label}"


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _in_units(size: float) -> str:
    unit = min(len(f"{size:.0f}") - 1, 12) // 3
    return f"{size / 1000**unit:.{1 if unit else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[unit]}"
