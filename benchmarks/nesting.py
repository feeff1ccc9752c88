"""A session whose every child starts the next one."""

import contextlib
from statistics import median

from benchmarks.figures import Figure, milliseconds
from samples.claude import Session

DEPTH = 300


def nesting(bench):
    with bench.machine() as machine:
        machine.collect(_nested(DEPTH), _nested(10 * DEPTH))
        server = machine.serve()
        for name, path in (("API", "/api/sessions"), ("page", "/sessions")):
            shallow, deep = (
                median(milliseconds(server.request, f"{path}/nested-{depth}") for _ in range(5))
                for depth in (DEPTH, 10 * DEPTH)
            )
            yield Figure(f"{name}, children {DEPTH:,} deep", shallow, "ms")
            yield Figure(f"{name}, children {10 * DEPTH:,} deep", deep, "ms")
            yield Figure(f"{name}, ten times the depth", deep / shallow, "x", at_most=12)
        main = server.get(f"/api/sessions/nested-{10 * DEPTH}")["streams"][0]
        assert main["rolled_up"]["child_streams"] == 10 * DEPTH


def _nested(depth):
    session = stream = Session(f"nested-{depth}")
    session.prompt("Delegate it.")
    with contextlib.ExitStack() as calls:
        for level in range(depth):
            stream = calls.enter_context(stream.agent(f"Level {level}."))
    return session
