import json
import os
import signal
import subprocess
import sys

import pytest

from samples.claude import Session, encode
from samples.processes import eventually
from tests.support.histories import busy_session, dialogue


@pytest.mark.parametrize("watch", ["events", "poll"])
def test_lines_and_new_projects_arrive_while_it_runs(central, laptop, watch):
    server = central.serve()
    agent = laptop.follow(server, "--watch", watch, ASZ_POLL_INTERVAL="100ms")
    session = Session().talk("First.")
    path = session.write(laptop.projects)
    server.await_totals(talks=1)

    before = path.stat()
    session.talk("With the same mtime.").write(laptop.projects)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    Session(cwd="/home/dev/blog").talk("Elsewhere.").write(laptop.projects)
    server.await_totals(talks=3)

    agent.send_signal(signal.SIGTERM)
    assert agent.wait(30) == 0
    assert all("event" in json.loads(line) for line in laptop.log.read_text().splitlines())


def test_a_half_written_line_waits(laptop):
    session = Session().talk("Whole.")
    path, line = session.write(laptop.projects), encode([session.prompt("In two halves.")])
    for half, talks in ((line[:50], 1), (line[50:], 2)):
        with path.open("ab") as file:
            file.write(half)
        laptop.collect()
        assert {"talks": talks, "unreadable_records": 0}.items() <= laptop.json("stats").items()


def test_a_transcript_deleted_during_an_outage_still_arrives(central, laptop):
    server, session = central.serve(), Session().talk("Offline.")
    server.stop()
    path = session.write(laptop.projects)
    assert server.grpc in laptop.ship(server, status=1).stderr
    path.unlink()

    server.start()
    laptop.ship(server)
    server.settle()
    assert dialogue(server, session.id) == [("Offline.", "Done.")]


def test_a_full_spool_stops_reading_and_drops_nothing(central, laptop):
    server, session = central.serve(), Session()
    server.stop()
    for _ in range(40):
        session.talk("More.", os.urandom(100_000).hex())
    session.write(laptop.projects)
    laptop.follow(server, ASZ_SPOOL_MIB="1")
    eventually(lambda: "full" in laptop.log.read_text())
    assert sum(path.stat().st_size for path in laptop.state.glob("*.db")) < 3 << 20

    server.start()
    assert server.await_totals(talks=40)["unreadable_records"] == 0


@pytest.mark.parametrize("damage", [b"", b"not a database" * 500])
def test_damaged_state_heals_without_duplicates(central, laptop, damage):
    server, session = central.serve(), busy_session()
    session.write(laptop.projects)
    laptop.ship(server)
    for path in laptop.state.iterdir():
        path.write_bytes(damage)
    session.talk("After.").write(laptop.projects)
    laptop.ship(server)

    laptop.collect()
    assert server.settle() == laptop.json("stats")


def test_a_second_agent_refuses_to_start_and_the_first_reports_itself(central, laptop):
    server = central.serve()
    Session().talk("Hello.").write(laptop.projects)
    laptop.follow(server)
    server.await_totals(talks=1)

    (line,) = laptop.ship(server, status=1).stderr.splitlines()
    assert str(laptop.state) in line
    assert server.grpc in laptop.run("asz-agent", "status").stdout
    assert [agent["host"] for agent in server.get("/api/agents")["agents"]] == ["laptop"]


def test_a_line_larger_than_a_message_travels_in_pieces(central, laptop):
    server, session = central.serve(), Session()
    session.prompt("Show it.")
    session.tool("Bash", {"command": "cat big"}, os.urandom(3_000_000).hex(" ", 500) + " armadillo")
    session.reply("Seen.")
    session.write(laptop.projects)
    laptop.ship(server)
    server.settle()

    assert dialogue(server, session.id) == [("Show it.", "Seen.")]
    assert len(server.get("/api/search", q="armadillo")["hits"]) == 1


def test_a_line_over_the_limit_becomes_a_gap_and_the_file_goes_on(laptop):
    session = Session().talk("Before.")
    with session.write(laptop.projects).open("ab") as file:
        file.writelines(
            [b'{"type":"user","x":"', *[b"x " * (1 << 19)] * 257, b'"}\n', encode([session.prompt("After.")])]
        )
    laptop.collect()

    assert laptop.json("stats")["talks"] == 2
    assert {"gaps": 1, "problems": []}.items() <= laptop.json("verify").items()


def test_several_roots_are_read(laptop):
    for name in ("one", "two"):
        Session().talk(name).write(laptop.home / name / "projects")
    laptop.configure(roots={"claude-code": [laptop.home / "one", laptop.home / "two"]})
    laptop.collect()

    assert laptop.json("stats")["sessions"] == 2


def test_the_agent_loads_none_of_the_collectors_libraries():
    code = "import sys, asz_agent.cli, asz_agent.daemon; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "asz_agent.daemon" in loaded
    assert not loaded & {"asz_collector", "sqlalchemy", "aiohttp", "jinja2"}
