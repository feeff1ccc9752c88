"""Writes `fixtures/VERSION/`. Run it in a checkout of the released commit, with that checkout's own environment:

.venv/bin/python -c 'import runpy, sys; runpy.run_path(sys.argv[1], run_name="__main__")' PATH/TO/make_fixtures.py
"""

import json
import shutil
import sqlite3
import subprocess
from pathlib import Path

import zstandard

from asz_collector import __version__
from samples import hermes, postgres
from samples.claude import Session
from samples.processes import Machine
from samples.spans import Thread, post
from tests.support.company import Company, Visitor
from tests.support.histories import busy_session, codex_thread

HOME = Path("/tmp/asz-fixtures")
FORGOTTEN = "00000000-0000-4000-8000-00000000f09e"


def save(name, data):
    (Path(__file__).parent / "fixtures" / __version__ / f"{name}.zst").write_bytes(zstandard.compress(data, 19))


def fill(machine, laptop):
    """Every runtime, a fork, two generations, a masked secret, a forgotten session and thread, and a token."""
    rewritten = Session("00000000-0000-4000-8000-0000000000ee").talk("The first wording, with a dugong.")
    rewritten.write(laptop.projects)
    server = machine.serve()
    laptop.ship(server)
    rewritten.lines.clear()
    rewritten.talk(f"The second wording, with the key ghp_{'a1B2c3' * 6}.").write(laptop.projects)
    laptop.ship(server)
    post(server, Thread("trip").turn("Weather?", "Sunny."))
    post(server, Thread("forgotten-trip").turn("Any axolotls?", "None."))
    server.settle()
    machine.asz("forget", FORGOTTEN, "forgotten-trip")
    server.token = machine.token("lead", "read")
    steps = {}
    for session in server.get("/api/sessions", all="true")["sessions"]:
        path = f"/api/sessions/{session['id']}"
        streams = [it["id"] for it in server.get(path)["streams"]]
        steps[session["id"]] = {
            it["id"]: it["kind"] for stream in streams for it in server.get(f"{path}/steps", stream=stream)["steps"]
        }
    answers = {"steps": steps, "stats": server.settle(), "token": server.token, "forgotten": FORGOTTEN}
    server.stop()
    return answers


def team():
    """Two people who signed in, and a session that one annotated and shared, and the other read."""
    with Company(HOME / "company") as company:
        tokens, ada, bob = {"operator": company.operator}, Visitor(company), Visitor(company)
        for name, person in (("ada", ada), ("bob", bob)):
            company.provider.add(name, f"{name}@example.org", "staff", "shop")
            person.sign_in(name)
            tokens[name] = person.request("/api/tokens", "POST", {"name": "app", "scope": "ingest"}).json()["token"]
        post(company.one, Thread("trip").turn("Weather?", "Sunny."), Authorization=f"Bearer {tokens['ada']}")
        company.settle()
        for annotation in (
            {"kind": "title", "value": "A sunny trip"},
            {"kind": "tag", "name": "travel"},
            {"kind": "note", "value": "Bring a quokka."},
            {"kind": "score", "name": "useful", "value": 0.5},
        ):
            ada.request("/api/sessions/trip/annotations", "POST", annotation)
        ada.request("/api/sessions/trip/shares", "POST", {"name": "bob@example.org"})
        bob.get("/api/sessions/trip")
        company.one.token = company.operator
        routes = ("/api/people", "/api/sessions/trip/shares", "/api/sessions/trip/annotations", "/api/audit")
        answers = {"tokens": tokens, "routes": {it: company.one.get(it) for it in routes}}
        company.central.asz("backup", "copy.db")
        company.central.asz("export", "trip", "--format", "bundle", "-o", "trip.asz")
        save("team.db", (company.central.home / "copy.db").read_bytes())
        save("trip.asz", (company.central.home / "trip.asz").read_bytes())
    return answers


def main():
    shutil.rmtree(HOME, ignore_errors=True)
    with Machine(HOME / "laptop") as laptop, postgres.Cluster(postgres.find_programs()) as cluster:
        busy = busy_session(id="00000000-0000-4000-8000-0000000000b0")
        fork = busy.fork("00000000-0000-4000-8000-0000000000f0").talk("Another way.")
        for session in (busy, fork, Session(FORGOTTEN).talk("The axolotl plan.")):
            session.write(laptop.projects)
        codex_thread().write(laptop.codex)
        database = hermes.StateDb(laptop.hermes)
        database.start("20260302_090000_a1b2c3")
        database.append("20260302_090000_a1b2c3", *hermes.exchange("Name a marsupial.", "The bilby."))
        database.close()

        with Machine(HOME / "folder") as folder, Machine(HOME / "cluster", cluster.new_database()) as shared:
            answers = {"sqlite": fill(folder, laptop), "postgresql": fill(shared, laptop)}
            folder.asz("backup", "copy.db")
            folder.asz("export", "--all", "--format", "bundle", "-o", "all.asz")
            save("asz.db", (folder.home / "copy.db").read_bytes())
            save("all.asz", (folder.home / "all.asz").read_bytes())
            save("postgres.dump", subprocess.check_output([cluster.programs / "pg_dump", "-Fc", "-Z0", shared.store]))

        # The agent cannot reach its collector, so the next Talk of a session that the stores hold stays in the spool.
        busy.talk("Only the spool has this platypus.").write(laptop.projects)
        laptop.run("asz-agent", "--once", "--collector", "127.0.0.1:" + str(postgres.free_port()), status=1)
        save(
            "state.db",
            sqlite3.connect(laptop.state / "state.db").execute("PRAGMA journal_mode = DELETE").connection.serialize(),
        )
        save("answers.json", json.dumps(answers | {"team": team()}).encode())
    shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
