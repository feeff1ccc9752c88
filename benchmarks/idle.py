"""An agent with nothing to do."""

import time

import psutil

from benchmarks.figures import Figure
from benchmarks.resources import MB
from samples.claude import Session
from samples.processes import eventually

FILES = 15_000
SECONDS = 920  # Long enough to hold one rescan.


def write_short_sessions(projects, count):
    for number in range(count):
        session = Session(cwd=f"/home/dev/project-{number % 150}")
        session.wait(minutes=number)
        session.talk(f"Question {number}")
        session.write(projects)


def _memory(agent, when):
    """A system may drop the pages of an idle program's libraries, which would flatter the first figure."""
    memory = agent.memory_info()
    yield Figure(f"resident {when}", memory.rss / MB, "MB", at_most=57)
    yield Figure("of that, mapped from files", getattr(memory, "shared", 0) / MB, "MB")


def idle(bench):
    with bench.machine() as machine:
        write_short_sessions(machine.projects, FILES)
        server = machine.serve()
        agent = psutil.Process(machine.follow(server).pid)
        eventually(lambda: server.get("/api/stats")["sessions"] == FILES, seconds=900, pause=1)
        time.sleep(40)
        yield from _memory(agent, f"after shipping {FILES:,} files")
        agent.terminate()
        agent.wait()
        agent = psutil.Process(machine.follow(server).pid)
        time.sleep(20)
        before = sum(agent.cpu_times()[:2])
        time.sleep(SECONDS)
        yield from _memory(agent, "when started with all shipped")
        yield Figure("processor", (sum(agent.cpu_times()[:2]) - before) / SECONDS * 100, "% core", at_most=0.5)
