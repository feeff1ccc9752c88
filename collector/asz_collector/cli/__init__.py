"""The `asz` command. Each command imports what it needs when it runs, so that `asz --help` is quick."""

import click

from asz_collector.cli import (
    access,
    alerts,
    annotating,
    collecting,
    comparing,
    doctor,
    judging,
    mcp,
    people,
    prices,
    reading,
    searching,
    sharding,
    sharing,
    showing,
    totals,
    upkeep,
    work,
)
from asz_collector.cli.common import settings_options
from asz_collector.cli.grouping import CommandsByJob
from asz_collector.core import garbage


@click.group(cls=CommandsByJob, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="asz")
@settings_options
def main() -> None:
    """Collects what AI agents did, and assembles it into conversations to replay, search and measure.

    Start with `asz view`.
    """
    garbage.collect_seldom()


for module in (
    *(collecting, doctor, reading, searching, showing, mcp, work, totals, prices, annotating, judging, comparing),
    *(sharing, upkeep, access, people, alerts, sharding),
):
    for command in module.COMMANDS:
        main.add_command(command)
