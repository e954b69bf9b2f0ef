# Copied into a new home, where it is yours to edit.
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
