"""Why a month cost what it did, over a large history."""

from datetime import datetime, timedelta

from benchmarks.figures import Figure, milliseconds, p95


def cost(bench):
    """The month ends with the history's last activity, and is compared with the one before."""
    with bench.machine() as machine:
        bench.copy_large_store(machine)
        server = machine.serve()
        until = datetime.fromisoformat(server.get("/api/sessions", limit=1)["sessions"][0]["updated_at"])
        month = {"since": (until - timedelta(days=30)).isoformat(), "until": until.isoformat()}
        times = [milliseconds(server.get, "/api/cost", **month) for _ in range(41)][1:]
    yield Figure("the cost of a month, p95", p95(times), "ms", at_most=200)
