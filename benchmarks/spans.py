"""OTLP over HTTP, timed from the first request until all is assembled and searchable."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.figures import Figure
from benchmarks.resources import PeakMemory
from samples.processes import request
from samples.spans import SPANS_A_TURN, Thread, export_request

TURNS_A_REQUEST = 512 // SPANS_A_TURN  # The SDK's batch.


def otlp(bench):
    with bench.machine() as machine:
        server = machine.serve()
        threads = [Thread(f"thread-{number}") for number in range(1000)]
        yield Figure("1,000 threads of 3 turns", _rate(server, threads, 3), "spans/s", at_least=3000)
        long = Thread("long", window=8)
        _rate(server, [long], 1000)
        yield Figure("a thread that has 1,000 turns", _rate(server, [long], 1000), "spans/s", at_least=2000)


def overload(bench):
    with bench.machine() as machine:
        server = machine.serve()
        bodies = _bodies([Thread(f"thread-{number}") for number in range(6000)], 3, TURNS_A_REQUEST * 2)
        with PeakMemory(server.process.pid) as peak, ThreadPoolExecutor(len(bodies)) as senders:
            retries = sum(senders.map(lambda body: send(server, body), bodies))
            _expect_talks(server, 18_000)
    yield Figure(f"sent at once, by {len(bodies)} senders", sum(map(len, bodies)) / 10**6, "MB")
    yield Figure("told to retry", retries, "times")
    yield Figure("peak memory", peak.megabytes, "MB")


def _rate(server, threads, turns):
    bodies, before = _bodies(threads, turns, TURNS_A_REQUEST), server.get("/api/stats")["talks"]
    began = time.perf_counter()
    with ThreadPoolExecutor(min(4, len(threads))) as senders:
        list(senders.map(lambda body: send(server, body), bodies))
    _expect_talks(server, before + len(threads) * turns)
    return len(threads) * turns * SPANS_A_TURN / (time.perf_counter() - began)


def _bodies(threads, turns, turns_a_request):
    made = [
        thread.turn(f"What is the weather on day {day}?", f"Day {day} will be sunny.")
        for thread in threads
        for day in range(turns)
    ]
    return [
        export_request([span for turn in made[start : start + turns_a_request] for span in turn]).SerializeToString()
        for start in range(0, len(made), turns_a_request)
    ]


def send(server, body):
    """Returns how often it was told to retry."""
    retries, headers = 0, {"Content-Type": "application/x-protobuf"}
    while (reply := request(server.otlp_http, "POST", "/v1/traces", body, headers)).status != 200:
        time.sleep(int(reply.headers["Retry-After"]))
        retries += 1
    return retries


def _expect_talks(server, wanted):
    if (found := server.settle(600)["talks"]) != wanted:
        raise RuntimeError(f"{wanted} talks were sent, and {found} assembled")
