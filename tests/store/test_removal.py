import contextlib
import os
import pty
import sqlite3
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from asz_collector.core.settings import Settings
from asz_collector.core.settings.retention import Age
from asz_collector.store import open_store
from asz_collector.upkeep.task import Routine
from samples import hermes
from samples.claude import Session
from samples.processes import BIN, eventually
from samples.spans import Thread, attributes, post
from tests.support.evidence import hits, holds, owned, ship
from tests.support.histories import all_bytes, busy_session, codex_thread, dialogue


def prune(machine):
    return machine.asz("prune", "--older-than", "30d")


def today(session):
    session.now = datetime.now(UTC)
    return session


@pytest.mark.parametrize("first_owner", ["adopt", "token"])
def test_a_forgotten_session_is_not_imported_again_without_its_owner(any_store, first_owner):
    session = busy_session()
    session.write(any_store.projects)
    ship(any_store, "ada" if first_owner == "token" else "")
    any_store.asz("export", "--all", "-o", "all.asz")
    any_store.asz("adopt", "ada")
    any_store.asz("forget", session.id)

    assert "forgotten" in any_store.asz("import", "all.asz").stderr
    any_store.collect()
    assert (owned(any_store), holds(any_store, "wombat")) == ([], False)


@pytest.mark.parametrize("each", [False, True])
def test_a_forgotten_session_stays_so_under_a_first_token_on_a_renamed_host(laptop, each):
    session = busy_session()
    laptop.collect(session)
    laptop.asz("forget", session.id)
    with session.agent("A child that came later.") as child:
        child.reply("A bilby.")
    session.write(laptop.projects)

    ship(laptop, "ada", host="renamed", each=each)

    assert owned(laptop) == []
    assert not any(holds(laptop, it) for it in ("wombat", "numbat", "bilby"))
    assert laptop.json("verify")["problems"] == []


def test_a_tombstone_blocks_no_session_of_another(laptop, new_machine):
    ownerless, shared = Session().talk("Mine."), Session().talk("Both have this.")
    laptop.collect(ownerless)
    other = new_machine("other")
    shared.write(other.projects)
    ship(other, "ada", to=laptop)
    laptop.asz("forget", ownerless.id, shared.id)

    Session(ownerless.id).talk("Another session with that id.").write(other.projects)
    ship(other, "bob", to=laptop)

    assert owned(laptop) == [("bob", ownerless.id), ("bob", shared.id)]


def test_forgetting_one_of_two_copies_leaves_the_other_growing(laptop):
    session = Session().talk("Twice.")
    laptop.collect(session)
    ship(laptop, "ada", host="renamed")
    laptop.asz("forget", f":claude-code:{session.id}")

    laptop.asz("adopt", "ada")
    session.talk("A bilby.").write(laptop.projects)
    ship(laptop, "ada", host="renamed again")

    assert (owned(laptop), hits(laptop, "bilby")) == ([("ada", session.id)], 1)


def test_forget_erases_a_title_in_the_file_of_another_session(laptop):
    doomed, holder = Session().talk("First."), Session().talk("Second.")
    holder.lines.insert(0, {"type": "summary", "summary": 'The "axolotl" plan', "leafUuid": doomed.leaf})
    laptop.collect(doomed, holder)
    assert 'The "axolotl" plan' in [it["title"] for it in laptop.json("list")["sessions"]]

    laptop.asz("forget", doomed.id)
    laptop.collect(holder.talk("More."))

    assert [(it["title"], it["talks"]) for it in laptop.json("list")["sessions"]] == [("Second.", 2)]
    assert not holds(laptop, "axolotl")
    assert b"axolotl" not in all_bytes(Path(laptop.store))
    assert laptop.json("verify")["problems"] == []


def test_forget_names_the_forks_that_keep_the_text_and_can_remove_them(laptop):
    original = Session().talk("The axolotl plan.")
    fork = original.fork().talk("A bilby.")
    cleared, second = original.clear().talk("Unrelated."), fork.fork().talk("More.")
    laptop.collect(original, fork, second, cleared)

    assert "fork" not in laptop.asz("forget", second.id, "--dry-run").stderr
    assert set(laptop.asz("forget", original.id, "--with-forks", "--dry-run").stdout.split()) == {
        it.id for it in (original, fork, second)
    }
    said = laptop.asz("forget", original.id).stderr
    assert (f"asz forget {' '.join(sorted([fork.id, second.id]))}" in said, cleared.id in said) == (True, False)

    server = laptop.serve()
    assert second.id.encode() in server.request(f"/parts/sessions/{fork.id}/forget").body
    answer = server.request(f"/api/sessions/{fork.id}", "DELETE", with_forks="true").json()
    assert (answer["forks_forgotten"], owned(laptop)) == ([second.id], [("", cleared.id)])
    assert not holds(laptop, "axolotl")


def test_an_alert_does_not_keep_the_path_of_a_forgotten_project(laptop):
    first, second = (today(Session(cwd="/home/dev/axolotl")).talk("Spend.") for _ in range(2))
    laptop.collect(first, second, today(Session(cwd="/home/dev/shop")).talk("Spend."))
    laptop.configure(alerts=[{"spending": 0.0000001, "per": "month", "by": "project"}])
    server = laptop.serve()
    eventually(lambda: len({it["details"]["name"] for it in server.get("/api/alerts")["alerts"]}) == 2)
    server.stop()

    laptop.asz("forget", first.id)
    assert "axolotl" in laptop.asz("alerts").stdout
    laptop.asz("forget", second.id)
    assert {it["details"]["name"] for it in laptop.json("alerts")["alerts"]} == {"/home/dev/shop"}
    assert b"axolotl" not in all_bytes(Path(laptop.store))


def test_one_end_user_is_erased_by_an_attribute(any_store):
    server = any_store.serve()
    for thread, user in (("first", "42"), ("second", "42"), ("other", "420")):
        spans = Thread(thread).turn(f"From user {user}.", "Yes.")
        for span in spans:
            span.attributes.extend(attributes({"user.id": user}))
        post(server, spans)
    server.settle()

    assert any_store.asz("forget", "--attr", "user.id=42", "--dry-run").stdout.split() == ["first", "second"]
    for mistake in ((), ("--owner", ""), ("--owner", "", "--runtime", "langgraph"), ("first", "--attr", "user.id=42")):
        any_store.asz("forget", *mistake, status=2)
    any_store.asz("forget", "--session", "firs", status=1)
    assert len(owned(any_store)) == 3
    any_store.asz("forget", "--attr", "user.id=42")
    assert (owned(any_store), holds(any_store, "user 42.")) == ([("", "other")], False)


def test_prune_takes_the_filters(laptop):
    old, recent = Session(cwd="/home/dev/lab").talk("Old."), today(Session(cwd="/home/dev/lab")).talk("New.")
    laptop.collect(old, recent, elsewhere := Session().talk("Old too."))

    laptop.asz("prune", status=2), laptop.asz("prune", "--older-than", "30d", "--project", "", status=2)
    assert laptop.asz("prune", "--older-than", "30d", "--project", "lab", "--dry-run").stdout.split() == [old.id]
    assert "Pruned 2 sessions" in laptop.asz("prune", "--project", "lab").stderr
    assert owned(laptop) == [("", elsewhere.id)]


def test_new_work_in_a_pruned_session_is_stored_behind_a_gap(any_store):
    session = busy_session()
    any_store.collect(session)
    any_store.asz("export", "--all", "-o", "old.asz")
    prune(any_store)
    any_store.collect()
    any_store.asz("rebuild")
    assert "pruned" in any_store.asz("import", "old.asz").stderr
    assert owned(any_store) == []

    any_store.collect(today(session).talk("A bilby?", "Yes."))
    any_store.asz("rebuild")

    server = any_store.serve()
    assert dialogue(server, session.id) == [("A bilby?", "Yes.")]
    (source,) = server.get(f"/api/sessions/{session.id}/sources")["sources"]
    assert [(it["offset"], it["reason"]) for it in source["gaps"]] == [(0, "pruned")]
    assert not holds(any_store, "quokka")
    assert any_store.json("verify")["problems"] == []

    thread = Thread("trip")
    post(server, old := thread.turn("An axolotl?", "No."))
    server.settle()
    prune(any_store)
    post(server, old), post(server, thread.turn("Weather?", "Sunny."))
    server.settle()
    assert [it[1] for it in dialogue(server, "trip")] == ["Sunny."]


@pytest.mark.parametrize("change", ["rewrite", "host", "owner", "both"])
def test_pruned_text_stays_gone_when_the_whole_file_is_sent_again(laptop, change):
    session = busy_session().talk(f"An axolotl {os.urandom(700_000).hex()}")
    laptop.collect(session)
    prune(laptop)
    if change == "rewrite":
        del session.lines[1]
    today(session).talk("A bilby?").write(laptop.projects)

    ship(laptop, "ada" * (change in ("owner", "both")), host="renamed" * (change in ("host", "both")), each=True)

    assert (laptop.json("stats")["talks"], hits(laptop, "bilby")) == (1, 1)
    assert not any(holds(laptop, it) for it in ("quokka", "wombat", "numbat", "axolotl"))
    assert laptop.json("verify")["problems"] == []


def test_codex_and_hermes_go_on_after_a_prune(laptop):
    thread, database = codex_thread(), hermes.StateDb(laptop.hermes)
    thread.write(laptop.codex)
    database.start("chat"), database.append("chat", *hermes.exchange("An axolotl?", "No."))
    laptop.collect()
    before = owned(laptop)
    prune(laptop)

    thread.talk("A bilby?", "Yes."), thread.write(laptop.codex)
    database.append("chat", *hermes.exchange("A bilby?", "Yes.")), database.update("chat", title="Animals")
    database.close()
    laptop.collect()

    assert (owned(laptop), hits(laptop, "bilby"), laptop.json("stats")["talks"]) == (before, 2, 2)
    assert not holds(laptop, "axolotl")


def test_a_pruned_session_can_still_be_forgotten(laptop):
    session = Session().talk("Old.")
    laptop.collect(session)
    prune(laptop)
    laptop.asz("forget", session.id)
    laptop.collect(today(session).talk("New."))

    assert owned(laptop) == []


def test_no_implausible_time_decides_removal(laptop):
    future, epoch = Session().talk("Old, but for one line."), Session(start=datetime.fromtimestamp(0, UTC)).talk("New.")
    future.prompt("Later?", timestamp="2099-01-01T00:00:00Z")
    future.write(laptop.projects)
    os.utime(epoch.write(laptop.projects), (5, 5))
    laptop.collect()

    prune(laptop)

    assert owned(laptop) == [("", epoch.id)]


def test_a_capital_m_is_refused_and_months_and_years_are_taken(laptop):
    laptop.collect(today(Session()).talk("New."))

    assert "6mo" in laptop.asz("prune", "--older-than", "6M", status=2).stderr
    assert "ambiguous" in laptop.asz("list", status=2, ASZ_RETENTION="6M").stderr
    assert [Age.parse(it) / 86_400 for it in ("6mo", "1y", "2 Y", "1.5mo", "48H")] == [180, 365, 730, 45, 2]
    assert "Pruned 0 sessions" in laptop.asz("prune", "--older-than", "999999y").stderr


@pytest.mark.parametrize(("answer", "left"), [("n", 1), ("y", 0)])
def test_prune_asks_first_on_a_terminal(laptop, answer, left):
    laptop.collect(Session().talk("Old."))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [BIN / "asz", "prune", "--older-than", "30d"]
    done = subprocess.run(command, env=laptop.env, stdin=terminal, capture_output=True, text=True, check=False)
    os.close(keyboard), os.close(terminal)

    assert "Remove 1 session with no activity since 20" in done.stderr
    assert len(owned(laptop)) == left


def test_retention_leaves_no_word_in_the_files(laptop):
    laptop.collect(Session().talk("The axolotl plan."))
    with open_store(laptop.store) as store:
        Routine(store, Settings(retention=Age.parse("30d"))).turn()

        assert b"axolotl" not in all_bytes(Path(laptop.store))
    assert owned(laptop) == []


def test_erasure_beside_a_reader_is_owed_until_it_can_be_done(laptop):
    session = Session().talk("The axolotl plan.")
    laptop.collect(session)
    with contextlib.closing(sqlite3.connect(Path(laptop.store, "asz.db"))) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM sessions").fetchall()
        assert "deleted text is still on disk" in laptop.asz("forget", session.id, status=1).stderr
        assert laptop.json("status")["erasure_owed_since"]
        assert "Deleted text is still on disk" in laptop.asz("verify").stderr
        reader.rollback()

        laptop.asz("forget", session.id)

        assert b"axolotl" not in all_bytes(Path(laptop.store))
    assert laptop.json("status")["erasure_owed_since"] is None


def test_postgresql_owes_erasure_until_it_is_asked_for(new_machine, cluster):
    desk, session = new_machine("desk", cluster.new_database()), Session().talk("Gone.")
    desk.collect(session)

    assert "asz erase" in desk.asz("forget", session.id).stderr
    assert desk.json("status")["erasure_owed_since"]
    desk.asz("erase")
    assert desk.json("status")["erasure_owed_since"] is None


def test_import_masks_also_a_secret_in_a_long_line(laptop, central):
    secret = f"ghp_{'a1B2c3' * 6}"
    session = Session().talk(f"{secret} here")
    start = len(session.files()[0].data)
    session.talk("x")
    before = session.files()[0].data.index(b'"x"', start) - start
    session.lines[-2]["message"]["content"] = "x" * ((1 << 20) - before - 20) + f" {secret} there"
    session.write(laptop.projects)
    ship(laptop, mask=False)
    laptop.asz("export", "--all", "-o", "all.asz")

    central.asz("import", laptop.home / "all.asz")

    assert (holds(laptop, secret), holds(central, "a1B2c3a1"), hits(central, "here")) == (True, False, 1)
    assert central.json("verify")["problems"] == []
