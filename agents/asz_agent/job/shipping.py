"""Ships while a command runs, flushes after it, and saves what is left as a bundle.

The state is in memory, so jobs can run side by side, and beside an installed agent.
"""

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from asz_agent.atomic import atomic_write
from asz_agent.daemon import CLOSE_SECONDS
from asz_agent.loop import Loop
from asz_agent.reading.files import file_stat
from asz_agent.settings import AgentSettings
from asz_agent.shipping.bundle import write_bundle
from asz_agent.shipping.client import Client
from asz_agent.state import load_snapshot, save_snapshot
from asz_proto.session_data_pb2 import SHAPE_ROWS, SessionData

# File systems stamp files with a clock that lags by a few milliseconds.
_CLOCK_LAG_SECONDS = 0.02


def ship_during(settings: AgentSettings, wait: Callable[[], object], started: float, bundle_dir: Path) -> str | None:
    """Ships until `wait` returns at the command's end. Returns a message if not everything was acknowledged."""

    def is_of_this_job(batch: SessionData) -> bool:
        """Says whether a batch changed during this job.

        A long-lived machine also holds the sessions of other jobs and people.
        """
        # A database's file changes for all of its sessions. A copied file keeps its old modification time.
        stat = None if batch.shape == SHAPE_ROWS else file_stat(batch.path)
        return max(batch.modified_ms / 1000, stat.st_ctime if stat else 0) >= started - _CLOCK_LAG_SECONDS

    settings = replace(settings, ephemeral=settings.ephemeral is not False)
    cache, ended = settings.state_dir / "seen-files.zst", threading.Event()
    with contextlib.ExitStack() as cleanup:
        client = Client(settings)
        state = cleanup.enter_context(contextlib.closing(load_snapshot(cache)))
        loop = Loop(settings, state, client, settings.state_dir / "refused", is_of_this_job)
        cleanup.callback(loop.close, CLOSE_SECONDS)
        cleanup.callback(client.close)

        def end_with_the_command() -> None:
            wait()
            ended.set()
            loop.wake()

        threading.Thread(target=end_with_the_command, daemon=True).start()
        loop.run(follow=True, stop=ended, observe=lambda _: None)
        if loop.flush(settings.flush_timeout):
            save_snapshot(state, cache)
            return None
        cause = loop.agent.delivery.last_failure or f"the flush_timeout of {settings.flush_timeout:g} s has passed"
        saved = _save(filter(is_of_this_job, loop.agent.take_unsent()), bundle_dir)
    return f"Not everything was sent ({cause}). {saved}"


def _save(batches: Iterator[SessionData], folder: Path) -> str:
    if (first := next(batches, None)) is None:
        return "The unsent data is older than this job, and stays in its files."
    path = folder / f"asz-unsent-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.asz"
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, overwrite=False) as file:
        write_bundle(file, itertools.chain([first], batches))
    return f"The rest is in {path}, which `asz import` reads."
