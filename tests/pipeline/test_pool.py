"""Under load, the work is shared with other processes."""

import threading

import psutil
import pytest

from asz_collector.core.settings import Settings
from asz_collector.pipeline import pool
from asz_collector.pipeline.local import collect_into
from asz_collector.pipeline.worker import BUSY_JOBS, Pipeline
from asz_collector.store import open_store
from asz_collector.upkeep.verifying import verify
from samples.claude import Session
from samples.processes import eventually

SESSIONS = 4 * BUSY_JOBS


def land(pipeline, machine, count):
    for number in range(count):
        Session().talk(f"Question {number}.").write(machine.projects)
    settings = Settings(host="desk", roots={"claude-code": (machine.projects.parent,)})
    collect_into(pipeline, settings, False, threading.Event(), lambda *_: None)


def workers_of(process):
    return [it for it in process.children() if "asz_collector.pipeline.process" in it.cmdline()]


@pytest.fixture
def pipeline(store):
    pipeline = Pipeline(store, Settings(workers=2))
    yield pipeline
    pipeline.pool.join(at_once=True)


def assert_whole(pipeline):
    verdict = verify(pipeline.store, pipeline.rules)
    assert (verdict.sessions, verdict.pending, verdict.problems) == (SESSIONS, 0, [])


def test_three_processes_give_what_one_gives_and_each_round_is_told_once(any_store, pipeline, rounds):
    told = []
    pipeline.listeners.append(told.extend)
    pipeline.use_second_core(2)
    eventually(lambda: len(pipeline.pool.ready) == 2)
    land(pipeline, any_store, SESSIONS)
    eventually(lambda: told)
    pipeline.finish()

    assert len(rounds) < len(told) == SESSIONS
    assert not workers_of(psutil.Process())
    assert_whole(pipeline)


def test_a_worker_that_dies_with_its_jobs_loses_nothing(any_store, pipeline):
    pipeline.use_second_core()
    eventually(lambda: pipeline.pool.ready)
    (worker,) = workers_of(psutil.Process())
    worker.suspend()
    land(pipeline, any_store, SESSIONS)
    keys = [job.key for job in eventually(lambda: list(pipeline._scheduler._under_way.values()))]
    assert not any(map(pipeline.pool.leaves, keys))

    worker.kill()
    pipeline.finish()
    assert_whole(pipeline)


def test_a_dismissed_worker_ends_once_the_queue_is_empty(any_store, pipeline):
    land(pipeline, any_store, SESSIONS)
    pipeline.pool.start()
    pipeline.pool.dismiss()
    pipeline.pool.join()
    assert_whole(pipeline)


def test_an_idle_worker_ends(laptop, monkeypatch):
    monkeypatch.setattr(pool, "PERIOD_SECONDS", 0.5)
    with open_store(laptop.store) as store:
        (pipeline := Pipeline(store, Settings(workers=1))).use_second_core()
        assert workers_of(psutil.Process())
        pipeline.pool.join()
    assert not workers_of(psutil.Process())


def test_a_collector_starts_workers_only_under_load_and_counts_their_rounds(any_store, store, new_machine):
    any_store.configure(workers=1)
    server, laptop = any_store.serve(), new_machine("laptop")
    collector = psutil.Process(server.process.pid)
    Session().talk("Hello.").write(laptop.projects)
    laptop.ship(server)
    server.await_totals(sessions=1)
    assert not workers_of(collector)

    land(Pipeline(store, Settings()), any_store, SESSIONS)
    server.await_totals(sessions=SESSIONS + 1)
    (worker,) = workers_of(collector)
    eventually(lambda: f'asz_rounds_total{{outcome="done"}} {SESSIONS + 1}'.encode() in server.request("/metrics").body)

    worker.kill()
    Session().talk("Still there?").write(laptop.projects)
    laptop.ship(server)
    server.await_totals(sessions=SESSIONS + 2)
