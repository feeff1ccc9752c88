from types import SimpleNamespace

import pytest

from samples.claude import Session
from samples.processes import Machine
from samples.spans import Thread, post
from tests.support.histories import busy_session, codex_thread, steps
from tests.support.repository import Agent, Repository


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """A collector on a folder store, with something for every question to show."""
    folder = tmp_path_factory.mktemp("team")
    with Machine(folder / "central") as central, Machine(folder / "laptop") as laptop:
        repository = Repository(folder / "shop", {"cart.py": "total = 0\n"})
        agent = Agent(repository, busy_session(cwd=str(repository.folder)))
        agent.stream.prompt("Round the wombat's total.")
        agent.edit("cart.py", "total = 0", "total = round(sum(prices), 2)")
        agent.shell("git commit -am 'Round the total'")
        for _ in range(6):
            agent.stream.tool("Bash", {"command": "make"}, "make: no rule for all", error=True)
        agent.stream.reply("Rounded.")
        fork = agent.stream.fork("00000000-0000-4000-8000-0000000000f0").talk("Another way.")
        for session in (agent.stream, fork, Session(cwd="/home/dev/café").talk("Olá, 世界.")):
            session.write(laptop.projects)
        codex_thread().write(laptop.codex)

        ingest = central.token("ada", "ingest")
        server = central.serve(token=central.token("operator", "admin"))
        laptop.ship(server, ASZ_TOKEN=ingest)
        post(server, Thread("trip").turn("Weather?", "Sunny."), Authorization=f"Bearer {ingest}")
        server.settle()
        session = agent.stream.id
        central.asz("annotate", session, "--tag", "cart", "--note", "Good.", "--score", "useful=1")
        step, talks = steps(server, session, stream="main")[0], server.get(f"/api/sessions/{session}/talks")["talks"]
        names = {"id": session, "session_id": fork.id, "stream": "main", "talk": talks[0]["id"], "step": step["id"]}
        names |= {"source": step["evidence"][0]["source"], "sha": repository.run("git rev-parse HEAD").strip()}
        yield SimpleNamespace(central=central, laptop=laptop, server=server, repository=repository, names=names)
