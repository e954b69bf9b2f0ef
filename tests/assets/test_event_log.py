"""Events that were written in batches, as Dagster's own event log reads them."""

import dagster as dg

from toolwear_assets.home import Home

KEYS = ["a", "b", "c"]
MADE, PLANNED = dg.DagsterEventType.ASSET_MATERIALIZATION, dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED


@dg.multi_asset(
    specs=[dg.AssetSpec("made", skippable=True)],
    partitions_def=dg.StaticPartitionsDefinition(KEYS),
    backfill_policy=dg.BackfillPolicy.single_run(),
)
def made(context):
    with context.instance.event_log_storage.batch():
        for key in KEYS:
            yield dg.AssetMaterialization("made", partition=key, tags={"dagster/data_version": key.upper()})
        raise ValueError("the step fails with its events still held back")


def test_every_event_is_there_in_order_even_if_its_step_fails(tmp_path):
    home, tags = Home(tmp_path), {"dagster/asset_partition_range_start": "a", "dagster/asset_partition_range_end": "c"}
    with home.instance() as instance:
        run = dg.materialize([made], instance=instance, tags=tags, raise_on_error=False).run_id

    with dg.DagsterInstance.from_config(str(home.dagster)) as stock:
        versions = stock.event_log_storage.get_latest_tags_by_partition(made.key, MADE, ["dagster/data_version"])
        assert versions == {key: {"dagster/data_version": key.upper()} for key in KEYS}
        (latest,) = stock.fetch_materializations(made.key, limit=1).records
        assert stock.get_asset_records([made.key])[0].asset_entry.last_materialization_record == latest
        assert latest.partition_key == "c"
        kinds = [PLANNED, MADE, dg.DagsterEventType.STEP_FAILURE]
        logged = [event.dagster_event_type for event in stock.all_logs(run) if event.dagster_event_type in kinds]
        assert logged == [PLANNED] * 3 + [MADE] * 3 + kinds[2:]
