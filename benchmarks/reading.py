"""The API over a large history, and while one is being collected."""

import itertools
import time

from benchmarks.figures import Figure, milliseconds, p95


def api(bench):
    with bench.machine(store=bench.large_store) as machine:
        server = machine.serve()
        ids = [it["id"] for it in server.get("/api/sessions", limit=200)["sessions"]]
        listing = [milliseconds(server.get, "/api/sessions") for _ in range(200)]
        talks = [milliseconds(server.get, f"/api/sessions/{it}/talks") for it in ids]
    yield Figure("session list, p95", p95(listing), "ms", at_most=20)
    yield Figure("page of talks, p95", p95(talks), "ms", at_most=30)


def backfill(bench):
    with bench.machine(bench.large_history) as machine:
        server, timings = machine.view(), []
        paths = itertools.cycle(("/api/sessions", "/api/search?q=error", "/api/stats"))
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline and _is_busy(server):
            timings.append(milliseconds(server.get, next(paths)))
            time.sleep(0.05)
    yield Figure(f"list, search and totals, p95 of {len(timings)}", p95(timings), "ms", at_most=200)


def _is_busy(server):
    return server.get("/api/status")["pending"] or not server.get("/api/sessions", limit=1)["sessions"]
