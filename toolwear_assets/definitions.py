import dagster as dg

from toolwear_assets import graph, jobs, sensors

defs = dg.Definitions.merge(
    graph.graph,
    dg.Definitions(
        jobs=[jobs.retrain, jobs.experiment, jobs.release_cutter, jobs.roll_back, jobs.promote],
        sensors=[
            sensors.new_cuts,
            sensors.fleet_changed,
            sensors.labels_changed,
            sensors.run_failed,
            sensors.alerts_waiting,
        ],
        schedules=[sensors.scheduled_retraining],
    ),
)
