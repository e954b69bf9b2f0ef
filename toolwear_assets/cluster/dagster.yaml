# The cluster's Dagster instance. Keep it the same on every machine.
run_storage:
  module: dagster_postgres.run_storage
  class: PostgresRunStorage
  config: &database
    postgres_url:
      env: TOOLWEAR_DATABASE_URL
schedule_storage:
  module: dagster_postgres.schedule_storage
  class: PostgresScheduleStorage
  config: *database
event_log_storage:
  module: toolwear_assets.cluster.event_log
  class: KeptOpenEventLog
  config: *database
# A step's log lines are events in Postgres. Its raw output stays in its worker's own log.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
concurrency:
  runs:
    # A backlog of cuts is divided into this many runs. Keep it at or above the number of workers.
    max_concurrent_runs: 8
  pools:
    default_limit: 1
run_monitoring:
  enabled: true
  free_slots_after_run_end_seconds: 1
retention:
  sensor:
    purge_after_days:
      skipped: 1
telemetry:
  enabled: false
nux:
  enabled: false
