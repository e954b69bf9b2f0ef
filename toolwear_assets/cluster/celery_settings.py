"""Celery's settings, the same for those who send steps and those who take them."""

from toolwear_assets.queues import CPU_QUEUE

LEASE_SECONDS = 30

SETTINGS = {
    "task_default_queue": CPU_QUEUE,
    # A step stays in Redis until it has finished, and goes back to its queue if its worker falls silent.
    "task_acks_late": True,
    "task_reject_on_worker_lost": True,
    "broker_transport_options": {
        "visibility_timeout": LEASE_SECONDS,
        "unacked_restore_interval": 5,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": 10,
    },
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "worker_prefetch_multiplier": 1,
    "worker_redirect_stdouts": False,
    "result_backend_always_retry": True,
    "result_expires": 3600,
}
