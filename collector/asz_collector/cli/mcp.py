"""`asz mcp`."""

import functools
import importlib.util
import os
from pathlib import Path

import click

from asz_collector.cli import common


@click.command()
@common.settings_options
@click.option("--url", envvar="ASZ_URL", help="Ask a team's collector at its pages' address, with ASZ_TOKEN.")
def mcp(url: str | None) -> None:
    """Lets a coding agent ask about past work. It is an MCP server on standard input and output.

    It never reads ./asz.yaml, since a client starts it in whatever repository is open.
    """
    if not importlib.util.find_spec("mcp"):
        raise click.ClickException("this needs the extra `mcp`: pip install 'asz[mcp]'")
    import platformdirs
    from msgspec.structs import replace

    from asz_collector.mcp.collector import Collector
    from asz_collector.mcp.freshness import Freshness, with_vectors
    from asz_collector.mcp.server import server
    from asz_collector.mcp.tools import History
    from asz_collector.web import direct

    own_file = platformdirs.user_config_path("asz", appauthor=False) / "asz.yaml"
    options = click.get_current_context().meta.setdefault("settings", {})
    options.setdefault("config", own_file if own_file.is_file() else Path(os.devnull))
    settings = common.settings()
    if url:
        collector = Collector(url, settings.token, settings.allow_cleartext_token)
        server(History(collector, collector.url)).run()
        return
    if "://" not in settings.store:
        settings = replace(settings, store=str(Path(settings.store).expanduser().absolute()))
    # A worker process would import from the folder that it starts in.
    os.chdir(Path.cwd().anchor)
    site = f"http{'s' * bool(settings.tls_cert)}://{settings.http}"
    api = with_vectors(functools.partial(direct.get, settings), settings)
    server(History(api, site), Freshness(settings)).run()


COMMANDS = (mcp,)
