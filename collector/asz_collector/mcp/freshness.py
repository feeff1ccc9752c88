"""Keeps the local store up to date for the tools, or says how old it is."""

import contextlib
import threading
import time

import filelock
from sqlalchemy import func, select

from asz_agent.logs import log
from asz_collector.core import figures
from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.errors import AszError
from asz_collector.core.settings import Settings
from asz_collector.pipeline import last_collect
from asz_collector.pipeline.local import collect_into
from asz_collector.pipeline.worker import Pipeline
from asz_collector.store import open_store
from asz_collector.store.base import Store
from asz_collector.store.schema.structure import sessions

# A tool waits this long for new files to be read, and then answers from what is stored.
WAIT_SECONDS = 10
# Scanning the files takes at most this share of the time.
BUSY_SHARE = 0.1


class Freshness:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._rest_until = 0.0
        self._warning: str | None = None

    def __call__(self) -> str | None:
        with self._lock:
            if not (self._thread and self._thread.is_alive()) and time.monotonic() >= self._rest_until:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()
        assert self._thread
        self._thread.join(WAIT_SECONDS)
        if self._thread.is_alive():
            return "Still reading the local files: the newest work may be missing."
        return self._warning

    def _run(self) -> None:
        began = time.monotonic()
        try:
            self._warning = self._catch_up()
        except Exception as error:
            log.warning("cannot catch up with the local files", error=type(error).__name__)
            cause = error if isinstance(error, AszError) else type(error).__name__
            self._warning = f"The store may be out of date: {cause}."
        self._rest_until = began + (time.monotonic() - began) / BUSY_SHARE

    def _catch_up(self) -> str | None:
        with open_store(self._settings.store, read_only=True) as store:
            if (allowed := last_collect.settings_of(store, self._settings)) is None:
                return _age(store)
            if last_collect.is_followed(store):
                return None
        with (
            open_store(allowed.store) as store,
            contextlib.suppress(filelock.Timeout),  # Another `asz mcp` is already doing it.
            last_collect.lock(store, "catching-up").acquire(timeout=WAIT_SECONDS),
        ):
            pipeline = Pipeline(store, allowed, apply_rules=False)
            collect_into(pipeline, allowed, False, threading.Event(), lambda *_: None, record=False)
            pipeline.finish()
        return None


def _age(store: Store) -> str:
    with store.read() as connection:
        last = connection.scalar(select(func.max(sessions.c.last_activity)))
    advice = "Run `asz collect --once` on this machine, so that asz knows which files it may read."
    if not last:
        return f"The store is empty. {advice}"
    days, rest = divmod(max(now_ms() - last, 0), 86_400_000)
    age = figures.counted(days, "day") if days else figures.duration(rest)
    return f"The store is {age} old: its newest activity is from {rfc3339(last)}. {advice}"
