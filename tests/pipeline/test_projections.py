"""A projection needs its class, its table and a line in the list. All else covers it."""

import pytest
from sqlalchemy import select

from asz_collector.projections.registry import PROJECTIONS
from asz_collector.store.schema.search import documents
from samples.claude import Session
from tests.pipeline.toy import Lengths, lengths


@pytest.fixture
def add_toy(store):
    def add():
        with store.write() as connection:
            lengths.create(connection)
        PROJECTIONS.append(Lengths)

    yield add
    PROJECTIONS.remove(Lengths)


def stored(store):
    with store.read() as connection:
        return sorted(connection.scalars(select(lengths.c.characters)))


def test_a_toy_is_filled_followed_verified_rebuilt_and_forgotten(any_store, store, add_toy, rounds):
    one, other = Session().talk("Four"), Session().talk("Seven..")
    any_store.collect(one, other)
    rounds.clear()

    add_toy()
    any_store.collect()
    assert stored(store) == [4, 7]
    assert [(it.redone, it.reset) for it in rounds] == [([Lengths], False)] * 2

    any_store.collect(one.talk("Hi"))
    assert stored(store) == [2, 4, 7]
    any_store.asz("verify")

    with store.write() as connection:
        connection.execute(lengths.update().values(characters=99))
    assert "its lengths differ" in any_store.asz("verify", status=1).stdout
    any_store.asz("rebuild")
    assert stored(store) == [2, 4, 7]

    any_store.asz("forget", one.id)
    assert stored(store) == [7]


def test_a_toy_is_reset_with_a_structure_that_is_written_afresh(any_store, store, add_toy, rounds):
    add_toy()
    parent = Session().talk("Four")
    any_store.collect(parent.fork().talk("Hi"))
    any_store.collect(parent)

    assert any(it.reset and Lengths in it.redone for it in rounds)
    assert stored(store) == [2, 4, 4]
    any_store.asz("verify")


def test_verify_misses_no_search_entry(any_store, store):
    any_store.collect(Session().talk("Hello."))
    with store.write() as connection:
        connection.execute(documents.delete())

    assert "search entries differ" in any_store.asz("verify", status=1).stdout
