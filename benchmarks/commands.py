"""Everyday commands beside a running server, in turn with agentsview, and the start of `asz mcp`."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.collecting import PEER_SETTINGS
from benchmarks.figures import Figure, milliseconds
from samples import namespace
from samples.processes import BIN, Machine, eventually, free_port

RUNS = 15
CALLS = {
    "list": (["list"], ["session", "list"]),
    "search": (["search", "checkpoint"], ["session", "search", "checkpoint"]),
    "stats": (["stats"], ["stats"]),
}


def commands(bench):
    """It runs in a network namespace, since agentsview's server fetches prices by itself."""
    machine = bench.machine(bench.history)
    program = [sys.executable, "-m", __name__, machine.home, bench.history, bench.peer or ""]
    done = namespace.run(program, env={"PATH": "/usr/bin:/bin"}, cwd=Path(__file__).parents[1], timeout=900)
    if done.returncode:
        raise RuntimeError(done.stderr)
    for name, (alone, beside, *peer) in json.loads(done.stdout).items():
        yield Figure(f"{name}, with no server", alone, "ms")
        yield Figure(f"{name}, beside asz view", beside, "ms")
        for theirs in peer:
            yield Figure("agentsview, beside its server", theirs, "ms")
            yield Figure("its time over ours", theirs / beside, "x", at_least=1)


def mcp(bench):
    machine = bench.machine()
    sent = "".join(json.dumps({"jsonrpc": "2.0", "id": it, "method": it}) + "\n" for it in ("initialize", "tools/list"))
    options = {"input": sent, "env": machine.env, "cwd": machine.home, "text": True, "capture_output": True}
    times = [milliseconds(subprocess.run, [BIN / "asz", "mcp"], check=True, **options) for _ in range(RUNS)]
    yield Figure("asz mcp, from its start to the list of tools", median(times), "ms", at_most=1000)


def _measure(home, history, peer):
    with Machine(Path(home)) as machine:
        machine.env |= {"CLAUDE_CONFIG_DIR": history}
        machine.run("asz", "collect", "--once")
        times = {
            name: [median(milliseconds(machine.run, "asz", *ours) for _ in range(5))]
            for name, (ours, _) in CALLS.items()
        }
        machine.view().settle()
        if peer:
            machine.env |= PEER_SETTINGS | {"CLAUDE_PROJECTS_DIR": f"{history}/projects"}
            machine.run(peer, "sync")
            del machine.env["AGENTSVIEW_NO_DAEMON"]
            machine.start(peer, "serve", "--no-browser", "--port", port := free_port())
            eventually(lambda: f":{port}" in machine.log.read_text(), 300)
        for name, (ours, theirs) in CALLS.items():
            programs = [("asz", *ours), *[(peer, *theirs)] * bool(peer)]
            rounds = [[milliseconds(machine.run, *it) for it in programs] for _ in range(RUNS)]
            times[name] += map(median, zip(*rounds, strict=True))
    return times


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
