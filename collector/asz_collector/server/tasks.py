"""Lists the background tasks of a running collector, besides the pipeline's own.

To add one to a feature, write `tasks(store, settings)` in `features/NAME/task.py`. It yields `Task` objects.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from asz_collector import features
from asz_collector.core.supervisor import Task
from asz_collector.pipeline.local import collect_into
from asz_collector.upkeep import task as upkeep
from asz_collector.web.services import Services


def all_tasks(services: Services) -> Iterator[Task]:
    """Yields every task. It must be called on the server's event loop."""
    store, settings = services.store, services.settings
    yield _on_event_loop("updating open pages", services.changes.watch)
    yield _on_event_loop("recording the use of tokens", lambda: services.gate.usage.run(settings.audit_retention))
    yield from upkeep.tasks(store, settings)
    for module in features.modules_named("task"):
        yield from module.tasks(store, settings)
    if local := services.local:

        def read_files(stopping: threading.Event) -> float:
            collect_into(services.pipeline, settings, True, stopping, local.note_progress)
            return 0

        yield Task("reading local files", read_files, retry_seconds=1, essential=True)


def _on_event_loop(name: str, run: Callable[[], Coroutine[Any, Any, None]]) -> Task:
    """Makes a task of a coroutine that runs until the event loop ends."""
    loop = asyncio.get_running_loop()

    def turn(_: threading.Event) -> float:
        asyncio.run_coroutine_threadsafe(run(), loop).result()
        return 0

    return Task(name, turn, retry_seconds=1, waits_at_shutdown=False)
