"""Collecting a history, in turn with agentsview."""

from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, milliseconds
from benchmarks.resources import MB, cost_of, size_of
from samples.claude import Session
from samples.processes import BIN

COLLECT = [BIN / "asz", "collect", "--once"]
PEER_SETTINGS = {
    "AGENTSVIEW_NO_DAEMON": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
}


def collect(bench):
    projects = bench.history / "projects"
    size, first, second, peer_first, peer_second = size_of(projects), [], [], [], []
    for _ in range(bench.runs):
        ours, theirs = bench.machine(bench.history), bench.machine()
        for costs in (first, second):
            costs.append(cost_of(ours, COLLECT))
        for costs in (peer_first, peer_second) if bench.peer else ():
            costs.append(cost_of(theirs, [bench.peer, "sync"], **PEER_SETTINGS, CLAUDE_PROJECTS_DIR=str(projects)))
    yield Figure("history", size / MB, "MB")
    yield Figure("first collect", _seconds(first), "s")
    yield Figure("peak memory", max(it.megabytes for it in first), "MB", at_most=300)
    yield Figure("store", size_of(Path(ours.store)) / size, "x input", at_most=0.55)
    yield Figure("second collect", _seconds(second), "s")
    if bench.peer:
        yield Figure("agentsview: first sync", _seconds(peer_first), "s")
        yield Figure("agentsview: peak memory", max(it.megabytes for it in peer_first), "MB")
        yield Figure("agentsview: store", size_of(theirs.home / ".agentsview") / size, "x input")
        yield Figure("agentsview: second sync", _seconds(peer_second), "s")
        yield Figure("first run: its time over ours", _seconds(peer_first) / _seconds(first), "x", at_least=1.4)
        yield Figure("second run: our time over its", _seconds(second) / _seconds(peer_second), "x", at_most=1.5)


def scaling(bench):
    def small_runs():
        return [cost_of(bench.machine(bench.history), COLLECT) for _ in range(2)]

    size, machine = size_of(bench.large_history / "projects"), bench.machine(bench.large_history)
    before, large, after = small_runs(), cost_of(machine, COLLECT), small_runs()
    bench.large_store = machine.store
    yield Figure("large history", size / MB, "MB")
    yield Figure("first collect", large.seconds, "s")
    yield Figure("over that of the small history", large.seconds / _seconds(before + after), "x", at_most=12)
    yield Figure("peak memory", large.megabytes, "MB", at_most=300)
    yield Figure("store", size_of(Path(machine.store)) / size, "x input", at_most=0.55)


def workers(bench):
    """The collector's own process alone, and with one worker process beside it."""
    alone, with_one = [], []
    for _ in range(bench.runs):
        for count, costs in enumerate((alone, with_one)):
            costs.append(cost_of(bench.machine(bench.history), COLLECT, ASZ_WORKERS=str(count)))
    yield Figure("first collect in one process", _seconds(alone), "s")
    yield Figure("in two", _seconds(with_one), "s")
    yield Figure("speed-up", _seconds(alone) / _seconds(with_one), "x")


def clears(bench):
    """A chain of sessions, each begun by /clear in the one before."""
    seconds = {}
    for length in (300, 3000):
        machine, session = bench.machine(), Session()
        for _ in range(length):
            session.talk("Go on.").write(machine.projects)
            session = session.clear()
        seconds[length] = cost_of(machine, COLLECT).seconds
        yield Figure(f"{length:,} clears", seconds[length], "s")
    yield Figure("ten times the chain", seconds[3000] / seconds[300], "x", at_most=12)


def startup(bench):
    machine = bench.machine()
    yield Figure("asz --help", median(milliseconds(machine.run, "asz", "--help") for _ in range(11)), "ms", at_most=200)


def _seconds(costs):
    return median(it.seconds for it in costs)
