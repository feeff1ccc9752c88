"""Search over a large history, and writing all of it out as rows."""

import importlib.util
import os

from benchmarks.figures import Figure, milliseconds, p95
from benchmarks.resources import cost_of
from samples.processes import BIN

ROUNDS = 10
SEARCHES = {
    "common words": ("the", "error", "test", "import", "function", "to the"),
    "two-letter prefixes": ("th", "co", "in", "re", "se", "py"),
    "names and phrases": ('"not found"', "file_path", "README.md", "rm -rf", "NotFound", "redirecting"),
    "no hit, with suggestions": ("xyzzy", "functoin"),
}
NARROWED = ({"tool": "Write"}, {"kind": "input"}, {"without": "test"})


def search(bench):
    with bench.machine(store=bench.large_store) as machine:
        server = machine.serve()

        def timed(queries):
            return [milliseconds(server.get, "/api/search", **it) for it in queries * ROUNDS]

        timings = {name: timed([{"q": it} for it in queries]) for name, queries in SEARCHES.items()}
        narrowed = timed([{"q": "the", **it} for it in NARROWED])
        ranked = timed([{"q": it, "sort": "relevance"} for it in SEARCHES["common words"]])
    yield Figure("search, p95", p95([it for some in timings.values() for it in some]), "ms", at_most=50)
    for name, some in timings.items():
        yield Figure(f"of that, {name}", p95(some), "ms")
    yield Figure("a common word with a filter, p95", p95(narrowed), "ms")
    yield Figure("common words by relevance, p95", p95(ranked), "ms")


def rows(bench):
    with bench.machine(store=bench.large_store) as machine:
        for chosen in ("jsonl", *["parquet"] * bool(importlib.util.find_spec("pyarrow"))):
            options = ("--all", "--rows", "steps", "--format", chosen, "-o", os.devnull)
            cost = cost_of(machine, [BIN / "asz", "export", *options])
            yield Figure(f"every step as {chosen}", cost.seconds, "s")
            yield Figure(f"every step as {chosen}: peak memory", cost.megabytes, "MB")
