"""Where steps wait: Celery's queues on a cluster, and Dagster's pool everywhere."""

CPU_QUEUE, GPU_QUEUE = "cpu", "gpu"
GPU_POOL = "gpu"
ON_THE_GPU_QUEUE = {"dagster-celery/queue": GPU_QUEUE}
