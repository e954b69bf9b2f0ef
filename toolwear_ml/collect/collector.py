"""Follows each machine, and keeps a checkpoint from which a later run goes on."""

import hashlib
import logging
import math
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from threading import Event

from pydantic import TypeAdapter, ValidationError

from toolwear_ml.collect.cutting import CutMaker
from toolwear_ml.collect.disk import Drafts, replacing
from toolwear_ml.collect.feed import Batch, Feed, Lost, Observation, Unreachable
from toolwear_ml.collect.folder import OWN_FOLDER, Folder, only_writer_of
from toolwear_ml.collect.records import Checkpoint, Progress
from toolwear_ml.collect.resampling import header
from toolwear_ml.collect.settings import Machine, read_machines
from toolwear_ml.collect.sources import is_live, open_feed
from toolwear_ml.errors import InputError

_POLL_S = 0.25
_RETRY_S, _SHEET_RETRY_S = 1, 30
_CHECKPOINT = TypeAdapter(Checkpoint)
_log = logging.getLogger(__name__)


def collect(settings: Path, out: Path, stop: Event | None = None, once: bool = False) -> dict[str, int]:
    """Write the machines' cuts to the data folder `out`, and return how many each added.

    A log is read to its end. A live source is followed until `stop` is set or, with `once`, until it has no more.
    """
    machines, stop = read_machines(settings), stop or Event()
    feeds = {name: open_feed(machine.source, settings.parent, name, machine) for name, machine in machines.items()}
    with only_writer_of(out, machines) as folder, ThreadPoolExecutor(len(machines)) as threads:
        followers = [Follower(name, machine, feeds[name], folder) for name, machine in machines.items()]
        runs = [threads.submit(follower.run, stop, once) for follower in followers]
        try:
            wait(runs, return_when=FIRST_EXCEPTION)
        finally:
            if not all(run.done() for run in runs):
                stop.set()
        return {follower.name: run.result() for follower, run in zip(followers, runs, strict=True)}


class Follower:
    """Carries one machine's feed to the folder.

    What a batch makes is saved in the checkpoint before it is delivered. After a crash, the batch is therefore
    either read again or delivered again, and the folder takes nothing twice.
    """

    def __init__(self, name: str, machine: Machine, feed: Feed, folder: Folder) -> None:
        self.name, self.machine, self.feed, self.folder = name, machine, feed, folder
        own = folder.root / OWN_FOLDER / name
        self.drafts = Drafts(own, header(list(machine.signals)))
        self.path, self.saved = own / "checkpoint.json", b""
        self.checkpoint = self._load()
        # A log is read from its start each time, and leaves the live feed's progress as it is.
        progress = self.checkpoint.progress if is_live(machine.source) else Progress()
        self.maker = CutMaker(machine, progress, self.checkpoint.tools, self.checkpoint.outbox, self.drafts.write)
        self.written, self.delivered_at = 0, -math.inf

    def run(self, stop: Event, once: bool) -> int:
        try:
            self._commit()
            if is_live(self.machine.source):
                self._follow(stop, once)
            else:
                self._convert(stop)
        finally:
            self.drafts.close()
        self.drafts.keep_only(self.checkpoint.progress.cut)
        return self.written

    def _convert(self, stop: Event) -> None:
        for batch in self.feed.batches(self.machine.items, None):
            if stop.is_set():
                return
            self._take(batch)
            self._commit()
        self.maker.finish()
        self._commit()

    def _follow(self, stop: Event, once: bool) -> None:
        following = hashlib.sha256(repr((self.machine.source, self.machine.items)).encode()).hexdigest()
        if self.checkpoint.following != following:
            self.maker.take(Lost("the collector's settings changed"))
            self.checkpoint.following, self.checkpoint.position = following, None
        has_answered, complaint = False, None
        while not stop.is_set():
            try:
                with closing(self.feed.batches(self.machine.items, self.checkpoint.position)) as batches:
                    changed_at = time.monotonic()
                    for batch in batches:
                        if complaint or not has_answered:
                            _log.info("%s: following the machine", self.name)
                        has_answered, complaint = True, None
                        changed_at = time.monotonic() if self._take(batch) else changed_at
                        self.checkpoint.position = batch.position
                        if batch.caught_up:
                            self.maker.wait(time.monotonic() - changed_at)
                        self._commit()
                        if (once and batch.caught_up) or stop.wait(_POLL_S if batch.caught_up else 0):
                            return
            except InputError as error:
                # What has worked before is waited for: a machine is switched off, or its agent is starting.
                has_worked = has_answered or (self.checkpoint.position and isinstance(error, Unreachable))
                if once or not has_worked:
                    raise
                if complaint != (complaint := str(error)):
                    _log.warning("%s: %s It is tried again until it answers.", self.name, error)
                stop.wait(_RETRY_S)

    def _take(self, batch: Batch) -> bool:
        """Return whether the batch had any of the machine's own items."""
        self.folder.describe_rig(self.machine)
        for event in batch.events:
            self.maker.take(event)
        return any(isinstance(event, Observation) and event.item in self.maker.items for event in batch.events)

    def _commit(self) -> None:
        self.drafts.close()
        has_changed, outbox = self._save(), self.checkpoint.outbox
        is_retry_due = (outbox.gaps or outbox.changes) and time.monotonic() - self.delivered_at > _SHEET_RETRY_S
        if outbox.cuts or is_retry_due or (has_changed and outbox.gaps):
            self.written += self.folder.deliver(self.name, self.machine, outbox, self.drafts)
            self.delivered_at = time.monotonic()
            self._save()
        if has_changed and is_live(self.machine.source):
            self.drafts.keep_only(self.checkpoint.progress.cut)

    def _save(self) -> bool:
        if (state := _CHECKPOINT.dump_json(self.checkpoint)) == self.saved:
            return False
        with replacing(self.path) as file:
            file.write(state.decode())
        self.saved = state
        return True

    def _load(self) -> Checkpoint:
        try:
            checkpoint = _CHECKPOINT.validate_json(self.path.read_bytes()) if self.path.exists() else Checkpoint()
        except ValidationError as error:
            raise InputError(
                f"{self.path} is damaged. Remove it: the collector then reads what the source still has, "
                "and writes no cut twice."
            ) from error
        if (cut := checkpoint.progress.cut) and not self.drafts.holds(cut):
            cut.flaw, cut.size = "its first rows were removed from the disk", 0
        return checkpoint
