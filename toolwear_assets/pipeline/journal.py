"""Where a training says what it is doing."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol


class TrainingLog(Protocol):
    @property
    def run(self) -> dict[str, str]:
        """What finds this training again: `experiment_id` and `run_id`."""

    def monitor(self, name: str, step: int, steps: int, figures: Mapping[str, float]) -> None: ...

    def picture(self, name: str, png: bytes) -> None: ...


class Journal(Protocol):
    def training(self, name: str, parameters: Mapping[str, object]) -> AbstractContextManager[TrainingLog]: ...
