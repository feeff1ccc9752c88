"""How the agent waits for work, and in which order it takes it."""

import contextlib
import queue
import time

from asz_agent import watcher
from asz_agent.backlog import Backlog, Due


def test_the_newest_session_comes_first_with_all_its_files():
    found = [(1, "old", "old/main"), (2, "new", "new/child"), (5, "middle", "middle/main"), (9, "new", "new/main")]

    with contextlib.closing(Backlog()) as backlog:
        for due in backlog.newest_first(Due(*it, unread=10, live=False) for it in found):
            backlog[due.name] = due.unread
        backlog["new/child"] = 3
        del backlog["middle/main"]

        assert list(backlog.items()) == [("new/child", 3), ("new/main", 10), ("old/main", 10)]
        assert len(backlog) == 3
        assert list(backlog.newest_first([])) == []


def test_a_watcher_that_has_gone_idle_still_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_IDLE_AFTER_MS", 50)
    reports, path = queue.SimpleQueue(), tmp_path / "session.jsonl"

    with contextlib.closing(watcher.Watcher([str(tmp_path)], reports.put)):
        assert reports.get(timeout=30) is None
        time.sleep(0.5)
        path.write_text("{}\n")

        assert reports.get(timeout=30) == {str(path)}
