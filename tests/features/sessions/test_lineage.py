import contextlib
import hashlib
from pathlib import Path

import pytest

from asz_collector.queries.lineage import read_session_lineage_report
from samples.claude import Session
from samples.hermes import OLD_SCHEMA, StateDb, exchange

REPORT = "/api/session/lineage/report"


@pytest.fixture
def hermes(laptop):
    with contextlib.closing(StateDb(laptop.hermes)) as database:
        yield database


def add(hermes, name, parent=None, end="compression", **columns):
    hermes.start(name, parent_session_id=parent, **columns)
    hermes.append(name, *exchange(f"In {name}?", "Yes."))
    if end:
        hermes.end(name, end)


def report(machine, session, **options):
    machine.collect()
    return read_session_lineage_report(machine.store, session, **options)


def ids(rows):
    return [row["session_id"] for row in rows]


def test_a_chain_is_one_conversation_whose_id_stays(laptop, hermes):
    add(hermes, "a"), add(hermes, "b", "a", end="cli_close")
    laptop.collect()
    before = laptop.json("show", "b")
    add(hermes, "c", "b", end=None)

    found = report(laptop, "c")
    roles = [(row["session_id"], row["role"]) for row in found["segments"]]
    assert roles == [("c", "tip"), ("b", "hidden_segment"), ("a", "hidden_segment")]
    wanted = {"mutation": False, "lineage_key": "a", "total_segments": 3, "manual_review": False, "parent": None}
    assert wanted.items() <= found.items()
    after = laptop.json("show", "c")
    assert (after["conversation"], after["conversation_size"]) == (before["conversation"], 3)


@pytest.mark.parametrize("difference", [{"source": "telegram"}, {"model_config": '{"_branched_from": "a"}'}])
def test_a_change_of_source_or_a_branch_is_a_child_and_no_continuation(laptop, hermes, difference):
    add(hermes, "a"), add(hermes, "b", "a", **difference)

    found = report(laptop, "b")
    assert (ids(found["segments"]), found["parent"]["session_id"]) == (["b"], "a")
    assert [(row["session_id"], row["role"]) for row in report(laptop, "a")["children"]] == [("b", "child_session")]


def test_a_cycle_ends_and_asks_for_review(laptop, hermes):
    add(hermes, "a", "b"), add(hermes, "b", "a")

    found = report(laptop, "b")
    assert (ids(found["segments"]), found["manual_review"]) == (["b", "a"], True)
    assert "cycle" in found["review_reasons"]


def test_too_many_hops_ask_for_review(laptop, hermes):
    for number in range(5):
        add(hermes, f"s{number}", f"s{number - 1}" if number else None)

    found = report(laptop, "s4", max_hops=2)
    assert (ids(found["segments"]), found["manual_review"]) == (["s4", "s3", "s2"], True)


def test_a_missing_parent_is_linked_when_it_arrives(laptop, hermes):
    add(hermes, "b", "a")
    assert ids(report(laptop, "b")["segments"]) == ["b"]
    add(hermes, "a")
    assert ids(report(laptop, "b")["segments"]) == ["b", "a"]


@pytest.mark.parametrize("original_first", [True, False])
def test_claude_codes_links_whichever_session_arrives_first(laptop, original_first):
    old, new = Session(version="1.0.51").talk("Begin."), Session().talk("Begin.")
    resumed, branch = old.old_resume().talk("Resumed."), new.branch().talk("Branched.")
    for arriving in [(old, new), (resumed, branch)][:: 1 if original_first else -1]:
        laptop.collect(*arriving)

    assert ids(report(laptop, resumed.id)["segments"]) == [resumed.id, old.id]
    assert [(it["session_id"], it["relation"]) for it in report(laptop, new.id)["children"]] == [
        (branch.id, "forked_from")
    ]
    assert laptop.json("stats")["llm_calls"] == 4


def test_it_changes_nothing(laptop, hermes):
    def digests():
        files = [path for path in Path(laptop.store).glob("asz.db*") if path.stat().st_size and "shm" not in path.name]
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}

    add(hermes, "a"), add(hermes, "b", "a")
    laptop.collect()
    before = digests()

    assert read_session_lineage_report(laptop.store, "b")["found"]
    assert digests() == before != {}


def test_no_store_means_not_found(tmp_path):
    assert [read_session_lineage_report(store, "a")["found"] for store in (None, tmp_path / "absent")] == [False, False]
    assert not (tmp_path / "absent").exists()


def test_the_routes_statuses(laptop):
    server = laptop.serve()
    assert server.request(REPORT, session_id="old").status == 404
    with contextlib.closing(StateDb(laptop.hermes, OLD_SCHEMA)) as old:
        old.start("old")
        old.append("old", *exchange("Hello?", "Yes."))
    laptop.collect(session := Session().talk("Hello."))

    assert server.get(REPORT, session_id=session.id) == laptop.json("lineage", session.id)
    assert server.request(REPORT).status == server.request(REPORT, session_id=session.id, max_hops=101).status == 400
    assert server.request(f"{REPORT}/more", session_id=session.id).status == 404
    unsupported = server.request(REPORT, session_id="old")
    assert (unsupported.status, unsupported.json()["schema_unsupported"]) == (503, True)


def test_the_order_of_several_clears_is_ambiguous_until_one_is_left(any_store):
    chain = [Session().talk("First.")]
    for _ in range(4):
        chain.append(chain[-1].clear().talk("Next."))

    def resolutions():
        return [it["resolution"] for it in any_store.json("lineage", chain[0].id)["children"]]

    any_store.collect(*chain[:2])
    assert resolutions() == ["strong_inference"]
    any_store.collect(*chain)
    assert resolutions() == ["exact_ambiguous"] * 4
    any_store.asz("forget", *(it.id for it in chain[2:]))
    assert resolutions() == ["strong_inference"]
