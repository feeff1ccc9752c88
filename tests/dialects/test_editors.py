"""VS Code, Cursor and Pi from their folders to a collector."""

import contextlib
import json

import pytest

from samples import cursor, pi, vscode
from samples.claude import Session

NEW = {"cursor", "pi", "vscode"}


class Clients:
    def __init__(self, home, database):
        self._home, self._database, self._composer = home, database, database.start()
        self.chat, self._session = vscode.Chat(), pi.Session()

    def talk(self, question):
        self._database.talk(self._composer, question, "Yes.")  # It would fail at once if a reader held a lock.
        for it in (self.chat, self._session):
            it.talk(question, "Yes.")
            it.write(self._home)


@pytest.fixture
def clients(laptop):
    with contextlib.closing(cursor.Database(laptop.home)) as database:
        yield Clients(laptop.home, database)


def runtimes(server):
    server.settle()
    return {it["runtime"] for it in server.get("/api/sessions")["sessions"]}


@pytest.mark.parametrize("through", ["asz-agent", "asz view"])
def test_a_new_installation_follows_them(laptop, central, clients, through):
    clients.talk("One?")
    server = laptop.view() if through == "asz view" else central.serve()
    if through == "asz-agent":
        laptop.follow(server)
    server.await_totals(talks=3)
    clients.chat.compact_log()
    clients.talk("Two?")

    server.await_totals(sessions=3, talks=6, llm_calls=6, output_tokens=40)
    assert laptop.json("sources")["waiting"] == []


def test_an_agent_that_has_shipped_before_waits_until_they_are_turned_on(laptop, central, clients):
    server = central.serve()
    Session().talk("Hello.").write(laptop.projects)
    laptop.ship(server)
    (laptop.state / "runtimes.json").unlink()  # Earlier releases wrote none.
    clients.talk("One?")

    assert "enable_runtimes" in laptop.ship(server).stderr
    assert (runtimes(server), set(laptop.json("sources")["waiting"])) == ({"claude-code"}, NEW)
    assert "add vscode to `enable_runtimes`" in laptop.asz("doctor", status=None).stdout
    laptop.configure(enable_runtimes=["vscode", "cursor"], skip_runtimes=["pi"])
    laptop.ship(server)
    assert (runtimes(server), laptop.json("sources")["waiting"]) == ({"claude-code", "cursor", "vscode"}, [])


def test_a_forgotten_session_stays_away(laptop, clients):
    clients.talk("One?")
    laptop.collect()
    for it in laptop.json("list")["sessions"]:
        laptop.asz("forget", it["id"], "--yes")
    clients.talk("Two?")
    laptop.collect()

    assert laptop.json("stats")["sessions"] == 0


def test_an_adapter_keeps_a_name_that_has_got_a_dialect(laptop):
    (folder := laptop.home / ".asz" / "sessions").mkdir(parents=True)
    record = {"session": "s1", "runtime": "cursor", "id": "1", "kind": "input", "content": {"text": "Hello."}}
    (folder / "chat.jsonl").write_text(json.dumps(record) + "\n")
    laptop.collect()

    assert [(it["runtime"], it["title"]) for it in laptop.json("list", "--all")["sessions"]] == [("cursor", "Hello.")]
