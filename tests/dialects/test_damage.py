"""No line, whatever it holds, makes a client's dialect raise or keeps the lines after it from being read."""

import contextlib
import json
import random

import pytest

from asz_agent.reading.databases import Database as Reading
from asz_agent.runtimes.opencode import RUNTIME
from asz_agent.runtimes.vscode import RUNTIME as VSCODE
from samples import copilot, cursor, gemini, opencode, pi, vscode
from tests.support.assembling import assemble, source

ODD_VALUES = [None, True, -1, 1e300, "", "\x00\ud83d", "9" * 300, [], [[]], [{"a": 1}], {}, {"text": []}]


def gemini_lines(_):
    chat = gemini.Chat()
    chat.lines.append({"$rewindTo": chat.talk("One?", "1")})
    chat.call(gemini.tool("replace", {"file_path": "a", "new_string": "b"}, agentId="c", resultDisplay={}))
    chat.compact("So far.", kept="One?")
    chat.lines.append({"$set": {"summary": "Counting", "messages": chat.messages[:2]}})
    chat.talk("Two?", "2")
    return "chat", chat.data


def copilot_lines(_):
    events = copilot.Events(metered=False)
    events.ask("One?", source="user")
    events.call(copilot.tool("bash", {"command": "ls"}, success=False, error={"code": "denied", "message": "No."}))
    events.add("subagent.started", toolCallId="a")
    events.exit(1, (100, 10))
    fork = events.fork()
    fork.talk("Two?", "2")
    return "events", fork.data


def opencode_lines(home):
    with contextlib.closing(opencode.Database(home)) as database:
        database.start("s")
        database.talk("s", "One?", "1")
        database.call("s", opencode.tool("task", {"prompt": "Go."}, sessionId="t", exit=1), error={"name": "APIError"})
        database.call_v2("s", opencode.tool_v2("shell", {"command": "ls"}, exit=1), opencode.text("Hm."))
        database.message_v2("s", "shell", command="ls", output={"output": "a"})
        database.talk("s", "Two?", "2")
        reading = Reading(RUNTIME, str(database.folder / "opencode.db"))
        rows = sorted(reading.rows(reading.sources()[0]), key=lambda row: row.key.rpartition("msg_")[2])
        return "rows", b"".join(row.line + b"\n" for row in [rows[-1], *rows[:-1]])


def pi_lines(_):
    session = pi.Session()
    session.talk("One?", "1")
    session.call(pi.tool("edit", {"path": "a", "edits": [{"oldText": "a", "newText": "b"}]}), stopReason="error")
    session.add("compaction", summary="So far.", usage=pi.tokens())
    session.talk("Two?", "2")
    session.talk("Two?", "2")
    return "session", session.data


def cursor_lines(_):
    return "transcript", cursor.Transcript().talk("One?", "1", ("Write", {"path": "a"})).talk(
        "Two?", "2", ("LS", {})
    ).data


def vscode_lines(home):
    chat = vscode.Chat().talk("One?", "1", vscode.terminal("ls", "a", isConfirmed={"type": 1}))
    chat.ask("Go on.", modelTotals=[{"model": "a", "inputTokens": 1}])
    chat.show({"kind": "thinking", "value": "Hm."}, vscode.invocation("copilot_readFile", subAgentInvocationId="a"))
    for _ in range(4):
        chat.talk("Two?", "2")
    return "log", b"".join(row.line + b"\n" for row in VSCODE.rows_in(chat.write(home)).rows)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(item) if isinstance(item, dict | list) else ()


def read(runtime, kind, data):
    [assembled] = assemble([(source(runtime, kind, "s"), data)]).values()
    return [assembled.text(ref) for step in assembled.steps() for ref in (step.content, step.result) if ref]


@pytest.mark.parametrize(
    "lines_of", [gemini_lines, copilot_lines, opencode_lines, pi_lines, cursor_lines, vscode_lines]
)
def test_odd_values_and_other_ways_of_saving(lines_of, tmp_path):
    runtime, (kind, data), chance = lines_of.__name__.partition("_")[0], lines_of(tmp_path), random.Random(1)
    *earlier, a, b, c, d = data.splitlines()
    last = b"\n".join([a, b, c, d, b""])

    assert read(runtime, kind, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n")) == read(runtime, kind, data)
    for _ in range(150):
        records = [json.loads(line) for line in earlier]
        for holder, key in chance.sample([place for record in records[1:] for place in places(record)], 4):
            holder[key] = chance.choice(ODD_VALUES)
        assert "2" in read(runtime, kind, "".join(json.dumps(it) + "\n" for it in records).encode() + last)
