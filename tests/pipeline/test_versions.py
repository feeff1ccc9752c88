"""What is behind is derived again, by the rules that the store remembers."""

import pytest

from asz_collector.core.settings import Settings
from asz_collector.pipeline import upgrading, versions
from asz_collector.pipeline.worker import Pipeline
from asz_collector.projections.cost import Cost
from asz_collector.projections.findings import Findings
from asz_collector.projections.search import Search
from asz_collector.projections.sums import Totals
from asz_collector.store import queue
from samples.claude import MODEL, Session

DEAR = {MODEL: {"input": 1000, "output": 1000, "cache_read": 0, "cache_write": 0}}


def test_a_changed_price_redoes_cost_and_not_search(any_store, rounds):
    any_store.collect(Session().talk("Hello."))
    rounds.clear()
    any_store.configure(prices=DEAR)
    any_store.collect()

    assert any_store.json("stats")["cost_usd"] == 0.03
    assert [it.redone for it in rounds] == [[Totals, Findings, Cost]]
    assert not any(it.items[Search] for it in rounds)
    assert len(any_store.json("search", "hello")["hits"]) == 1

    rounds.clear()
    any_store.collect()
    assert not rounds


def test_other_commands_keep_to_the_stored_rules(any_store, new_machine):
    elsewhere, imported, doomed = new_machine("elsewhere"), Session().talk("Imported."), Session().talk("Bye.")
    elsewhere.collect(imported)
    elsewhere.asz("export", imported.id, "--format", "bundle", "-o", bundle := elsewhere.home / "one.asz")
    any_store.configure(prices=DEAR)
    any_store.collect(Session().talk("Hello, hunter22."), doomed)

    any_store.configure(idle_gap="1s")
    for command in (
        ["forget", doomed.id],
        ["prune", "--older-than", "9000d"],
        ["import", bundle],
        ["remask", "--pattern", "hunter22"],
        ["adopt", "ada"],
        ["verify"],
    ):
        any_store.asz(*command)

    assert any_store.json("stats")["cost_usd"] == 0.06
    any_store.asz("rebuild")
    assert any_store.json("stats")["cost_usd"] < 0.01


def test_an_upgrade_serves_old_rows_shows_its_progress_and_goes_newest_first(any_store, store, monkeypatch, rounds):
    history = [Session() for _ in range(3)]
    for days, session in enumerate(history):
        session.wait(days=days)
        session.talk("Hello.")
    any_store.collect(*history)
    before = any_store.json("stats")
    rounds.clear()

    monkeypatch.setattr(versions, "STRUCTURE_VERSION", versions.STRUCTURE_VERSION + 1)
    monkeypatch.setattr(versions, "FILING_VERSION", versions.FILING_VERSION + 1)
    pipeline = Pipeline(store, Settings())
    assert any_store.json("status")["upgrade"] == {"behind": 3, "total": 3}
    during = any_store.json("stats")
    assert "3 sessions still to be upgraded" in during.pop("incomplete")
    assert during == before
    assert len(any_store.json("search", "hello")["hits"]) == 3

    pipeline.drain()
    assert [it.job.name.id for it in rounds] == [it.id for it in reversed(history)]
    assert (any_store.json("status")["upgrade"], any_store.json("stats")) == (None, before)
    assert len(any_store.json("search", "hello")["hits"]) == 3
    assert any_store.json("verify")["sessions"] == 3


@pytest.fixture
def newer(any_store, monkeypatch):
    def run(action, *arguments):
        # Another release would be other files, which a collect notices.
        (any_store.home / "store" / "last-collect.json").unlink(missing_ok=True)
        with monkeypatch.context() as patched:
            patched.setattr(versions, "STRUCTURE_VERSION", versions.STRUCTURE_VERSION + 1)
            return action(*arguments)

    return run


def test_an_older_collector_leaves_newer_sessions_alone(any_store, newer):
    session = Session().talk("One.")
    newer(any_store.collect, session)

    any_store.collect(session.talk("Two."), Session().talk("Another."))
    assert (any_store.json("stats")["talks"], any_store.json("status")["pending"]) == (2, 1)

    newer(any_store.collect)
    assert (any_store.json("stats")["talks"], any_store.json("status")["pending"]) == (3, 0)


def test_a_running_collector_finds_what_an_older_one_wrote(any_store, store, newer):
    any_store.collect(Session().talk("One."))
    newer(upgrading.catch_stragglers, store, 0)

    with store.read() as connection:
        assert queue.length(connection) == 1
