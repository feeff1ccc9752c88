"""Titles, folders and where a session came from."""

import pytest

from asz_assembler.records import Kinship
from samples.claude import START, Session
from tests.dialects.claude_code.reading import read, steps_of

START_MS = int(START.timestamp() * 1000)


def facts(session):
    return read(session).structure.facts


def origin(session):
    it = facts(session).origin
    return it and (it.relation, it.parent, it.names_chain)


def keys(session):
    return [step.shared_key for step in read(session).steps() if step.shared_key]


def copied_calls(session):
    return [call.copied for call in steps_of(read(session), "model_call")]


def test_the_first_folder_and_the_latest_branch_and_version():
    session = Session(cwd="E:\\a_b", version="2.0.1").talk("One.")
    session.cwd, session.git_branch, session.version = "E:\\a_b\\src", "next", "2.0.2"
    it = facts(session.talk("Two."))
    assert (it.cwd, it.branch, it.version, it.started, it.origin) == ("E:\\a_b", "next", "2.0.2", START_MS + 1000, None)


def test_a_title_gives_way_only_to_one_of_its_rank_or_higher():
    session = Session().talk("What\n does it do?").talk("And then?")
    titles = [facts(session).title]
    for kind, fields in [
        ("summary", {"summary": "Summary", "leafUuid": session.leaf}),
        ("ai-title", {"aiTitle": "Generated"}),
        ("custom-title", {"customTitle": "Mine"}),
        ("ai-title", {"aiTitle": "Generated again"}),
    ]:
        session.note(kind, **fields)
        titles.append(facts(session).title)
    session.document("title", "", "custom-title.json", b'{"customTitle":"Renamed"}')
    assert [*titles, facts(session).title] == ["What does it do?", "Summary", "Generated", "Mine", "Mine", "Renamed"]


@pytest.mark.parametrize(("is_own", "title"), [(True, "Cart work"), (False, "Hello.")])
def test_a_summary_at_the_head_is_a_title_only_for_its_own_session_and_never_a_link(is_own, title):
    session, other = Session().talk("Hello."), Session().talk("Other.")
    session.lines.insert(
        0, {"type": "summary", "summary": "Cart work", "leafUuid": (session if is_own else other).leaf}
    )
    assert (facts(session).title, origin(session)) == (title, None)


@pytest.mark.parametrize("copy", [Session.fork, Session.branch])
def test_a_copy_of_a_copy_names_the_nearest_ancestor_and_shares_its_keys(copy):
    first = Session().talk("One.")
    first.compact()
    second = copy(first).talk("Two.")
    third = copy(second).talk("Three.")
    assert origin(second) == (Kinship.FORKED_FROM, first.id, False)
    assert origin(third) == (Kinship.FORKED_FROM, second.id, False)
    assert keys(third)[:-2] == keys(second)
    assert len(keys(first)) == 3
    assert copied_calls(third) == [True, True, False]
    assert facts(first).started < facts(second).started < facts(third).started


def test_a_fork_of_2_0_is_known_by_the_session_id_of_its_copied_prompts():
    parent = Session(version="2.0.76").talk("One.")
    fork = parent.fork().talk("Two.")
    fork.lines[1]["sessionId"] = parent.id
    del fork.lines[2]["requestSessionId"]
    assert origin(fork) == (Kinship.FORKED_FROM, parent.id, False)


def test_the_letter_case_of_a_session_id_makes_no_fork():
    session = Session("abc").talk("One.")
    session.id = "ABC"
    assert origin(session) is None


@pytest.mark.parametrize(("version", "relation"), [("1.0.51", Kinship.CONTINUES), ("1.0.128", Kinship.FORKED_FROM)])
def test_history_that_1_0_copied_names_no_parent(version, relation):
    parent = Session(version=version).talk("One.")
    later = parent.old_resume().talk("Two.")
    for line in later.lines:
        line["version"] = version
    assert (origin(parent), origin(later)) == (None, (relation, None, False))
    assert keys(parent)[1] == keys(later)[1]
    assert copied_calls(later) == [True, False]


@pytest.mark.parametrize("version", ["1.0.128", "2.1.358"])
def test_a_call_with_no_request_id_is_not_thereby_a_copy(version):
    session = Session(version=version).talk("One.", requestId=None)
    assert (origin(session), copied_calls(session)) == (None, [False])


def test_clear_names_the_chain_where_the_client_records_it():
    first = Session().talk("One.")
    third = first.clear().talk("Two.").clear().talk("Three.")
    assert origin(third) == (Kinship.CLEARED_FROM, first.id, True)
    assert origin(third.fork()) == (Kinship.FORKED_FROM, third.id, False)
    old = Session(version="2.0.76")
    old.command("/clear")
    assert origin(old) == (Kinship.CLEARED_FROM, None, False)


def test_clear_within_a_file_and_a_process_id_alone_are_no_links():
    session = Session().talk("One.", session_id="another")
    session.command("/clear")
    assert origin(session) is None


def test_short_ids_are_shared_with_a_branch_but_not_with_a_stranger():
    def start():
        session = Session()
        session.prompt("One.", uuid="u1")
        session.reply("Done.", id="msg_1", uuid="u2")
        return session

    one = start()
    assert keys(one.branch()) == keys(one)
    assert not set(keys(one)) & set(keys(start()))


@pytest.mark.parametrize(("entrypoint", "scripted"), [("sdk-cli", True), ("claude-desktop", False), (None, None)])
def test_the_first_entry_point_says_whether_a_program_started_the_session(session, entrypoint, scripted):
    session.prompt("One?", entrypoint=entrypoint)
    session.prompt("Two?", entrypoint=entrypoint and "cli")

    assert read(session).structure.facts.scripted is scripted


def test_a_start_up_hook_or_a_new_version_marks_the_next_talk_as_resumed(session):
    session.talk("One?")
    session.attach("hook_success", hookName="SessionStart:resume", hookEvent="SessionStart")
    session.talk("Two?"), session.talk("Three?")
    session.version = "2.2.0"
    session.talk("Four?")

    assert [talk.resumed for talk in read(session).talks()] == [False, True, False, True]
