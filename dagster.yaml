# Read by a plain `dagster dev` in this folder, so that it shares the history of the default home.
storage:
  sqlite:
    base_dir: .toolwear/dagster
compute_logs:
  module: dagster._core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: .toolwear/dagster/storage
concurrency:
  runs:
    max_concurrent_runs: 4
  pools:
    default_limit: 1
run_monitoring:
  enabled: true
  free_slots_after_run_end_seconds: 1
telemetry:
  enabled: false
nux:
  enabled: false
