"""What a collector does when many people write at once."""

import pytest
from sqlalchemy import func, select

from asz_collector.core.settings import Settings
from asz_collector.ingest import landing
from asz_collector.pipeline.worker import Pipeline
from asz_collector.pipeline.working import DEFER_CHECKS_JOBS
from asz_collector.store import open_store, queue
from asz_collector.store.schema.structure import sessions
from asz_collector.upkeep.verifying import verify
from asz_proto.ingest_pb2 import Receipt
from samples.claude import Session, encode
from tests.support.landing import batch


@pytest.fixture
def store(any_store):
    with open_store(any_store.store) as store:
        yield store


def test_owners_with_the_same_host_and_session_stay_apart_in_one_commit(store):
    ada = Session().talk("One.")
    bob = Session(id=ada.id).talk("Another.").talk("And more.")
    owned = [("ada", landing.check(batch(ada))), ("bob", landing.check(batch(bob)))]

    for _ in range(2):
        with store.write(["ada", "bob"]) as connection:
            receipts = landing.Landing(store, connection).batches(owned)
        assert [(it.outcome, it.state.size) for it in receipts] == [(Receipt.STORED, len(it.data)) for _, it in owned]

    pipeline = Pipeline(store, Settings())
    pipeline.drain()
    verdict = verify(store, pipeline.rules)
    assert (verdict.sessions, verdict.pending, verdict.problems) == (2, 0, [])


def test_a_session_that_keeps_waiting_gets_ahead_of_a_newer_one(store):
    waiting, offset = Session(), 0
    for second in range(1, 4):
        landing.land(store, "ada", [batch(waiting.talk("More."), offset, second * 1000)])
        offset = len(encode(waiting.lines))
    landing.land(store, "bob", [batch(Session().talk("New."), modified_ms=4000)])

    assert [job.key.owner for job in queue.take(store, 1)] == ["ada"]


@pytest.mark.parametrize("restarts", [False, True])
def test_checks_that_a_busy_collector_puts_off_are_made_up_for(store, monkeypatch, restarts):
    pipeline, offsets = Pipeline(store, Settings()), {Session().talk("Hello."): 0 for _ in range(DEFER_CHECKS_JOBS)}

    def all_write(add):
        for session, offset in offsets.items():
            add(session)
            landing.land(store, "ada", [batch(session, offset)])
            offsets[session] = len(encode(session.lines))
        pipeline.work_once(patient=True)

    def standing():
        with store.read() as connection:
            return queue.length(connection), connection.scalar(select(func.sum(sessions.c.findings)))

    all_write(lambda session: session.talk("Once."))
    all_write(lambda session: session.talk("Twice."))
    all_write(lambda session: [session.tool("Bash", {"command": "make"}, "no", error=True) for _ in range(3)])
    assert not pipeline.work_once(patient=True)
    assert standing() == (DEFER_CHECKS_JOBS, 0)

    monkeypatch.setattr(queue, "QUIET_MS", -1000)
    pipeline = Pipeline(store, Settings()) if restarts else pipeline
    pipeline.work_once(patient=True)

    assert standing() == (0, DEFER_CHECKS_JOBS)
    assert verify(store, pipeline.rules).problems == []
