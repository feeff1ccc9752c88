"""`asz review` of a branch, and `asz blame` of one line in a file with thousands of edits."""

import shutil
import statistics
import subprocess

from benchmarks.figures import Figure, milliseconds
from samples.claude import Session
from samples.processes import BIN

COMMITS, SESSIONS, FILES, LINES = 20, 7, 30, 1000
EDITS_OF_ONE_FILE = 3000


def review(bench):
    """Generated sessions make a branch and join the history. `--review` adds a real branch of that history."""
    with bench.machine(bench.history) as machine:
        machine.run("asz", "collect", "--once")
        if bench.reviewed:
            folder, revisions = bench.reviewed
            yield Figure(f"a review of {revisions}", _seconds(machine, folder, "review", revisions), "s", at_most=3)
        (folder := machine.home / "shop").mkdir()
        sessions, busy = _branch(folder), _busy_session(folder)
        machine.env["CLAUDE_CONFIG_DIR"] = str(machine.projects.parent)
        machine.collect(*sessions, busy)
        seconds = _seconds(machine, folder, "review", f"HEAD~{COMMITS}")
        yield Figure(f"a review of {COMMITS} generated commits", seconds, "s", at_most=3)
        blame, diff = _seconds(machine, folder, "blame", "busy.py:5"), _seconds(machine, folder, "diff", busy.id)
        yield Figure(f"blame of one line after {EDITS_OF_ONE_FILE:,} edits", blame, "s")
        yield Figure("the diff of that session", diff, "s")


def _seconds(machine, folder, *arguments):
    options = {"cwd": folder, "env": machine.env, "capture_output": True, "check": True}
    return (
        statistics.median(milliseconds(subprocess.run, [BIN / "asz", *arguments], **options) for _ in range(3)) / 1000
    )


def _git(folder, *arguments):
    identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "commit.gpgsign=false")
    subprocess.run([shutil.which("git"), *identity, *arguments], cwd=folder, check=True, capture_output=True)


def _edit(session, path, old, new):
    path.write_text(path.read_text().replace(old, new))
    session.tool("Edit", {"file_path": str(path), "old_string": old, "new_string": new})


def _branch(folder):
    files = [folder / f"module_{it}.py" for it in range(FILES)]
    for number, path in enumerate(files):
        path.write_text("".join(f"value_{number}_{line} = compute(basket, {line})\n" for line in range(LINES)))
    _git(folder, "init")
    _git(folder, "add", "-A")
    _git(folder, "commit", "-m", "Start")
    sessions = [Session(id=f"review-{it}", cwd=str(folder)) for it in range(SESSIONS)]
    for commit in range(COMMITS):
        session = sessions[commit * SESSIONS // COMMITS]
        session.prompt(f"Make change {commit}.")
        for edit in range(10):
            number = (commit + edit // 2) % FILES
            old = f"value_{number}_{commit * 10 + edit} = compute(basket, {commit * 10 + edit})\n"
            _edit(
                session, files[number], old, "".join(f"new_{commit}_{edit}_{it} = total(basket)\n" for it in range(20))
            )
        session.tool("Bash", {"command": "pytest"}, "3 passed in 0.1s")
        _git(folder, "commit", "-am", f"Change {commit}")
    return sessions


def _busy_session(folder):
    session, path = Session(id="review-busy", cwd=str(folder)), folder / "busy.py"
    session.prompt("Revise every line, again and again.")
    path.write_text("".join(f"line_{it} = revision(0)\n" for it in range(LINES)))
    session.tool("Write", {"file_path": str(path), "content": path.read_text()}, "File created successfully")
    for number in range(EDITS_OF_ONE_FILE):
        revision, line = divmod(number, LINES)
        _edit(session, path, f"line_{line} = revision({revision})", f"line_{line} = revision({revision + 1})")
    return session
