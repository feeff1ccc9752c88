"""A fault never looks like health, and an answer that is incomplete says so."""

import os
import resource
import signal
from pathlib import Path

import pytest

from asz_collector.core import supervisor
from asz_collector.core.settings import Settings
from asz_collector.core.supervisor import Faults, Supervisor, Task
from asz_collector.evidence import reading
from asz_collector.pipeline import rebuilding
from asz_collector.pipeline.local import LocalSink
from asz_collector.pipeline.worker import Pipeline
from asz_collector.queries import store_status
from asz_collector.queries.view import viewing
from asz_collector.store import open_store, postgres, queue
from asz_collector.upkeep.damage import note_damage
from samples.claude import Session
from samples.processes import eventually
from tests.support.disks import small_disk
from tests.support.evidence import damage
from tests.support.inprocess import Desk

# It makes the queue, and a feature's task, fail while a file of that name is in the home folder.
SABOTAGE = """
import os
from asz_collector.projections import embeddings
from asz_collector.features.search import task
from asz_collector.store import queue

def sabotaged(function, name):
    return lambda *a, **k: int("Private words.") if os.path.exists(name) else function(*a, **k)

queue.take, embeddings.is_wanted = sabotaged(queue.take, "assembly"), sabotaged(embeddings.is_wanted, "feature")
task.REST_SECONDS = task.RETRY_SECONDS = 0.1
"""


def large_session(talks):
    session = Session()
    for _ in range(talks):
        session.talk("More.", os.urandom(100_000).hex(" ", 500))
    return session


def test_a_task_is_restarted_with_pauses_that_grow_to_a_limit(monkeypatch):
    faults, pauses, seen = Faults(), [], []
    outcomes = iter([*[ValueError("Private words.")] * 5, 7, OSError()])

    def turn(_):
        seen.append([it.reason for it in faults.current()])
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    running = Supervisor(faults, [Task("testing", turn, retry_seconds=1)])
    monkeypatch.setattr(running.stopping, "wait", lambda seconds: pauses.append(seconds) or len(pauses) > 7)
    with running:
        eventually(lambda: len(pauses) > 7)

    assert pauses == [0, 1, 2, 4, 8, 8, 7, 1]
    assert [len(it) for it in seen] == [0, 1, 1, 1, 1, 1, 0]
    assert seen[1][0].startswith("ValueError in turn, line")
    monkeypatch.setattr(supervisor, "now_ms", lambda: 1 << 60)
    assert faults.current() == []


def test_failing_background_work_shows_everywhere_and_recovers(laptop):
    (laptop.home / "sitecustomize.py").write_text(SABOTAGE)
    server = laptop.view(PYTHONPATH=f"{laptop.home}:{laptop.env.get('PYTHONPATH', '')}")
    ports = ("--http", server.http, "--grpc", server.grpc, "--otlp-http", server.otlp_http)
    (laptop.home / "feature").touch()
    eventually(lambda: server.get("/readyz").get("failing") == ["indexing for search by meaning"])
    assert "incomplete" not in server.get("/api/stats")

    (laptop.home / "assembly").touch()
    eventually(lambda: server.request("/readyz").status == 503)
    Session().talk("Hello.").write(laptop.projects)
    assert "assembly is failing" in server.get("/api/stats")["incomplete"]
    assert b"ValueError in" in server.request("/").body
    eventually(lambda: "Assembly is failing" in laptop.asz("status").stdout)
    # The doctor reads the faults in the store, which the server writes once a second.
    eventually(lambda: "assembly is failing: ValueError in" in laptop.asz("doctor", *ports, status=1).stdout)
    assert "Private words" not in laptop.log.read_text()

    for name in ("assembly", "feature"):
        (laptop.home / name).unlink()
    server.await_totals(sessions=1)
    eventually(lambda: server.request("/readyz").json() == {"status": "ready"})
    eventually(lambda: laptop.json("status")["faults"] == [])
    assert server.stop() == 0


def test_a_view_on_a_full_disk_says_so(laptop):
    server = laptop.view(wrapper=small_disk(Path(laptop.store), "3m"))
    large_session(40).write(laptop.projects)
    eventually(lambda: server.request("/readyz").status == 503)

    eventually(lambda: b"is full" in server.request("/").body)
    assert "is failing" in server.get("/api/sessions")["incomplete"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process's files")
def test_a_collector_that_cannot_store_is_not_ready_and_the_doctor_asks_it(central, laptop):
    server = central.serve()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    large_session(20).write(laptop.projects)
    laptop.follow(server)
    eventually(lambda: server.request("/readyz").status == 503)

    ports = ("--http", server.http, "--grpc", server.grpc, "--otlp-http", server.otlp_http)
    eventually(lambda: "not ready: failing: storing new data" in central.asz("doctor", *ports, status=None).stdout)


def interrupt_a_rebuild(machine):
    with open_store(machine.store) as store:
        rebuilding.rebuild(store, Pipeline(store, Settings()).rules)


def test_after_an_interrupted_rebuild_answers_say_that_they_are_incomplete(any_store):
    any_store.collect(Session().talk("One."), Session().talk("Two."))
    assert "incomplete" not in any_store.json("stats")
    interrupt_a_rebuild(any_store)

    assert "2 sessions still to be assembled" in any_store.json("stats")["incomplete"]
    for command in (["list"], ["stats"], ["search", "One"], ["errors"]):
        assert "`asz collect --once` finishes" in any_store.asz(*command).stderr
    any_store.collect()
    assert "incomplete" not in any_store.json("stats")


def test_after_an_interrupted_first_collect_answers_say_that_they_are_incomplete(laptop, monkeypatch):
    large_session(10).write(laptop.projects)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with it ignored.
    with monkeypatch.context() as patched:
        patched.setattr(LocalSink, "ship", lambda *_: signal.raise_signal(signal.SIGINT) or [])
        laptop.asz("collect", "--once", status=1)

    assert "only partly read" in laptop.asz("list").stderr
    laptop.collect()
    assert "incomplete" not in laptop.json("list")


def test_the_ordinary_lag_of_a_live_session_is_not_mentioned(tmp_path, monkeypatch):
    def incompleteness(seconds_later):
        monkeypatch.setattr(store_status, "now_ms", lambda: round(1000 * (path.stat().st_mtime + seconds_later)))
        with viewing(desk.store, desk.settings) as view:
            return store_status.incompleteness(view)

    desk = Desk(tmp_path)
    path = Session().talk("Live.").write(desk.projects)
    desk.land()

    assert incompleteness(1) is None
    assert "1 session still to be assembled" in incompleteness(30)
    desk.close()


def test_a_collect_takes_over_the_jobs_that_a_killed_process_had_leased(new_machine, cluster, monkeypatch):
    desk = new_machine("desk", cluster.new_database())
    desk.collect(Session().talk("One."), Session().talk("Two."))
    interrupt_a_rebuild(desk)
    monkeypatch.setattr(postgres, "LEASE_MS", 3000)
    with open_store(desk.store) as store:
        assert len(queue.take(store, 10)) == 2
    desk.collect()

    assert (desk.json("status")["pending"], desk.json("stats")["sessions"]) == (0, 2)


def test_damage_that_a_worker_process_meets_is_recorded(laptop):
    session = Session()
    for word in ("dugong", "axolotl"):
        laptop.collect(session.talk(f"A {word}."))
    damage(laptop, "axolotl")
    with open_store(laptop.store) as store:
        pipeline = Pipeline(store, Settings(workers=1, idle_gap=1))
        reading.noticed_damage.clear()
        pipeline.pool.start()
        pipeline.pool.dismiss()
        pipeline.pool.join()
        note_damage(store)

    assert laptop.json("status")["damaged_sources"] == 1
