"""An app's page and its figures by node, over 100,000 runs that were sent as spans."""

import random
import time

from benchmarks.figures import Figure, milliseconds, p95
from samples.app_runs import NODES, Run, send
from samples.processes import request
from samples.spans import START_NS

RUNS, RUNS_A_THREAD, RUNS_A_REQUEST, DAYS = 100_000, 2, 100, 30
ADDRESSES = {
    "the app's page": "/apps/support",
    "the app's page, last 7 days": "/apps/support?since=7d",
    "stats by node": "/api/stats?by=node",
    "stats by node, last 7 days": "/api/stats?by=node&since=7d",
    "stats by node, one version": "/api/stats?by=node&attr=service.version%3D2",
}


def apps(bench):
    with bench.machine() as machine:
        server = machine.serve()
        send_runs(server, RUNS)
        if (assembled := server.settle(3600)["talks"]) != RUNS:
            raise RuntimeError(f"{RUNS} runs were sent, and {assembled} assembled")
        for name, address in ADDRESSES.items():
            times = [milliseconds(_get, server, address) for _ in range(41)][1:]
            yield Figure(f"{name}, p95", p95(times), "ms", at_most=200)


def send_runs(server, count):
    """They are spread evenly over the last DAYS, on three versions. One in 25 fails."""
    chance, seconds = random.Random(1), DAYS * 86_400
    first = time.time() - START_NS / 10**9 - seconds - 60
    for start in range(0, count, RUNS_A_REQUEST):
        runs = [
            Run(
                f"thread-{number // RUNS_A_THREAD}",
                number,
                first + seconds * number / count,
                {name: round(usual * chance.lognormvariate(0, 0.6)) for name, usual in NODES.items()},
                fails=chance.choice(list(NODES)) if chance.random() < 0.04 else None,
            )
            for number in range(start, min(start + RUNS_A_REQUEST, count))
        ]
        while (reply := send(server, runs, version=str(1 + 3 * start // count))).status != 200:
            time.sleep(int(reply.headers["Retry-After"]))


def _get(server, address):
    if (status := request(server.http, "GET", address).status) != 200:
        raise RuntimeError(f"{address} answered {status}")
