import contextlib
import json
import sqlite3

import pytest

from asz_agent.reading.databases import Database as Reading
from asz_agent.runtimes.cursor import RUNTIME
from asz_proto.session_data_pb2 import SHAPE_ROWS
from samples.cursor import Database, Transcript, tool
from samples.vscode import workspace
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, stored_bytes, tokens, unread


@pytest.fixture
def database(laptop):
    with contextlib.closing(Database(laptop.home)) as database:
        yield database


def rows(database, generation=0):
    reading = Reading(RUNTIME, str(database.path))
    return [
        (source("cursor", it.kind, it.name, SHAPE_ROWS), row.line + b"\n", generation)
        for it in reading.sources()
        for row in reading.rows(it)
    ]


def lines(transcript, generation=0):
    name = f"{transcript.parent}/{transcript.id}" if transcript.parent else transcript.id
    return [(source("cursor", "transcript", name), transcript.data, generation)]


def read(pieces):
    [assembled] = assemble(pieces).values()
    return assembled


def test_the_database_and_the_transcript_are_one_session(database):
    chat = database.start()
    database.talk(
        chat,
        "Fix it.",
        "Fixed.",
        tool("run_terminal_cmd", {"command": "make"}, {"output": "no rule", "exitCode": 2}),
        tool("search_replace", {"file_path": "a"}, {}, userDecision="rejected"),
    )
    transcript = Transcript(chat).talk("Fix it.", "Fixed.", ("Shell", {"command": "make"}))
    transcript.talk("More?", "No.", ("Read", {"path": "a"}))

    for pieces in (rows(database) + lines(transcript), lines(transcript) + rows(database)):
        assembled = read(pieces)
        assert dialogue(assembled) == [("Fix it.", "Fixed.", False), ("More?", "No.", False)]
        assert (endings(assembled), tokens(assembled)) == (["error", ("person", None), "unrecorded"], [])
        assert (assembled.talks()[1].started, assembled.structure.open_references) == (1_772_442_000_000, {})


def test_a_wiped_message_is_no_rewind(database):
    chat = database.start()
    first = database.talk(chat, "One?", "1")
    database.talk(chat, "Two?", "2")
    before = rows(database)
    database.rewind(chat, 2)
    database.talk(chat, "Three?", "3")
    database.execute("UPDATE cursorDiskKV SET value = NULL WHERE key = ?", (first,))
    after, transcript = rows(database, 1), Transcript(chat).talk("One?", "1")

    assert dialogue(read(before + after)) == [("One?", "1", False), ("Two?", "2", True), ("Three?", "3", False)]
    assert (dialogue(read(after))[0], unread(read(after))) == (("One?", None, False), [("unreadable", "lost message")])
    assert dialogue(read(after + lines(transcript))) == [("One?", "1", False), ("Three?", "3", False)]


def test_a_rewritten_transcript_keeps_what_was_taken_back_and_its_sub_agent():
    def begun():
        return Transcript("chat").talk("Delegate.", "Done.", ("Task", {"prompt": "Review."}))

    child = Transcript("child", parent="chat").talk("Review.", "Fine.")
    assembled = read(lines(begun().talk("Two?", "2")) + lines(child) + lines(begun().talk("Three?", "3"), 1))

    assert dialogue(assembled) == [("Delegate.", "Done.", False), ("Two?", "2", True), ("Three?", "3", False)]
    assert assembled.structure.streams["child"].parent == "main"


def test_a_call_without_a_result_is_no_fault_and_its_edit_is_listed(laptop):
    edit = ("Write", {"path": "/home/dev/my-shop/a.py", "contents": "a\n"})
    transcript = Transcript(cwd="/home/dev/my-shop").talk("Fix it.", "Done.", edit, ("Shell", {"command": "pytest"}))
    transcript.talk("More?", "No.").write(laptop.home, trusted=False)
    laptop.collect()

    assert {"tool_calls": 2, "failures": 0, "cost_usd": None}.items() <= laptop.json(
        "stats", "--since", "2026-03-01"
    ).items()
    assert laptop.json("check")["findings"] == []
    assert [it["project"] for it in laptop.json("list")["sessions"]] == ["/home/dev/my-shop"]
    assert "a.py" in laptop.asz("diff", transcript.id).stdout


def test_only_named_fields_of_admitted_chats_are_stored(laptop, database):
    secrets = dict.fromkeys(("blobEncryptionKey", "speculativeSummarizationEncryptionKey", "text", "later"), "planted")
    chats = [database.start(None, **secrets) for _ in range(2)]
    for chat, folder, question in zip(chats, ("shop", "acme"), ("Kept.", "planted"), strict=True):
        database.talk(chat, question, "Yes.", tool("read_file", {}, "", additionalData=secrets) | {"later": "planted"})
        with contextlib.closing(
            sqlite3.connect(workspace(database.user_folder, f"/home/dev/{folder}") / "state.vscdb")
        ) as old:
            old.execute(
                "CREATE TABLE ItemTable AS SELECT 'composer.composerData' AS key, ? AS value",
                (json.dumps({"allComposers": [{"composerId": chat}]}),),
            )
    database.execute("INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', 'planted')")
    database.put("agentKv:blob:1", "planted")
    database.execute("""INSERT INTO cursorDiskKV VALUES ('composerData:torn', '{"blobEncryptionKey": "planted')""")
    laptop.asz("collect", "--once", "--exclude", "/home/dev/acme")

    assert [it in stored_bytes(laptop) for it in (b"Kept.", b"planted")] == [True, False]
    assert [it["project"] for it in laptop.json("list")["sessions"]] == ["/home/dev/shop"]
    database.execute("DELETE FROM cursorDiskKV WHERE key = ?", (f"composerData:{chats[1]}",))
    laptop.collect()
    assert (b"planted" in stored_bytes(laptop), laptop.json("stats")["unreadable_records"]) == (False, 1)


def test_a_change_is_noticed_even_in_an_old_row_and_another_table_changes_nothing(database):
    old, large = database.start(), database.start()
    key = database.talk(old, "One?", "1")
    database.talk(large, "Read.", "Done.", *[tool("read_file", {}, "x" * 100_000)] * 50)
    database.talk(new := database.start(), "Two?", "2")
    reading = Reading(RUNTIME, str(database.path))
    rows(database)

    def changed_by(change):
        before = {it.name: it.version for it in reading.sources()}
        change()
        return {it.name for it in reading.sources() if it.version != before[it.name]}

    assert changed_by(lambda: database.execute("INSERT INTO ItemTable VALUES ('a', 'b')")) == set()
    update = "UPDATE cursorDiskKV SET value = json_set(value, '$.text', 'One.') WHERE key = ?"
    assert old in changed_by(lambda: database.execute(update, (key,)))
    assert any(b'"One."' in line for _, line, _ in rows(database))
    assert new in changed_by(lambda: database.talk(new, "Three?", "3"))
