import os

import pytest

from samples.claude import Session
from tests.support.evidence import damage, hits, holds, owned, ship
from tests.support.histories import busy_session, codex_thread


def test_adopt_keeps_every_text_of_a_file_that_was_rewritten_between_two_owners(any_store):
    first = Session().talk("The first dugong.")
    any_store.collect(first)
    second = Session(first.id)
    second.new_id(), second.talk("The second.", "A numbat.").write(any_store.projects)
    ship(any_store, "ada")

    any_store.asz("adopt", "ada")
    second.talk("A third bilby.").write(any_store.projects)
    ship(any_store, "ada")

    assert owned(any_store) == [("ada", first.id)]
    assert [hits(any_store, it) for it in ("dugong", "numbat", "bilby")] == [1, 1, 1]
    assert any_store.json("verify")["problems"] == []


def test_adopt_keeps_the_blocks_beside_a_damaged_one(laptop):
    session = Session()
    for word in ("dugong", "numbat", "bilby"):
        laptop.collect(session.talk(word))
    damage(laptop, "numbat")

    laptop.asz("adopt", "ada")

    assert (holds(laptop, "dugong"), holds(laptop, "bilby"), owned(laptop)) == (True, True, [("ada", session.id)])


def test_what_is_collected_after_adopt_goes_to_the_adopter(any_store):
    session, thread = busy_session(), codex_thread()
    thread.write(any_store.codex)
    any_store.collect(session)
    any_store.asz("adopt", "ada")
    before = owned(any_store)

    with session.agent("A new child.") as child:
        child.reply("A bilby.")
    any_store.collect(session, new := Session().talk("Not hers."))

    assert owned(any_store) == [("", new.id), *before]
    assert hits(any_store, "bilby") >= 1
    assert any_store.json("verify")["problems"] == []


@pytest.mark.parametrize("each", [False, True])
def test_a_first_token_takes_a_session_whose_first_batch_is_short(laptop, each):
    session = Session().talk("Short.")
    session.talk(os.urandom(700_000).hex())
    laptop.collect(session)
    before = laptop.json("stats")

    ship(laptop, "ada", each=each)

    assert (owned(laptop), laptop.json("stats")) == ([("ada", session.id)], before)
    assert laptop.json("verify")["problems"] == []


def test_a_first_token_takes_a_file_with_no_conversation_and_one_that_is_masked_now(laptop):
    bare, secret = Session(), Session().talk(f"The key is ghp_{'a1B2c3' * 6}.")
    bare.title("Only a title")
    bare.write(laptop.projects), secret.write(laptop.projects)
    ship(laptop, mask=False)

    ship(laptop, "ada")

    assert owned(laptop) == [("ada", bare.id), ("ada", secret.id)]


@pytest.mark.parametrize("shown", ["title", "journal", "first line"])
def test_a_side_file_or_a_short_prefix_proves_nothing(laptop, new_machine, shown):
    session = busy_session()
    session.document("title", "", "custom-title.json", b'{"customTitle":"Cart"}')
    session.workflow({"Review it.": "Fine."})
    laptop.collect(session)
    other = new_machine("other")
    file = next(it for it in session.files() if it.kind == {"first line": "transcript"}.get(shown, shown))
    (path := other.projects / file.path).parent.mkdir(parents=True)
    path.write_bytes(file.data.splitlines(keepends=True)[0] if shown == "first line" else file.data)

    ship(other, "eve", to=laptop, host="laptop")

    assert hits(laptop, "wombat") == 1
    assert laptop.json("search", "wombat", "--owner", "eve")["hits"] == []


def test_adopt_leaves_a_session_that_the_adopter_has_forgotten(laptop):
    session = Session().talk("Twice.")
    session.write(laptop.projects)
    ship(laptop, "ada", host="other")
    laptop.collect()
    laptop.asz("forget", f"ada:claude-code:{session.id}")

    assert "Left 1 source" in laptop.asz("adopt", "ada").stderr
    assert owned(laptop) == [("", session.id)]
