"""A process that takes assembly over from a busy collector, whose one interpreter the requests then have alone."""

import contextlib
import signal
from typing import TYPE_CHECKING

from asz_collector.core.errors import StoreError
from asz_collector.core.settings import Settings
from asz_collector.pipeline.rounds import Round

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


class Deputy:
    """It works only when asked, and ends when its pipe closes. What it leaves undone is still in the queue."""

    def __init__(self, settings: Settings) -> None:
        import multiprocessing

        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(settings, far_end), daemon=True)
        with far_end:
            self._process.start()

    def work_once(self) -> list[Round]:
        """Returns the rounds that it wrote, without their rows. Raises OSError or EOFError if it has died."""
        self._pipe.send(None)
        answer: list[Round] | str = self._pipe.recv()
        if isinstance(answer, str):
            raise StoreError(answer)
        return answer

    def close(self) -> None:
        self._pipe.close()
        self._process.join()


def _serve(settings: Settings, pipe: "Connection") -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    from asz_agent import logs
    from asz_collector.core import garbage
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.store import open_store

    garbage.collect_seldom()
    logs.configure(settings.log_level)
    with contextlib.suppress(StoreError, OSError, EOFError), open_store(settings.store) as store:
        pipeline, written = Pipeline(store, settings), list[Round]()
        pipeline.listeners.append(written.extend)
        while True:
            pipe.recv()
            try:
                pipeline.work_once(patient=True)
                pipe.send([Round(it.job, emptied=it.emptied, error=it.error, seconds=it.seconds) for it in written])
            except StoreError as error:
                pipe.send(str(error))
            written.clear()
