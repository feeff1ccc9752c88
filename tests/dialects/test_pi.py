from samples.pi import Session, tokens, tool
from tests.support import clients
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, unread


def piece(session, generation=0, name=None):
    return source("pi", "session", name or session.name), session.data, generation


def read(*pieces):
    [assembled] = assemble(pieces).values()
    return assembled


def test_the_live_conversation_is_the_ancestry_of_the_last_entry():
    session = Session()
    first, second = session.talk("One?", "1"), session.talk("Two?", "2")
    session.leaf = first
    session.add("branch_summary", summary="We tried two.", usage=tokens(7, 1))
    session.talk("Three?", "3")
    assert [it[2] for it in dialogue(read(piece(session)))] == [False, True, False]

    session.leaf = second
    session.talk("Four?", "4")
    assembled = read(piece(session))
    assert [it[2] for it in dialogue(assembled)] == [False, False, True, False]
    assert (len(clients.tokens(assembled)), assembled.structure.open_references) == (5, {})


def test_zeros_are_no_usage_and_a_retained_tail_counts_once():
    session = Session()
    session.message("user", content="Build.")
    session.call(tool("bash", {"command": "make"}, "no rule\n\nCommand exited with code 2", failed=True))
    session.message("user", content="Use ninja.", timestamp=session.now)
    session.call(usage=tokens(0, 0), stopReason="error", errorMessage="Overloaded")
    session.call(usage=tokens(0, 0), stopReason="aborted")
    session.call(usage=tokens(5, 1), stopReason="aborted")
    session.add("compaction", summary="So far.", retainedTail=[{"role": "assistant", "usage": tokens()}])
    session.add("later")
    assembled = read(piece(session))

    kinds = "input model_call tool input api_error model_call interrupt model_call interrupt boundary summary"
    assert assembled.outline() == [("prompt", [kinds.split()])]
    assert (clients.tokens(assembled), endings(assembled)) == ([(100, 10), (5, 1)], ["error"])
    assert (assembled.content(assembled.steps()[2].result).exit_code, unread(assembled)) == (2, [("unknown", "later")])


def test_steps_keep_their_ids_when_version_1_is_rewritten():
    session = Session()
    session.talk("One?", "1")
    upgraded = piece(session, 1)
    session.lines[1:] = [{key: it[key] for key in it.keys() - {"id", "parentId"}} for it in session.lines[1:]]
    before, after = read(piece(session)), read(piece(session), upgraded)

    assert [it.id for it in before.steps()] == [it.id for it in after.steps()]
    assert dialogue(after) == [("One?", "1", False)]


def test_a_file_below_a_session_is_its_sub_agent():
    session, child = Session(), Session()
    session.lines.insert(0, {"type": "title", "title": "Cart work"})
    session.message("user", content="Delegate.")
    session.call(tool("task", {"task": "Review."}))
    child.talk("Review.", "Fine.")
    assembled = read(piece(child, name=f"{session.name}/Reviewer"), piece(session))

    assert (assembled.name.id, assembled.structure.facts.title) == (session.id, "Cart work")
    assert assembled.structure.streams["Reviewer"].parent == "main"


def test_a_fork_counts_its_parents_history_once(laptop):
    session = Session()
    session.talk("One?", "1")
    fork = session.fork()
    for it in (session, fork):
        it.talk("Two?", "2")
        it.write(laptop.home)
    laptop.collect()

    assert {"sessions": 2, "talks": 3, "output_tokens": 30}.items() <= laptop.json("stats").items()
    assert laptop.json("lineage", fork.id)["parent"]["session_id"] == session.id
