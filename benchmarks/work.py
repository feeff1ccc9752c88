"""From a file or a commit to its session, over a large history."""

import hashlib
import random

from benchmarks.figures import Figure, milliseconds, p95
from samples.claude import Session

SESSIONS = 300


def work(bench):
    """Sessions that edit and commit join a copy of the large store, so that any history has some to find."""
    chance, hashes = random.Random(1), [hashlib.sha1(bytes(it)).hexdigest() for it in range(SESSIONS)]
    paths = ["README.md", *(f"src/module_{it}.py" for it in range(50))]
    with bench.machine() as machine:
        bench.copy_large_store(machine)
        machine.collect(*(_session(sha, [paths[0], *chance.sample(paths, 9)]) for sha in hashes))
        server = machine.serve()
        files = [milliseconds(server.get, f"/api/files?path={it}") for it in [*paths[:1] * 50, *paths * 3]]
        commits = [milliseconds(server.get, "/api/commits", sha=it) for it in hashes[:200]]
    yield Figure("a file's sessions, p95", p95(files), "ms", at_most=50)
    yield Figure("a commit's session, p95", p95(commits), "ms", at_most=50)


def _session(sha, paths):
    session = Session(id=f"work-{sha}")
    session.prompt("Rename the totals, and commit.")
    for path in paths:
        session.tool("Edit", {"file_path": f"{session.cwd}/{path}", "old_string": "sum", "new_string": "total"})
    session.tool("Bash", {"command": "git commit -am Rename"}, f"[main {sha[:7]}] Rename\n 10 files changed")
    for _ in range(5):
        session.tool("Bash", {"command": "git log --oneline"}, f"{sha[:7]} Rename")
    return session.talk("Thanks.")
