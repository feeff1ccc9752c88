"""Collects into a real store without starting a process, for tests that do so hundreds of times."""

import threading

from asz_collector.core.settings import Settings
from asz_collector.pipeline.local import collect_into
from asz_collector.pipeline.worker import Pipeline
from asz_collector.queries.parameters import Filters
from asz_collector.queries.stats import stats
from asz_collector.queries.view import viewing
from asz_collector.store import open_store
from asz_collector.upkeep.verifying import verify


class Desk:
    def __init__(self, home):
        self.projects, self.codex = home / "claude" / "projects", home / "codex"
        self.settings = Settings(host="desk", roots={"claude-code": (self.projects.parent,), "codex": (self.codex,)})
        self.store = open_store(home / "store")
        self.restart()

    def restart(self):
        self.pipeline = Pipeline(self.store, self.settings)

    def land(self):
        collect_into(self.pipeline, self.settings, False, threading.Event(), lambda *_: None)

    def collect(self):
        self.land()
        self.pipeline.drain()

    def stats(self, by=None, **filters):
        with viewing(self.store, self.settings) as view:
            return stats(view, Filters(**filters), by)

    def problems(self):
        return verify(self.store, self.pipeline.rules).problems

    def close(self):
        self.store.close()
