"""Declares the `asz mcp` command."""

from pathlib import Path

import click

from asz_collector.cli import common


@click.command()
@common.settings_options
@common.url_option
def mcp() -> None:
    """Lets a coding agent ask about past work. It is an MCP server on standard input and output."""
    from msgspec.structs import replace

    from asz_collector.mcp.server import serve

    settings = common.asking_settings()
    if "://" not in settings.store:
        settings = replace(settings, store=str(Path(settings.store).expanduser().absolute()))
    serve(settings)


COMMANDS = (mcp,)
