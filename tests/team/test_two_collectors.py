import contextlib
import http.client
import signal
import urllib.request

from samples.processes import eventually
from samples.spans import Thread, post
from tests.support.histories import busy_session


def deliver(spans, *servers):
    """As an exporter behind a load balancer does."""

    def is_taken(server):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return post(server, spans).status == 200

    eventually(lambda: any(map(is_taken, servers)))


def test_a_killed_collector_and_a_database_restart_lose_nothing(cluster, new_machine):
    database = cluster.new_database()
    first, second = (new_machine(name, database).serve() for name in ("first", "second"))
    laptops = {new_machine(name): busy_session() for name in ("ada", "bob")}
    for laptop, server in zip(laptops, (first, second), strict=True):
        laptop.follow(server)
    thread, turns = Thread("trip"), []

    def work(*servers):
        for number in range(10):
            for laptop, session in laptops.items():
                session.talk("More.").write(laptop.projects)
            turns.append(thread.turn("Weather?", "Sunny."))
            for half in (turns[-1][:3], turns[-1][3:]) if servers else ():
                deliver(half, *servers[:: 1 if number % 2 else -1])

    work(first, second)
    first.stop(signal.SIGKILL)
    work(second)
    cluster.crash()
    try:
        work()
        assert (post(second, turns[-1]).status, second.request("/readyz").status) == (503, 503)
    finally:
        cluster.start()
    for turn in turns[-10:]:
        deliver(turn, second)
    first.start()
    work(first, second)

    calm = new_machine("calm")
    calm.collect(*laptops.values())
    undisturbed = calm.serve()
    deliver([span for turn in turns for span in turn], undisturbed)
    totals = undisturbed.settle()
    assert second.await_totals(steps=totals["steps"]) == first.settle() == totals
    assert first.machine.json("verify")["problems"] == []


def test_events_of_one_collector_name_what_another_took(cluster, new_machine):
    database = cluster.new_database()
    first, second = (new_machine(name, database).serve() for name in ("first", "second"))
    with urllib.request.urlopen(f"{first.url}/api/events", timeout=60) as events:
        post(second, Thread("elsewhere").turn("Weather?", "Sunny."))
        assert any(b"elsewhere" in line for line in events)


def test_sigterm_drains_and_metrics_count(central):
    server = central.serve()
    post(server, Thread("trip").turn("Weather?", "Sunny."))
    server.settle()
    assert b"asz_assembly_seconds_count 1.0" in server.request("/metrics").body
    with urllib.request.urlopen(f"{server.url}/api/events", timeout=60):
        assert server.stop() == 0
