"""Declares the `asz shard` command."""

import click

from asz_collector.cli import common, upkeep
from asz_collector.cli.common import settings_options
from asz_collector.rendering import terminal


@click.command()
@settings_options
@click.option(
    "--shards",
    type=click.IntRange(1, 1024),
    default=32,
    show_default=True,
    help="The number of shards, which limits how many workers can be used. It counts only on the first run.",
)
def shard(shards: int) -> None:
    """Spreads a PostgreSQL store over a Citus cluster, by owner.

    Stop the collectors first. After an interruption, run it again.
    """
    from asz_collector.pipeline import rebuilding
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep import sharding

    with common.writing() as (store, settings):
        if sharding.needs_rebuild(store):
            terminal.note("The search index is from an older version, so the store is rebuilt first.")
            pipeline = Pipeline(store, settings, apply_rules=False)
            rebuilding.rebuild(store, pipeline.rules)
            upkeep.assemble(pipeline)
        workers = sharding.shard(store, shards, lambda table, number, total: terminal.note(f"{number}/{total} {table}"))
    terminal.note(f"The store is sharded. Its workers are {', '.join(workers)}.")


COMMANDS = (shard,)
