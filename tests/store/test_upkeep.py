import contextlib
import os
import sqlite3
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from samples.claude import Session
from samples.processes import eventually
from tests.support.histories import all_bytes, busy_session


def listed(machine):
    return {row["id"] for row in machine.json("list")["sessions"]}


def test_a_forgotten_session_stays_gone_though_its_file_grows(any_store, laptop):
    doomed, kept = busy_session(), Session().talk("Keep me.")
    doomed.write(laptop.projects), kept.write(laptop.projects)
    server = any_store.serve()
    laptop.ship(server)
    server.settle()

    any_store.asz("forget", doomed.id)
    with doomed.agent("A new child.") as child:
        child.reply("wombat")
    doomed.write(laptop.projects)
    laptop.ship(server, "--state-dir", laptop.home / "new-state")

    assert server.settle()["sessions"] == 1
    assert server.get("/api/search", q="wombat")["hits"] == []
    assert any_store.json("verify")["sources"] == 1


def test_forget_gives_the_space_back_and_leaves_no_word(laptop):
    doomed = Session().talk("The axolotl plan.", os.urandom(2_000_000).hex())
    laptop.collect(doomed, Session().talk("Keep me."))
    before = all_bytes(Path(laptop.store))

    laptop.asz("forget", doomed.id)

    after = all_bytes(Path(laptop.store))
    assert len(after) < len(before) - 1_500_000
    assert b"axolotl" in before
    assert b"axolotl" not in after


def test_prune_and_retention_remove_only_what_is_old(any_store):
    old, new = Session().talk("Old."), Session(start=datetime.now(UTC)).talk("New.")
    any_store.collect(old, new)
    any_store.asz("prune", "--older-than", "30d", "--dry-run")
    assert listed(any_store) == {old.id, new.id}
    any_store.asz("prune", "--older-than", "30d")
    any_store.collect()
    assert listed(any_store) == {new.id}

    any_store.collect(Session().talk("Old too."))
    any_store.serve(ASZ_RETENTION="30d")
    assert eventually(lambda: listed(any_store) == {new.id})


def test_verify_finds_a_lost_step_which_rebuild_restores_and_lost_evidence(laptop):
    def damage(statement):
        with contextlib.closing(sqlite3.connect(next(Path(laptop.store).glob("*.db")))) as database, database:
            assert database.execute(statement).rowcount

    laptop.collect(busy_session())
    damage("DELETE FROM steps WHERE kind = 'thinking'")
    assert laptop.json("verify", status=1)["problems"]
    laptop.asz("rebuild")
    assert laptop.json("verify")["problems"] == []

    damage("DELETE FROM blocks WHERE source = (SELECT min(source) FROM blocks)")
    assert laptop.json("verify", status=1)["problems"]


def test_a_restored_folder_store_is_healed_by_the_agent(central, laptop, new_machine):
    session = Session().talk("Before the backup.")
    session.write(laptop.projects)
    server = central.serve()
    laptop.ship(server)
    restored = new_machine("restored")
    Path(restored.store).mkdir()
    central.asz("backup", Path(restored.store) / "asz.db")
    session.talk("After it.").write(laptop.projects)
    laptop.ship(server)

    second = restored.serve()
    assert second.settle()["talks"] == 1
    laptop.ship(second)
    assert second.settle() == server.settle()
    assert restored.json("verify")["problems"] == []


def test_postgresql_is_restored_from_a_dump(new_machine, cluster):
    first, second = (new_machine(name, cluster.new_database()) for name in ("first", "second"))
    first.collect(busy_session())
    dump = subprocess.check_output([cluster.programs / "pg_dump", "--format=custom", first.store])
    subprocess.run([cluster.programs / "pg_restore", "--dbname", second.store], input=dump, check=True)

    assert second.json("stats") == first.json("stats")
    assert len(second.json("search", "wombat")["hits"]) == 1
    second.collect(Session().talk("It still takes writes."))
    assert second.json("verify")["problems"] == []
