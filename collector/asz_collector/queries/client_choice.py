"""Chooses whether a collector or the local store answers a command or an MCP tool."""

import contextlib
from collections.abc import Iterator

from asz_collector.core.settings import Settings
from asz_collector.queries.client import Client, LocalClient


@contextlib.contextmanager
def connect(settings: Settings) -> Iterator[Client]:
    """Yields a client for the collector at `url`, or for the local store if that is unset. There is no fallback."""
    client: Client
    if settings.url:
        from asz_collector.queries.remote import RemoteClient

        client = RemoteClient(settings)
    else:
        client = LocalClient(settings)
    with client.closing:
        yield client
