"""Runs the agent inside another program. `asz view` and `asz collect` read local files through it."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from asz_agent.agent import Agent
from asz_agent.loop import Loop
from asz_agent.reading import discovery
from asz_agent.reading.files import file_stat
from asz_agent.settings import AgentSettings, Unset
from asz_agent.sink import Sink
from asz_agent.state import load_snapshot, open_state, save_snapshot

# The spool is in memory here, and only keeps reading ahead of storing.
_SPOOL_MIB = 16


def collect(
    settings: AgentSettings,
    sink: Sink,
    *,
    follow: bool,
    stop: threading.Event,
    progress: Callable[[int, int], None] | None = None,
    cache_dir: Path | None = None,
) -> None:
    """Reads local files into `sink` until `stop` is set or, without `follow`, until the sink has everything.

    The sink is called from one other thread. Without `follow`, a sink that stays unavailable raises `Unavailable`.
    `progress` gets the bytes done and the total. With `cache_dir`, the next run does not hash unchanged files again.
    """
    cache = cache_dir / "seen-files.zst" if cache_dir else None
    reported: tuple[int, int] | None = None

    def observe(agent: Agent) -> None:
        nonlocal reported
        if progress and agent.delivery.has_tried and agent.progress != reported:
            reported = agent.progress
            progress(*reported)

    with contextlib.closing(load_snapshot(cache) if cache else open_state(None)) as state:
        with contextlib.closing(Loop(replace(settings, spool_mib=_SPOOL_MIB), state, sink)) as loop:
            loop.run(follow=follow, stop=stop, observe=observe)
        if cache:
            save_snapshot(state, cache)


def keeping_host(settings: AgentSettings, stored: Iterable[tuple[str, str]]) -> AgentSettings:
    """Returns the settings with the host name under which a store has this machine's files, unless one is configured.

    `stored` are the hosts and paths of sources, newest first. Under a new name, everything would be stored again.
    """
    if not isinstance(settings.host, Unset):
        return settings
    folders = discovery.folders(settings)
    hosts = (host for host, path in stored if any(folder.holds(path) for folder in folders) and file_stat(path))
    return replace(settings, host=next(hosts, str(settings.host)))


def looked_in(settings: AgentSettings) -> list[tuple[str, Path, bool]]:
    """Returns each runtime's folders, and whether they exist."""
    return [(runtime.name, home, home.is_dir()) for runtime, home in discovery.homes(settings)]
