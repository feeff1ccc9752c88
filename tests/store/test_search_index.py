"""The index as sessions grow, are forgotten and move from an older generation."""

from pathlib import Path

import pytest
from sqlalchemy import inspect

from asz_collector.store import open_store
from asz_collector.store.index import sqlite
from samples.claude import Session
from tests.promises.test_stored import BUSY, put_old_store


def found(machine, *query):
    return [it["step"] for it in machine.json("search", *query)["hits"]]


def tables(machine):
    with open_store(machine.store, read_only=True) as store, store.read() as connection:
        return inspect(connection).get_table_names()


def words_left(machine, word):
    """In the index itself, whether or not a document still points at them."""
    older = "search_1" in tables(machine)
    with open_store(machine.store, read_only=True) as store, store.read() as connection:
        ask = "SELECT count(*) FROM {0} WHERE " + ("words @@ '{1}'" if "://" in machine.store else "{0} MATCH '{1}'")
        return sum(
            connection.exec_driver_sql(ask.format(it, word)).scalar() for it in ["search", *["search_1"] * older]
        )


def test_a_step_is_one_hit_as_its_result_and_its_sessions_title_arrive(any_store):
    session = Session().talk("Hello.")
    session.title("Bandicoot")
    tool = session.request("Bash", {"command": "make echidna"})
    any_store.collect(session)
    (step,) = found(any_store, "echidna")
    session.result(tool, "echidna is up to date")
    session.title("Cassowary")
    any_store.collect(session)

    assert found(any_store, "echidna") == found(any_store, "make date") == [step]
    assert (len(found(any_store, "bandicoot")), len(found(any_store, "cassowary"))) == (0, 1)
    any_store.asz("verify")
    any_store.asz("forget", session.id)
    assert words_left(any_store, "echidna") == words_left(any_store, "bandicoot") == 0


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_an_older_generation_is_searched_and_erased_until_it_is_empty(kind, request, new_machine):
    cluster = request.getfixturevalue("cluster") if kind == "postgresql" else None
    machine = new_machine("desk", cluster and cluster.new_database())
    put_old_store("0.1.0", machine, cluster)
    open_store(machine.store).close()

    before = found(machine, "dugon")
    assert before
    assert found(machine, "wombat", "--session", BUSY, "--sort", "relevance")
    assert words_left(machine, "lisbon")
    for session in {it["link_id"] for it in machine.json("search", "lisbon")["hits"]}:
        machine.asz("forget", session)
    assert (found(machine, "dugon"), "search_1" in tables(machine)) == (before, True)
    assert words_left(machine, "lisbon") == 0
    assert cluster or b"lisbon" not in Path(machine.store, "asz.db").read_bytes().lower()

    machine.collect()
    assert (found(machine, "dugon"), "search_1" in tables(machine)) == (before, False)
    machine.asz("verify")


def test_an_idle_collector_takes_out_the_words_that_are_wasted(laptop, monkeypatch):
    monkeypatch.setattr(sqlite, "WASTED_DOCUMENTS", 0)
    session = Session().talk("Hello.")
    for title in ("Bandicoot", "Cassowary"):
        session.title(title)
        laptop.collect(session)

    assert (words_left(laptop, "bandicoot"), words_left(laptop, "cassowary")) == (0, 1)


def test_a_minute_with_too_many_steps_loses_none(laptop, monkeypatch):
    monkeypatch.setattr(sqlite, "NUMBER_BITS", 1)
    for _ in range(2):
        laptop.collect(Session().talk("emu", "emu").talk("emu", "emu"))

    assert len(found(laptop, "emu")) == 8
