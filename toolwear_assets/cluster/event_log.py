"""Dagster's Postgres event log, with its connections kept open. The stock one logs in anew for every statement."""

from typing import Any, Self

from dagster._serdes import ConfigurableClassData
from dagster_postgres import PostgresEventLogStorage
from dagster_postgres.utils import pg_url_from_config

from toolwear_assets.cluster.database import engine_for
from toolwear_assets.event_log import RememberingTables


class KeptOpenEventLog(RememberingTables, PostgresEventLogStorage):
    def __init__(self, postgres_url: str, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__(postgres_url, inst_data=inst_data)
        # The process's own pool, since dagster-celery opens an instance for each step and never closes it.
        self._engine = engine_for(postgres_url)

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Self:
        return cls(pg_url_from_config(config_value), inst_data)
