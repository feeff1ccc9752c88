"""What each release stored opens whole, and its steps keep their ids."""

import subprocess
from pathlib import Path

import pytest

from samples.claude import Session
from samples.spans import Thread, post
from tests.promises import released
from tests.support.histories import steps

BUSY = "00000000-0000-4000-8000-0000000000b0"
# The files are gone from it. An agent that no longer follows a folder would not send what it has spooled of it.
OLD_FOLDER = "/tmp/asz-fixtures/laptop/claude"


def put_old_store(version, machine, cluster=None):
    if cluster:
        restore = [cluster.programs / "pg_restore", "--dbname", machine.store]
        subprocess.run(restore, input=released.fixture(version, "postgres.dump"), check=True)
    else:
        Path(machine.store).mkdir()
        Path(machine.store, "asz.db").write_bytes(released.fixture(version, "asz.db"))


def assert_whole(server, answers):
    counted = {key: value for key, value in answers["stats"].items() if isinstance(value, int)}
    assert counted.items() <= server.settle().items()
    assert {it["id"] for it in server.get("/api/sessions", all="true")["sessions"]} == answers["steps"].keys()
    for session, kinds in answers["steps"].items():
        streams = [it["id"] for it in server.get(f"/api/sessions/{session}")["streams"]]
        now = {it["id"]: it["kind"] for stream in streams for it in steps(server, session, stream=stream)}
        assert kinds.items() <= now.items()
    for word in ("wombat", "numbat", "dugong", "bilby", "Lisbon"):
        assert server.get("/api/search", q=word)["hits"], word
    assert server.get("/api/search", q="axolotl")["hits"] == []


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_store_opens_whole_and_takes_what_the_agent_had_spooled(version, kind, request, new_machine, laptop):
    cluster = request.getfixturevalue("cluster") if kind == "postgresql" else None
    central, answers = new_machine("central", cluster and cluster.new_database()), released.answers(version)[kind]
    put_old_store(version, central, cluster)
    server = central.serve(token=answers["token"])
    assert_whole(server, answers)
    assert central.json("verify")["problems"] == []

    central.asz("adopt", "ada")
    token = central.token("ada", "ingest")
    laptop.configure(roots={"claude-code": [OLD_FOLDER, laptop.projects.parent]})
    laptop.state.mkdir()
    (laptop.state / "state.db").write_bytes(released.fixture(version, "state.db"))
    Session(answers["forgotten"]).talk("The axolotl plan.").talk("It goes on.").write(laptop.projects)
    laptop.ship(server, ASZ_TOKEN=token)
    thread = Thread("forgotten-trip")
    thread.turn("Any axolotls?", "None.")
    assert post(server, thread.turn("An axolotl now?", "No."), Authorization=f"Bearer {token}").status == 200

    totals = server.settle()
    assert (totals["sessions"], totals["talks"]) == (answers["stats"]["sessions"], answers["stats"]["talks"] + 1)
    assert [it["session_id"] for it in server.get("/api/search", q="platypus")["hits"]] == [BUSY]
    assert server.get("/api/search", q="axolotl")["hits"] == []
    assert central.json("verify")["problems"] == []


def test_a_bundle_opens_whole(version, central):
    (central.home / "all.asz").write_bytes(released.fixture(version, "all.asz"))
    central.asz("import", "all.asz")

    assert_whole(central.serve(), released.answers(version)["sqlite"])
    assert central.json("verify")["problems"] == []


def test_people_shares_annotations_and_the_audit_log_open_whole(central):
    team = released.answers("0.2.0")["team"]
    Path(central.store).mkdir()
    Path(central.store, "asz.db").write_bytes(released.fixture("0.2.0", "team.db"))
    # The fixture ages, and its events must outlast the test.
    server = central.serve(token=team["tokens"]["operator"], ASZ_AUDIT_RETENTION="36500d")
    server.settle()

    for route, answer in team["routes"].items():
        (name,) = answer.keys() & {"people", "shares", "annotations", "events"}
        assert answer[name], route
        now = server.get(route)[name]
        assert [it for it in answer[name] if not any(it.items() <= kept.items() for kept in now)] == []
    more = Thread("walk").turn("Rain?", "No.")
    assert post(server, more, Authorization=f"Bearer {team['tokens']['bob']}").status == 200


def test_a_bundle_brings_its_annotations(central):
    (central.home / "trip.asz").write_bytes(released.fixture("0.2.0", "trip.asz"))
    central.asz("import", "trip.asz")

    before = released.answers("0.2.0")["team"]["routes"]["/api/sessions/trip/annotations"]["annotations"]
    now = central.json("annotate", "trip")["annotations"]
    assert {(it["kind"], it["name"], it["value"]) for it in now} == {
        (it["kind"], it["name"], it["value"]) for it in before
    }
