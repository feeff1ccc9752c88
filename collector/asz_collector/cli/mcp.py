"""`asz mcp`."""

import importlib.util
import os
from pathlib import Path

import click

from asz_collector.cli import common


@click.command()
@common.settings_options
@common.url_option
def mcp() -> None:
    """Lets a coding agent ask about past work. It is an MCP server on standard input and output.

    It never reads ./asz.yaml, since a client starts it in whatever repository is open.
    """
    if not importlib.util.find_spec("mcp"):
        raise click.ClickException("this needs the extra `mcp`: pip install 'asz[mcp]'")
    import platformdirs
    from msgspec.structs import replace

    from asz_collector.mcp.server import serve

    own_file = platformdirs.user_config_path("asz", appauthor=False) / "asz.yaml"
    options = click.get_current_context().meta.setdefault("settings", {})
    options.setdefault("config", own_file if own_file.is_file() else Path(os.devnull))
    settings = common.asking_settings()
    if "://" not in settings.store:
        settings = replace(settings, store=str(Path(settings.store).expanduser().absolute()))
    serve(settings)


COMMANDS = (mcp,)
