"""Processes that share a list of tasks with this one, and end when it does."""

import gc
import multiprocessing
import os
import signal
import sqlite3
import threading
import traceback
from collections.abc import Callable, Sequence, Set
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from toolwear_ml.errors import InputError

Do = Callable[[Any], Any]
Setup = Callable[..., AbstractContextManager[Do]]

_SECONDS_TO_STOP = 5


@dataclass
class _Board:
    """Hands out tasks in order, but never one that shares anything with a task under way."""

    tasks: Sequence[Any]
    shares: Sequence[Set[str]]
    results: dict[int, Any] = field(default_factory=dict)
    error: BaseException | None = None
    _taken: set[int] = field(default_factory=set)
    _changed: threading.Condition = field(default_factory=threading.Condition)

    def work(self, do: Do) -> None:
        """Do tasks until all have been done, by whoever, or one has raised."""
        try:
            while (number := self._take()) is not None:
                result = do(self.tasks[number])
                with self._changed:
                    self.results[number] = result
                    self._changed.notify_all()
        except BaseException as error:
            with self._changed:
                self.error = self.error or error
                self._changed.notify_all()
            if threading.current_thread() is threading.main_thread():
                raise

    def _take(self) -> int | None:
        with self._changed:
            while not self.error and len(self.results) < len(self.tasks):
                held = {each for number in self._taken - self.results.keys() for each in self.shares[number]}
                for number, shares in enumerate(self.shares):
                    if number not in self._taken and held.isdisjoint(shares):
                        self._taken.add(number)
                        return number
                self._changed.wait()
            return None


@dataclass
class _Member:
    process: BaseProcess
    pipe: Connection
    is_ready: bool = False
    is_busy: bool = False
    _in_use: threading.Lock = field(default_factory=threading.Lock)

    def work(self, board: _Board) -> None:
        """One that never starts leaves its share to the others."""
        with self._in_use, suppress(EOFError, OSError):
            self.is_ready = self.is_ready or self.pipe.recv()
            board.work(self._do)

    def _do(self, task: object) -> object:
        self.is_busy = True
        try:
            self.pipe.send(task)
            result, error = self.pipe.recv()
        except (EOFError, OSError):
            raise InputError(
                "A training process was killed, perhaps for lack of memory. Run it again to go on from there. "
                "With OMP_NUM_THREADS=1 it trains in one process."
            ) from None
        self.is_busy = False
        if error:
            raise error
        return result


@dataclass
class Crew:
    _members: list[_Member] = field(default_factory=list)

    def grow(self, size: int, setup: Setup, *arguments: object) -> None:
        """Start processes until there are that many. In each, `setup(*arguments)` gives what does a task."""
        processes = multiprocessing.get_context("spawn")
        while len(self._members) < size:
            ours, theirs = processes.Pipe()
            process = processes.Process(target=_serve, args=(theirs, setup, arguments))
            process.start()
            theirs.close()
            self._members.append(_Member(process, ours))  # type: ignore[arg-type, unused-ignore]

    def map(self, do: Do, tasks: Sequence[Any], shares: Sequence[Set[str]]) -> list[Any]:
        """Return each task's result, from `do` in this process or from a member. It waits for no member to start."""
        board = _Board(tasks, shares)
        for member in self._members:
            threading.Thread(target=member.work, args=(board,), daemon=True).start()
        board.work(do)
        if board.error:
            raise board.error
        return [board.results[number] for number in range(len(tasks))]

    def dismiss(self) -> bool:
        """End every member, and return whether any was cut short in a task."""
        members, self._members = self._members, []
        busy = [member.process for member in members if member.is_busy]
        try:
            for process in busy:
                if process.pid and process.is_alive():
                    os.kill(process.pid, signal.SIGINT)
            for process in busy:
                process.join(_SECONDS_TO_STOP)
        finally:
            for member in members:
                member.process.kill()
                member.process.join()
        return bool(busy)


def _serve(pipe: Connection, setup: Setup, arguments: tuple[object, ...]) -> None:
    if hasattr(os, "setsid"):
        # Ctrl-C goes to the command alone, which passes it on once.
        os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(50_000)
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError), setup(*arguments) as do:
        pipe.send(True)
        while True:
            task = pipe.recv()
            try:
                pipe.send((do(task), None))
            except Exception as error:
                pipe.send((None, _portable(error)))


def _portable(error: Exception) -> Exception:
    """Return an error that survives pickling, which drops causes. The command explains those of the disk."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, InputError | OSError | sqlite3.DatabaseError):
        cause = cause.__cause__ or cause.__context__
    return cause or RuntimeError("".join(traceback.format_exception(error)))  # type: ignore[return-value]


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
