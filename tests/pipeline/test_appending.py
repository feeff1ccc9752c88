"""Rounds of sessions that are being written."""

import gc
import weakref

from sqlalchemy import Engine, event, select

from asz_collector.core.settings import Settings
from asz_collector.ingest import landing
from asz_collector.pipeline import cache
from asz_collector.pipeline.live import LiveSession
from asz_collector.pipeline.worker import Pipeline
from asz_collector.store.schema.structure import sessions
from asz_collector.upkeep.verifying import verify
from samples.claude import Session, encode
from tests.support.landing import batch


class Writers:
    def __init__(self, store, count):
        self.store, self.pipeline = store, Pipeline(store, Settings())
        self.offsets = {Session().talk("Hello."): 0 for _ in range(count)}
        for _ in range(3):
            self.append(lambda session: session.talk("More."))
            self.pipeline.drain()

    def append(self, add):
        for session, offset in self.offsets.items():
            add(session)
            landing.land(self.store, "ada", [batch(session, offset)])
            self.offsets[session] = len(encode(session.lines))


def statements_of(work):
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        work()
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    return len(seen)


def test_the_new_lines_of_many_sessions_take_no_more_statements_than_those_of_one(store):
    def statements(count):
        writers, calls = Writers(store, count), {}
        additions = (
            lambda session: calls.update({session: session.request("Bash", {"command": "make"})}),
            lambda session: session.result(calls[session], "It is built."),
            lambda session: session.reply("The build works."),
            lambda session: session.reply("So we are done."),
        )
        counts = []
        for add in additions:
            writers.append(add)
            counts.append(statements_of(writers.pipeline.work_once))
        assert verify(store, writers.pipeline.rules).problems == []
        return counts

    assert statements(5) == statements(1)


def test_a_title_that_came_before_its_record_is_taken_when_that_is_appended(store):
    writers = Writers(store, 1)
    (named,) = writers.offsets
    named.talk("The last question.")
    holder = Session()
    holder.lines.append({"type": "summary", "summary": "Tidying the shop", "leafUuid": named.lines[-1]["uuid"]})
    landing.land(store, "ada", [batch(holder.talk("Something else."))])
    writers.pipeline.drain()

    writers.append(lambda session: None)
    writers.pipeline.drain()

    with store.read() as connection:
        assert connection.scalar(select(sessions.c.title).where(sessions.c.native_id == named.id)) == "Tidying the shop"
    assert verify(store, writers.pipeline.rules).problems == []


def test_a_session_that_leaves_the_cache_is_freed_without_the_cycle_collector(store, monkeypatch):
    """The collector seldom searches for cycles, so one would keep many sessions of a backfill in memory."""
    structures, begin = [], LiveSession.begin

    def noting(session, connection):
        begin(session, connection)
        structures.append(weakref.ref(session.structure))

    monkeypatch.setattr(LiveSession, "begin", noting)
    monkeypatch.setattr(cache, "OTHER_STEPS", 0)
    for _ in range(3):
        landing.land(store, "ada", [batch(Session().talk("Hello."))])
    pipeline = Pipeline(store, Settings())
    gc.disable()
    try:
        pipeline.drain()
        assert [it() is None for it in structures] == [True, True, False]
    finally:
        gc.enable()
