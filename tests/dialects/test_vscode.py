import json

import pytest

from asz_agent.runtimes.editors import workspace_folders
from asz_agent.runtimes.vscode import RUNTIME
from asz_proto.session_data_pb2 import SHAPE_ROWS
from samples.processes import request
from samples.vscode import Chat, invocation, terminal, tool
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, stored_bytes, tokens, unread


def rows(path, generation=0):
    named = RUNTIME.source_of(path)
    own = source("vscode", named.kind, named.name, SHAPE_ROWS)
    return [(own, row.line + b"\n", generation) for row in RUNTIME.rows_in(path).rows]


def read(pieces):
    [assembled] = assemble(pieces).values()
    return assembled


def post(server, export):
    headers = {"Content-Type": "application/x-protobuf"}
    assert request(server.otlp_http, "POST", "/v1/traces", export.SerializeToString(), headers).status == 200


def test_the_document_the_log_and_both_give_the_same_steps(tmp_path):
    edits = [{"filePath": f"/{name}", "oldString": "a", "newString": "b"} for name in "xy"]
    chat = Chat().talk(
        "Fix it.",
        "Fixed.",
        terminal("make", "no rule\nstop", exit_code=2),
        terminal("rm a", "", isConfirmed={"type": 0}),
        tool("multi_replace_string_in_file", {"replacements": edits}),
    )
    log, document = rows(chat.write(tmp_path)), rows(chat.write(tmp_path, ".json"))
    readings = [read(it) for it in (log, document, log + document)]

    assert len({tuple(step.id for step in it.steps()) for it in readings}) == 1
    for assembled in readings:
        failed, _, edit = (it for it in assembled.steps() if it.request)
        assert (dialogue(assembled), tokens(assembled)) == ([("Fix it.", "Fixed.", False)], [(100, 10)])
        assert (endings(assembled), edit.request.paths) == (["error", ("person", None), "ok"], ("/x", "/y"))
        assert (assembled.text(failed.result), assembled.content(failed.result).exit_code) == ("no rule\nstop", 2)


def test_a_rewound_talk_outlasts_the_compaction_of_the_log(tmp_path):
    chat = Chat().talk("One?", "1").talk("Two?", "2")
    chat.rewind(1)
    logged = rows(chat.talk("Three?", "3").write(tmp_path))
    chat.compact_log()

    expected = [("One?", "1", False), ("Two?", "2", True), ("Three?", "3", False)]
    assert dialogue(read(logged)) == dialogue(read(logged + rows(chat.write(tmp_path), 1))) == expected


def test_a_request_with_no_rounds_is_read_from_what_was_shown(tmp_path):
    chat, task = Chat(), {"kind": "subagent", "prompt": "Review.", "agentName": "Explore", "result": "Fine."}
    chat.ask("Look.")
    chat.show(
        invocation("runSubagent", toolCallId="child", toolSpecificData=task),
        invocation("copilot_readFile", subAgentInvocationId="child", pastTenseMessage="Read a.py"),
        {"value": "See "},
        {"kind": "inlineReference", "inlineReference": {"path": "/shop/a.py"}},
        {"value": " now."},
    )
    chat.set(modelState={"value": 2})
    assembled = read(rows(chat.write(tmp_path)))

    assert dialogue(assembled) == [("Look.", "See `a.py` now.", False)]
    assert assembled.outline() == [
        ("prompt", [["input", "model_call", "agent_call", "model_call", "text", "interrupt"]])
    ]
    assert dialogue(assembled, "child") == [("Review.", "Fine.", False)]
    assert assembled.structure.streams["child"].parent == "main"


def test_damage_and_an_unknown_version_are_named_and_block_nothing(laptop):
    chat = Chat().talk("One?", "1").talk("Two?", "2").talk("Three?", "3")
    chat.changes += [{"kind": 1, "k": ["version"], "v": 4}, {"kind": 9}]
    path = chat.write(laptop.home)
    path.write_text(path.read_text().replace('Two?"', "Two?") + '{"kind": 1, "k": ["custo')
    torn = Chat().talk("Lost?", "Yes.").write(laptop.home, ".json")
    torn.write_bytes(torn.read_bytes()[:-9])
    assembled = read(rows(path))

    assert {("One?", "1", False), ("", "2", False), ("Three?", "3", False)} == set(dialogue(assembled))
    assert unread(assembled) == [("unknown", "format version 4"), ("unreadable", None), ("unknown", "change of kind 9")]
    found = {it["path"]: it["skipped"] or it["note"] for it in laptop.json("sources")["sources"]}
    assert "version 4" in found[str(path)]
    assert "half-written" in found[str(torn)]
    laptop.asz("collect", "--once", status=None)
    assert laptop.json("stats")["talks"] == 3


@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_no_draft_is_stored(laptop, suffix):
    chat = Chat()
    chat.type("planted")
    chat.compact_log()
    chat.talk("Sent.", "Yes.").show({"kind": "questionCarousel", "draftAnswers": {"a": "planted"}})
    chat.type("planted again")
    chat.changes += [{"kind": 2, "k": ["pendingRequests"], "v": [{"message": "planted"}]}]
    with chat.write(laptop.home, suffix).open("a") as file:
        file.write('{"kind": 1, "k": ["inputState", "inputText"], "v": "planted\n' * (suffix == ".jsonl"))
    laptop.collect()

    assert [it in stored_bytes(laptop) for it in (b"Sent.", b"planted")] == [True, False]


def test_spans_give_the_usage_of_a_chat_and_stand_in_for_a_missing_one(laptop):
    saved, unsaved = (Chat().talk("Run it.", "Done.", terminal("make", "ok")) for _ in range(2))
    server = laptop.view("--otlp")
    for chat in (saved, unsaved):
        post(server, chat.export())
    expected = {"sessions": 2, "talks": 2, "llm_calls": 6, "tool_calls": 2, "input_tokens": 600, "output_tokens": 120}
    server.await_totals(**expected)
    saved.talk("More?", "No.").write(laptop.home)

    server.await_totals(**expected | {"talks": 3, "llm_calls": 7, "input_tokens": 700, "output_tokens": 130})
    assert {(it["runtime"], it["id"]) for it in server.get("/api/sessions")["sessions"]} == {
        ("vscode", saved.id),
        ("vscode", unsaved.id),
    }


def test_the_spans_of_an_excluded_chat_are_not_stored(laptop):
    chats = [Chat().talk("Kept.", "Yes."), Chat("/home/dev/acme").talk("planted", "Yes.")]
    for chat in chats:
        chat.write(laptop.home)
    server = laptop.view("--otlp", "--exclude", "/home/dev/acme")
    for chat in chats:
        post(server, chat.export())

    server.await_totals(sessions=1, cache_read_tokens=1800)
    assert b"planted" not in stored_bytes(laptop)


def test_the_folders_of_a_workspace(tmp_path):
    def folders(**stated):
        (tmp_path / "workspace.json").write_text(json.dumps(stated))
        return workspace_folders(tmp_path)

    listing = '{"folders": [\n // {"path": "old"},\n {"path": "a b"}, {"name": "x", "path": "/srv/c"},\n]}'
    (tmp_path / "all.code-workspace").write_text(listing)

    assert folders(folder="file:///c%3A/My%20Shop") == ("c:/My Shop",)
    assert folders(folder="vscode-remote://wsl%2Bubuntu/home/dev") == ("/home/dev",)
    assert folders(workspace=(tmp_path / "all.code-workspace").as_uri()) == (f"{tmp_path}/a b", "/srv/c")
