"""`asz-agent` as a process: one to a state folder, stopped by a signal, and outliving trouble with its own disk."""

import contextlib
import os
import signal
import sqlite3
import threading

import filelock

from asz_agent import footprint
from asz_agent.agent import Agent, version
from asz_agent.logs import log
from asz_agent.loop import Loop
from asz_agent.reading import discovery
from asz_agent.reading.files import explain
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import Client
from asz_agent.state import StateError, is_damage, open_state, set_aside
from asz_agent.status import StatusFile, state_lock

# `asz-agent status` takes the lock for a moment.
_LOCK_SECONDS = 1
_DISK_RETRY_SECONDS = 10


def run(settings: AgentSettings, *, follow: bool) -> bool:
    """Returns False if a signal ended it."""
    footprint.do_without_rich()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    path = settings.state_dir / "state.db"
    with _lock(settings):
        while not stop.is_set():
            try:
                _run_until_trouble(settings, follow, stop)
                break
            except sqlite3.Error as error:
                if is_damage(error):
                    set_aside(path)
                elif follow:
                    log.error("the state cannot be written, so reading waits", path=str(path), error=str(error))
                    stop.wait(_DISK_RETRY_SECONDS)
                else:
                    raise StateError(f"{path}: {error}") from None
    return not stop.is_set()


def _lock(settings: AgentSettings) -> contextlib.AbstractContextManager[object]:
    try:
        settings.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return state_lock(settings.state_dir).acquire(_LOCK_SECONDS)
    except filelock.Timeout:
        raise StateError(f"another asz-agent is using {settings.state_dir}") from None
    except OSError as error:
        raise StateError(f"cannot use the state folder {settings.state_dir}: {explain(error)}") from None


def _run_until_trouble(settings: AgentSettings, follow: bool, stop: threading.Event) -> None:
    sink = Client(settings)
    status = StatusFile(settings.state_dir, settings.collector)
    with contextlib.ExitStack() as cleanup:
        state = cleanup.enter_context(contextlib.closing(open_state(settings.state_dir / "state.db")))
        loop = Loop(settings, state, sink, settings.state_dir / "refused")
        cleanup.callback(loop.close)
        cleanup.callback(sink.close)
        cleanup.callback(status.write, loop.agent)
        log.info("started", version=version(), collector=settings.collector, host=settings.host)
        places = [folder.path for folder in loop.agent.scanner.folders]
        places += [path for _, path in discovery.databases(settings)]

        def observe(agent: Agent) -> None:
            if places and (agent.status().sources or any(map(os.path.exists, places))):
                places.clear()
                agent.problems.clear("sources")
            status.refresh(agent)

        if not any(map(os.path.exists, places)):
            looked = ", ".join(places) or "nothing, since every runtime is off"
            loop.agent.problems.report("sources", f"no folder to read; set `roots` if yours is not among: {looked}")
        loop.run(follow=follow, stop=stop, observe=observe)
        acknowledged, total = loop.agent.progress
        log.info("stopped", acknowledged_bytes=acknowledged, lag_bytes=total - acknowledged)
