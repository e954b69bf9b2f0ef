"""Small facts that must outlive a restart, kept in Dagster's own database."""

from dataclasses import dataclass

import dagster as dg

LATEST_TRAINING = "training"


@dataclass(frozen=True)
class Notebook:
    instance: dg.DagsterInstance
    topic: str

    def __getitem__(self, name: str) -> str | None:
        return self.instance.daemon_cursor_storage.get_cursor_values({self._key(name)}).get(self._key(name))

    def __setitem__(self, name: str, value: str) -> None:
        self.instance.daemon_cursor_storage.set_cursor_values({self._key(name): value})

    def _key(self, name: str) -> str:
        return f"toolwear/{self.topic}/{name}"
