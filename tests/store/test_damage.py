"""One flipped byte costs one block, and only until its agent sends it again."""

import os

import pytest

from asz_collector.evidence import reading
from samples.claude import Session
from tests.support.evidence import damage, hits, holds, owned, ship
from tests.support.histories import busy_session

WORDS = ("dugong", "axolotl", "bilby")


@pytest.fixture(autouse=True)
def _as_in_a_new_process():
    yield
    reading.noticed_damage.clear()


def in_three_blocks(machine, damaged="axolotl"):
    session = Session()
    for word in WORDS:
        machine.collect(session.talk(f"A {word}."))
    damage(machine, damaged)
    return session


def test_damage_shows_as_a_gap_and_stops_no_command(any_store, central):
    session = in_three_blocks(any_store)
    session.write(any_store.projects).unlink()

    any_store.asz("search", "axolotl"), any_store.asz("show", session.id)
    assert "damaged block" in any_store.asz("remask").stderr
    assert "damaged block" in any_store.asz("rebuild", status=1).stderr
    assert [hits(any_store, it) for it in WORDS] == [1, 0, 1]
    assert any_store.json("stats")["unreadable_records"] == any_store.json("status")["damaged_sources"] == 1
    assert len(any_store.json("verify", status=1)["problems"]) == 1

    assert "Damaged" in any_store.asz("export", "--all", "-o", "all.asz").stderr
    central.asz("import", any_store.home / "all.asz")
    assert [hits(central, it) for it in WORDS] == [1, 0, 1]

    Session().talk("Another.").write(any_store.projects)
    ship(any_store, "ada")
    any_store.asz("forget", session.id)
    assert len(owned(any_store)) == 1
    assert any_store.json("verify")["problems"] == []


def test_a_damaged_session_is_pruned(laptop):
    in_three_blocks(laptop, "dugong")
    laptop.asz("prune", "--older-than", "30d")

    assert (owned(laptop), laptop.json("verify")["problems"]) == ([], [])


@pytest.mark.parametrize("word", WORDS)
def test_the_agent_heals_a_block_of_a_file_that_has_grown(laptop, word):
    session = in_three_blocks(laptop, word)
    laptop.asz("verify", status=1)

    laptop.collect(session.talk("A numbat."))

    assert [hits(laptop, it) for it in (*WORDS, "numbat")] == [1, 1, 1, 1]
    assert (laptop.json("stats")["unreadable_records"], laptop.json("verify")["problems"]) == (0, [])


def test_a_real_agent_heals_a_document_and_a_long_line_that_a_page_found_damaged(any_store, laptop):
    session = busy_session().talk(f"{os.urandom(700_000).hex()} axolotl")
    session.write(laptop.projects)
    server = any_store.serve()
    laptop.ship(server)
    before = server.settle()
    damage(any_store, "axolotl", "numbat")

    assert server.get("/api/search", q="numbat") and server.get(f"/api/sessions/{session.id}/talks")
    any_store.asz("verify", status=1)
    gaps = [gap for it in server.get(f"/api/sessions/{session.id}/sources")["sources"] for gap in it["gaps"]]
    assert [it["reason"] for it in gaps] == ["damaged", "damaged"]
    laptop.ship(server)

    assert server.settle() == before
    assert any_store.json("verify")["problems"] == []


def test_healing_keeps_what_remask_hid_and_takes_no_other_bytes(laptop):
    session = Session().talk("A dugong and a codeword.")
    other = Session().talk("An axolotl.")
    laptop.collect(session, other)
    laptop.asz("remask", "--pattern", "codeword")
    damage(laptop, "dugong", "axolotl")
    laptop.asz("verify", status=1)

    other.lines[0]["message"]["content"] = "An aardvar."
    laptop.collect(other)

    assert (holds(laptop, "dugong"), holds(laptop, "codeword"), hits(laptop, "aardvar")) == (True, False, 1)
    (problem,) = laptop.json("verify", status=1)["problems"]
    assert other.id in problem
