"""An agent on a disk that is really full: a small tmpfs in a namespace of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from samples.claude import Session
from samples.processes import eventually
from tests.support.disks import small_disk


@pytest.mark.parametrize("is_filled_by_the_spool", [True, False])
def test_it_names_the_disk_and_drains_its_spool_when_the_collector_is_back(central, laptop, is_filled_by_the_spool):
    server, deleted, session = central.serve(), Session().talk("Only in the spool."), Session()
    server.stop()
    path = deleted.write(laptop.projects)
    agent = laptop.follow(server, wrapper=small_disk(laptop.state, "3m"))
    state = Path(f"/proc/{agent.pid}/root{laptop.state}")

    def status():
        try:
            return json.loads((state / "status.json").read_text())
        except (OSError, ValueError):
            return {"spool_bytes": 0, "last_error": ""}

    eventually(lambda: status()["spool_bytes"])
    path.unlink()
    if not is_filled_by_the_spool:
        subprocess.run(["cp", "/dev/zero", state / "other"], capture_output=True, check=False)
    for _ in range(40 if is_filled_by_the_spool else 1):
        session.talk("More.", os.urandom(100_000).hex(" ", 500)).write(laptop.projects)
    eventually(lambda: status()["last_error"].startswith("disk: "))

    server.start()
    server.await_totals(sessions=2, talks=41 if is_filled_by_the_spool else 2)
    session.talk("And live lines go on.").write(laptop.projects)
    server.await_totals(talks=42 if is_filled_by_the_spool else 3)
    agent.terminate()
    assert (agent.wait(30), central.json("verify")["problems"]) == (0, [])
