"""A Celery worker that runs Dagster's steps, one at a time, and loses none when it is killed."""

import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dagster as dg
from celery import Celery, Task, bootsteps
from celery.worker.state import reserved_requests
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import unpack_value
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from dagster_postgres.utils import DagsterPostgresException
from redis import ConnectionPool, Redis, RedisError
from sqlalchemy.exc import DBAPIError

from toolwear_assets.cluster.database import ending_process_if
from toolwear_assets.cluster.home import ClusterHome
from toolwear_assets.cluster.pruning import tidy_worker
from toolwear_assets.deployment import LEASE_SECONDS, celery_settings

_ATTEMPTS = 3
_ATTEMPTS_LAST_SECONDS = 30 * 24 * 3600
_RENEWALS_A_LEASE = 6
_MOST_IDLE_KILOBYTES = 2_000_000


class StepRefusedError(Exception):
    pass


def clients_of(broker: str) -> tuple[Celery, Redis]:
    """The second takes the address as Celery has read it, since redis-py refuses some of Celery's forms."""
    app = make_app({"broker": broker, "backend": broker, "config_source": celery_settings(broker)})
    patience = {"socket_timeout": LEASE_SECONDS / _RENEWALS_A_LEASE}
    return app, Redis(connection_pool=ConnectionPool(**app.backend.connparams | patience))


def work(home: ClusterHome, queues: Sequence[str], require_gpu: bool) -> None:
    app, redis = clients_of(home.broker_url)
    create_task(app, base=_Step, home=home, redis=redis, require_gpu=require_gpu)

    class Leases(bootsteps.StartStopStep):
        requires = ("celery.worker.components:Timer",)

        def start(self, worker: Any) -> None:
            worker.timer.call_repeatedly(LEASE_SECONDS / _RENEWALS_A_LEASE, _renew_leases, (home, redis))

    app.steps["worker"].add(Leases)
    app.worker_main(
        [
            *("worker", "--queues", ",".join(queues), "--hostname", f"{'+'.join(queues)}-{uuid.uuid4().hex[:6]}@%h"),
            # A step uses every core by itself.
            *("--concurrency", "1", "--max-memory-per-child", str(_MOST_IDLE_KILOBYTES)),
            *("--without-gossip", "--without-mingle", "--without-heartbeat"),
        ]
    )


def _renew_leases(home: ClusterHome, redis: Redis) -> None:
    """Celery hands a step to another worker a fixed time after it was taken, alive or not: too soon for a training,
    or too late after a crash. Renewing that time makes it count from this worker's last sign of life."""
    with suppress(RedisError):
        redis.ping()
        for message in [request.message for request in reserved_requests]:
            redis.zadd(message.channel.unacked_index_key, {message.delivery_tag: time.time()}, xx=True)
        (home.root / "alive").touch()


class _Step(Task):
    home: ClusterHome
    redis: Redis
    require_gpu: bool

    def __call__(self, **arguments: Any) -> Any:
        step = unpack_value(arguments["execute_step_args_packed"], ExecuteStepArgs)
        with self.home.instance() as instance:
            run = instance.get_run_by_id(step.run_id)
            if run is None or _has_ended(instance, run):
                raise StepRefusedError("Its run has ended.")
            if self.require_gpu:
                _require_gpu()
            if (attempt := self._count_attempt()) > _ATTEMPTS:
                raise StepRefusedError(f"{_ATTEMPTS} workers were lost in this step. Do they run out of memory?")
            if attempt > 1:
                message = f"Its worker was lost, so the step starts again: attempt {attempt} of {_ATTEMPTS}."
                instance.report_engine_event(message, run, step_key=next(iter(step.step_keys_to_execute or ()), None))
            with suppress(OSError):
                tidy_worker(self.home)
            # dagster-celery itself lets a training that has begun run on for hours. Celery replaces the process.
            with ending_process_if(lambda: _has_ended(instance, run), f"Run {run.run_id} has ended."):
                return self.run(**arguments)

    def _count_attempt(self) -> int:
        counter = f"toolwear-attempts-{self.request.id}"
        attempt = self.redis.incr(counter)
        self.redis.expire(counter, _ATTEMPTS_LAST_SECONDS)
        return attempt


def _require_gpu() -> None:
    """A container can lose its GPU after it has started, as when the host's driver is updated."""
    from toolwear_ml.devices import gpu_fault

    if fault := gpu_fault():
        raise StepRefusedError(f"{fault} Then restart this worker.")


def _has_ended(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    with suppress(DagsterPostgresException, DBAPIError):
        now = instance.get_run_by_id(run.run_id)
        return now is None or now.is_finished or now.status == dg.DagsterRunStatus.CANCELING
    return False
