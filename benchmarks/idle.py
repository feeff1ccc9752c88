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


def idle(bench):
    with bench.machine() as machine:
        write_short_sessions(machine.projects, FILES)
        server = machine.serve()
        agent = psutil.Process(machine.follow(server).pid)
        eventually(lambda: server.get("/api/stats")["sessions"] == FILES, seconds=900, pause=1)
        time.sleep(40)
        yield Figure(f"resident after shipping {FILES:,} files", agent.memory_info().rss / MB, "MB", at_most=60)
        agent.terminate()
        agent.wait()
        agent = psutil.Process(machine.follow(server).pid)
        time.sleep(20)
        before = sum(agent.cpu_times()[:2])
        time.sleep(SECONDS)
        yield Figure("resident when started with all shipped", agent.memory_info().rss / MB, "MB", at_most=60)
        yield Figure("processor", (sum(agent.cpu_times()[:2]) - before) / SECONDS * 100, "% core", at_most=0.5)
