"""Chooses who answers a command or an MCP tool."""

import contextlib
from collections.abc import Iterator

from asz_collector.core.settings import Settings
from asz_collector.queries.client import Client, LocalClient


@contextlib.contextmanager
def connect(settings: Settings) -> Iterator[Client]:
    """The collector at `url` if that is set. Nothing ever falls back from it to the local store."""
    client: Client
    if settings.url:
        from asz_collector.queries.remote import RemoteClient

        client = RemoteClient(settings)
    else:
        client = LocalClient(settings)
    with client.closing:
        yield client
