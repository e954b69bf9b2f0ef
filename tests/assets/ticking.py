"""A daemon by hand: each tick is evaluated here, and its runs are executed in this process."""

import dagster as dg


class Daemon:
    def __init__(self, shop, **settings):
        self.shop, self.settings = shop, {"settle_seconds": 0, "retrain_after_seconds": 0} | settings
        self.defs, self.instance, self.cursors = shop.definitions, shop.home.instance(), {}
        self.remember()

    def remember(self):
        self.shop.home.remember(self.shop.data, self.shop.settings | self.settings, [])

    def tick(self, name):
        """Return the runs that the sensor asks for, once its partitions are as it asks."""
        self.remember()
        context = dg.build_sensor_context(self.instance, self.cursors.get(name), definitions=self.defs)
        result = self.defs.resolve_sensor_def(name).evaluate_tick(context)
        self.cursors[name], self.reason = result.cursor, result.skip_message
        assert result.run_requests or self.reason
        for request in result.dynamic_partitions_requests or []:
            if isinstance(request, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions(request.partitions_def_name, request.partition_keys)
            else:
                for key in request.partition_keys:
                    self.instance.delete_dynamic_partition(request.partitions_def_name, key)
        self.reported = [event.asset_key.path[-1] for event in result.asset_events if not hasattr(event, "passed")]
        for event in result.asset_events:
            self.instance.report_runless_asset_event(event)
        return result.run_requests

    def execute(self, request, **options):
        job = self.defs.resolve_job_def(request.job_name)
        config = {**request.run_config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        return job.execute_in_process(
            config, self.instance, tags=request.tags, asset_selection=request.asset_selection, **options
        )

    def run(self, name, **options):
        """Tick once, run what was asked for, and return the cuts that were read."""
        results = [self.execute(request, **options) for request in self.tick(name)]
        events = [event for result in results for event in result.get_asset_materialization_events()]
        self.launched = [result.job_def.name for result in results]
        return sorted(event.partition for event in events if event.asset_key.path == ["cleaned_signals"])

    def follow_the_plan(self):
        """Return the jobs that followed a retraining or an experiment."""
        jobs = []
        while self.run("plan_continues", raise_on_error=False) or self.launched:
            jobs += self.launched
        return jobs
