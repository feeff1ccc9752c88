"""Real processes, killed or starved of disk, end with what an undisturbed run gives."""

import os
import random
import resource
import signal
import time

import pytest

from samples.processes import eventually
from tests.support.histories import busy_session


def test_sigkill_of_agent_and_collector_at_random_moments(central, laptop):
    chance, sessions = random.Random(7), [busy_session() for _ in range(6)]
    server = central.serve()
    agent = laptop.follow(server)
    for _ in range(8):
        for _ in range(chance.randrange(20, 60)):
            chance.choice(sessions).talk("More.", os.urandom(4000).hex(" ")).write(laptop.projects)
            time.sleep(0.02)
        if chance.random() < 0.5:
            agent.kill()
            agent.wait()
            agent = laptop.follow(server)
        else:
            server.stop(signal.SIGKILL)
            server.start()

    laptop.collect(*sessions)
    undisturbed = laptop.json("stats")
    assert server.await_totals(steps=undisturbed["steps"]) == undisturbed
    assert central.json("verify")["problems"] == []


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process's files")
def test_a_store_that_cannot_grow_acknowledges_nothing_and_recovers(central, laptop):
    server, session = central.serve(), busy_session()
    for _ in range(30):
        session.talk("More.", os.urandom(100_000).hex(" ", 500))
    session.write(laptop.projects)
    # A limit on the size of files fails writes as a full disk does, and needs no mount.
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    laptop.follow(server)
    eventually(lambda: laptop.log.exists() and "cannot" in laptop.log.read_text())
    assert server.get("/api/stats")["talks"] < 32

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    laptop.collect()
    undisturbed = laptop.json("stats")
    assert server.await_totals(steps=undisturbed["steps"]) == undisturbed
    assert central.json("verify")["problems"] == []
