import contextlib

import pytest

from asz_agent.reading.databases import Database as Reading
from asz_agent.runtimes.opencode import RUNTIME
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_ROWS
from samples.opencode import Database, text, tool, tool_v2
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, tokens, unread


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(Database(tmp_path)) as database:
        database.start("ses_a")
        yield database


def rows(database, generation=0):
    reading = Reading(RUNTIME, str(database.folder / "opencode.db"))
    return [
        (source("opencode", "rows", it.name, SHAPE_ROWS), row.line + b"\n", generation)
        for it in reading.sources()
        for row in reading.rows(it)
    ]


def files(database):
    database.write_files()
    paths = sorted((database.folder / "storage").glob("*/*/*.json"))
    return [(source("opencode", it.parts[-3], it.stem, SHAPE_DOCUMENT), it.read_bytes()) for it in paths]


def read(pieces):
    [assembled] = assemble(pieces).values()
    return assembled


def test_rows_files_and_both_together_give_the_same_steps(database):
    database.start("ses_b", parent="ses_a")
    database.ask("ses_a", text("A file's text.", synthetic=True), "Delegate.")
    database.call("ses_a", tool("task", {"prompt": "Review it."}, "It is fine.", sessionId="ses_b"))
    database.talk("ses_b", "Review it.", "It is fine.")
    database.call("ses_a", text("All is well."), usage=(150, 5))
    readings = [read(it) for it in (rows(database), files(database), rows(database) + files(database))]

    assert len({tuple(step.id for step in it.steps()) for it in readings}) == 1
    for assembled in readings:
        assert dialogue(assembled) == [("Delegate.", "All is well.", False)]
        assert (tokens(assembled), tokens(assembled, "ses_b")) == ([(100, 10), (150, 5)], [(100, 10)])
        assert (assembled.structure.facts.title, assembled.structure.streams["ses_b"].parent) == ("Cart work", "main")


def test_two_calls_can_share_a_child(database):
    database.start("ses_b", parent="ses_a")
    database.ask("ses_a", "Delegate.")
    for task in ("Review it.", "Again."):
        database.call("ses_a", tool("task", {"prompt": task}, "Fine.", sessionId="ses_b"))
        database.talk("ses_b", task, "Fine.")
    assembled = read(rows(database))

    assert (assembled.structure.streams.keys(), len(tokens(assembled, "ses_b"))) == ({"main", "ses_b"}, 2)
    assert not assembled.structure.open_references


def test_a_row_that_changes_in_place_is_one_step(database):
    database.ask("ses_a", "Build it.")
    message = database.call("ses_a", tool("bash", {"command": "make"}, status="running"))
    earlier = rows(database)
    database.put_part("ses_a", message, 0, tool("bash", {"command": "make"}, "no \ud83d rule", exit=2))
    assembled = read(earlier + rows(database))

    assert (endings(read(earlier)), endings(assembled)) == ([None], ["error"])
    assert assembled.text(assembled.steps()[-1].result) == "no \ufffd rule"


def test_failures_refusals_and_denials_are_told_apart(database):
    refused = "The user rejected permission to use this specific tool call with the following feedback: use git"
    errors = ["File not found", refused, "The user has specified a rule which prevents you from using this tool call."]
    database.ask("ses_a", "Tidy up.")
    database.call("ses_a", *(tool("bash", {}, error, "error") for error in errors))

    assert endings(read(rows(database))) == ["error", ("person", "use git"), ("rule", None)]


def test_a_failed_request_is_no_call_and_an_aborted_one_has_no_usage(database):
    database.ask("ses_a", "One?")
    database.call("ses_a", usage=(0, 0), error={"name": "APIError", "data": {"message": "Overloaded"}})
    database.call("ses_a", text("On"), {"type": "poll"}, usage=(0, 0), error={"name": "MessageAbortedError"})
    assembled = read(rows(database))

    assert [it.kind for it in assembled.steps()] == ["input", "api_error", "model_call", "text", "interrupt"]
    assert (tokens(assembled), unread(assembled)) == ([], [("unknown", "part/poll")])


def test_a_summary_begins_an_epoch_and_is_no_reply(database):
    database.talk("ses_a", "One?", "1")
    database.ask("ses_a", {"type": "compaction", "auto": True})
    database.call("ses_a", text("We counted."), summary=True)
    database.ask("ses_a", text("Go on.", synthetic=True))
    assembled = read(rows(database))

    assert (dialogue(assembled), len(assembled.structure.epochs)) == ([("One?", "1", False)], 2)


@pytest.mark.parametrize("known_from", ["the log of writes", "an earlier reading"])
def test_an_undone_talk_stays(database, known_from):
    undone = database.talk("ses_a", "One?", "1")
    earlier = rows(database) if known_from == "an earlier reading" else []
    database.undo("ses_a", undone)
    database.talk("ses_a", "Two?", "2")
    if earlier:
        database.execute("DROP TABLE event")

    assert dialogue(read(earlier + rows(database, 1))) == [("One?", "1", True), ("Two?", "2", False)]


def test_version_2_has_its_parts_in_the_message(database):
    database.start("ses_b", parent="ses_a")
    database.message_v2("ses_a", "model-switched")
    database.message_v2("ses_a", "user", text="Fix it.")
    database.call_v2(
        "ses_a",
        tool_v2("edit", {"path": "a.py", "oldString": "a", "newString": "b"}),
        tool_v2("shell", {"command": "make"}, "no rule", exit=2),
        tool_v2("shell", {"command": "rm a"}, error={"type": "permission.rejected", "message": "Keep it."}),
        tool_v2("subagent", {"prompt": "Review."}, sessionID="ses_b", status="running"),
    )
    database.message_v2("ses_b", "user", text="Review.")
    database.call_v2("ses_b", text("Fine."))
    database.message_v2("ses_a", "synthetic", text="Fine.", metadata={"source": "subagent", "childID": "ses_b"})
    database.message_v2("ses_a", "compaction", status="completed", summary="So far.")
    database.call_v2("ses_a", text("Fixed."))
    database.message_v2("ses_a", "user", text="More.")
    database.call_v2("ses_a", tokens=None, error={"type": "provider.quota", "message": "No credit."})
    database.message_v2("ses_a", "later")
    database.connection.executescript("ALTER TABLE session RENAME TO session_v2; DROP TABLE message; DROP TABLE part")
    assembled = read(rows(database))

    assert dialogue(assembled) == [("Fix it.", "Fixed.", False), ("More.", None, False)]
    assert endings(assembled) == ["ok", "error", ("person", "Keep it."), "launched"]
    assert (tokens(assembled), tokens(assembled, "ses_b")) == ([(100, 10)] * 2, [(100, 10)])
    assert next(it.request.paths for it in assembled.steps() if it.request) == ("/home/dev/shop/a.py",)
    assert (assembled.text(assembled.steps()[-1].content), len(assembled.structure.epochs)) == ("No credit.", 3)
    assert (unread(assembled), assembled.structure.open_references) == ([("unknown", "session_message/later")], {})


def test_the_upgrade_to_version_2_counts_nothing_twice(database):
    question, answer = database.talk("ses_a", "One?", "1")
    before = rows(database)
    created = dict(database.execute("SELECT id, time_created FROM message"))
    database.message_v2("ses_a", "user", question, text="One?", time={"created": created[question]})
    database.call_v2("ses_a", text("1"), name=answer, time={"created": created[answer]})
    database.message_v2("ses_a", "user", text="Two?")
    database.call_v2("ses_a", text("2"))
    both = rows(database, 1)
    database.connection.executescript("DROP TABLE message; DROP TABLE part")

    for assembled in (read(both), read(before + both), read(before + rows(database, 1))):
        assert dialogue(assembled) == [("One?", "1", False), ("Two?", "2", False)]
        assert tokens(assembled) == [(100, 10)] * 2


@pytest.mark.parametrize(
    "notice",
    [
        "<system-reminder>\nDone.\n</system-reminder>\n<!-- OMO_INTERNAL_INITIATOR -->",
        "Go on with the next task.\n<!-- SLIM_INTERNAL_INITIATOR -->\n<!-- SLIM_INTERNAL_NOREPLY -->",
    ],
)
def test_a_plugins_notice_is_no_prompt(database, notice):
    question = "What does <!-- OMO_INTERNAL_INITIATOR --> mean?"
    database.talk("ses_a", question, "Looking.")
    database.talk("ses_a", notice, "A marker.")
    [assembled] = assemble(rows(database)).values()

    assert dialogue(assembled) == [(question, "A marker.", False)]
