"""One history in every runtime, with the same words in each of its texts.

Each has a call that works, one that fails and one that is refused. Most have a sub-agent, a compaction and a fork.
"""

import contextlib
import json
import uuid
from unittest import mock

from samples import claude, codex, copilot, cursor, gemini, hermes, opencode, pi, vscode

RUNTIMES = {"claude-code", "codex", "copilot", "cursor", "gemini", "hermes", "opencode", "pi", "session-data", "vscode"}


def write_all(machine, words, cwd="/home/dev/shop"):
    for write in (_claude_code, _codex, _copilot, _cursor, _gemini, _hermes, _opencode, _pi, _session_data, _vscode):
        write(machine, words, cwd)


def _claude_code(machine, words, cwd):
    session = claude.Session(cwd=cwd)
    session.command("/model", words, words)
    session.prompt([claude.text(f"<ide_selection>{words}</ide_selection>"), claude.text(words), claude.IMAGE])
    session.tool("Write", {"file_path": f"{cwd}/{words}", "content": words, words: words}, words)
    session.tool("Bash", {"command": words}, f"Exit code 1\n{words}", error=True)
    session.tool("Bash", {"command": words}, f"Permission to use Bash with {words} has been denied.", error=True)
    session.tool("Read", {"file_path": words}, f"<tool_use_error>Cancelled: parallel tool call {words}", error=True)
    session.spill(words, f"{words}\n" * 50)
    with session.agent(f"Task {words}", description=words) as child:
        child.reply(words)
    session.workflow({f"Step {words}": words}, name=words)
    session.attach("edited_text_file", filename=words, snippet=words)
    session.note("file-history-snapshot", snapshot={"trackedFileBackups": {words: {"backupFileName": words}}})
    session.note("a-later-type", anything=words)
    session.reply(words, thinking=words)
    session.compact(words)
    session.title(words)
    session.talk(f"Again {words}", words).write(machine.projects)
    session.fork().talk(f"Forked {words}", words).write(machine.projects)


def _codex(machine, words, cwd):
    with mock.patch.object(codex, "CWD", cwd):
        rollout = codex.Rollout(instructions=words)
        rollout.ask(words)
        rollout.call(codex.shell(words, words), codex.shell(f"{words} again", words, exit_code=2), think=words)
        rollout.call(codex.patch(f"*** Add File: {words}\n+{words}", f"patch rejected by user {words}"))
        child = rollout.spawn(words)
        child.call(say=words)
        child.finish()
        rollout.call(say=words)
        rollout.finish(last_agent_message=words)
        rollout.compact(words)
        fork = rollout.fork()
        fork.talk(f"Forked {words}", words)
        for it in (rollout, child, fork):
            it.write(machine.codex)


def _copilot(machine, words, cwd):
    events = copilot.Events(cwd, title=words)
    events.ask(words, transformedContent=words)
    events.call(
        copilot.tool("create", {"path": words, "file_text": words}, words),
        copilot.tool("bash", {"command": words}, f"{words}\n<exited with exit code 1>"),
        copilot.tool("bash", {"command": words}, success=False, error={"code": "rejected", "message": words}),
    )
    events.call(say=words)
    events.add("session.compaction_complete", success=True, summaryContent=words)
    for it in (events, events.fork()):
        it.talk(f"Again {words}", words)
        it.write(machine.home)


def _cursor(machine, words, cwd):
    with contextlib.closing(cursor.Database(machine.home)) as database:
        child = database.start(None, words)
        chat = database.start(cwd, words, subagentComposerIds=[child])
        database.talk(child, f"Task {words}", words)
        database.talk(
            chat,
            words,
            words,
            {"thinking": {"text": words}},
            cursor.tool("task_v2", {"prompt": f"Task {words}"}, words),
            cursor.tool("run_terminal_cmd", {"command": words}, {"output": words, "exitCode": 1}),
            cursor.tool("search_replace", {"file_path": words}, words, userDecision="rejected"),
        )
    transcript = cursor.Transcript(chat, cwd).talk(words, words)
    transcript.talk(f"Again {words}", words, ("Write", {"path": words, "contents": words})).write(machine.home)


def _gemini(machine, words, cwd):
    chat = gemini.Chat(cwd)
    child = gemini.Chat(cwd, parent=chat.id)
    child.talk(f"Task {words}", words)
    chat.ask(words)
    chat.call(
        gemini.tool("invoke_agent", {"agent_name": "helper", "prompt": f"Task {words}"}, words, agentId=child.id),
        gemini.tool("run_shell_command", {"command": words}, f"{words}\nExit Code: 1", description=words),
        gemini.tool("write_file", {"file_path": words}, f"[Operation Cancelled] User {words}", "cancelled"),
    )
    chat.call(say=words)
    chat.compact(words, words)
    chat.lines.append({"$set": {"summary": words}})
    for it in (chat, child):
        it.write(machine.home)


def _hermes(machine, words, cwd):
    session, calls = str(uuid.uuid4()), [(str(uuid.uuid4()), "terminal", {"command": words}) for _ in range(3)]
    with contextlib.closing(hermes.StateDb(machine.hermes)) as database:
        database.start(session, cwd=cwd, title=words, model=hermes.MODEL, system_prompt=words)
        database.append(
            session,
            hermes.user(words),
            hermes.assistant(None, *calls, reasoning=words),
            hermes.result(calls[0][0], {"output": words, "exit_code": 0}),
            hermes.result(calls[1][0], {"output": words, "exit_code": 1}),
            hermes.result(calls[2][0], {"error": f"BLOCKED: User denied {words}"}),
            hermes.assistant(words),
            *hermes.exchange(f"Again {words}", f"Sure {words}"),
        )
        database.compact(session, hermes.summary(words), *hermes.exchange(f"Again {words}", f"Sure {words}"))
        database.use(session, 2, 100, 10, 0)


def _opencode(machine, words, cwd):
    with contextlib.closing(opencode.Database(machine.home)) as database:
        database.start("ses_parent", words, cwd)
        database.start("ses_child", words, cwd, parent="ses_parent")
        database.talk("ses_child", words, words)
        database.ask("ses_parent", words, {"type": "file", "filename": words, "url": words})
        database.call(
            "ses_parent",
            opencode.tool("task", {"prompt": words}, words, sessionId="ses_child"),
            opencode.tool("bash", {"command": words}, words, exit=1, description=words),
            opencode.tool("edit", {"filePath": words}, f"The user dismissed this question {words}", "error"),
        )
        database.call("ses_parent", opencode.text(words))
        database.message_v2("ses_parent", "user", text=words)
        database.call_v2(
            "ses_parent",
            opencode.text(words),
            opencode.tool_v2("shell", {"command": words}, words, exit=1),
            opencode.tool_v2("edit", {"path": words}, error={"type": "permission.rejected", "message": words}),
        )
        database.message_v2("ses_parent", "shell", command=words, output={"output": words}, exit=0)
        database.message_v2("ses_parent", "compaction", status="completed", summary=words)


def _pi(machine, words, cwd):
    session = pi.Session(cwd)
    session.message("user", content=[{"type": "text", "text": words}])
    session.call(
        pi.tool("write", {"path": words, "content": words}, words),
        pi.tool("bash", {"command": words}, f"{words}\n\nCommand exited with code 1", failed=True),
    )
    session.call(say=words)
    session.message("bashExecution", command=words, output=words, exitCode=0)
    session.add("compaction", summary=words, usage=pi.tokens(), retainedTail=[{"role": "user", "content": words}])
    session.add("session_info", name=words)
    for it in (session, session.fork()):
        it.talk(f"Again {words}", words)
        it.write(machine.home)


def _vscode(machine, words, cwd):
    chat, task = vscode.Chat(cwd), {"kind": "subagent", "prompt": words, "description": words, "result": words}
    chat.changes.append({"kind": 1, "k": ["customTitle"], "v": words})
    chat.ask(words)
    chat.show(vscode.invocation("copilot_readFile", subAgentInvocationId="child", pastTenseMessage=words))
    chat.answer(
        words,
        vscode.tool("runSubagent", {"prompt": words}, words, toolCallId="child", toolSpecificData=task),
        vscode.terminal(words, words, exit_code=1),
        vscode.tool("create_file", {"filePath": words}, f"The user chose to skip the tool call {words}"),
        summary={"toolCallRoundId": "earlier", "text": words},
    )
    chat.write(machine.home)


def _session_data(machine, words, cwd):
    request = {"id": str(uuid.uuid4()), "name": "edit", "category": "EDIT", "paths": [words]}
    part = {"request": request, "content": {"arguments": {words: words}, "edits": [{"path": words, "after": words}]}}
    records = [
        {"session": str(uuid.uuid4()), "kind": "FACTS", "sessionFacts": {"cwd": cwd, "title": words}},
        {"kind": "INPUT", "time": "2026-03-02T09:00:00Z", "content": {"text": words}, "note": words},
        {"kind": "RESPONSE", "call": str(uuid.uuid4()), "model": claude.MODEL, "usage": {"input": 9}, "parts": [part]},
        {"kind": "TOOL_RESULT", "tool": request["id"], "outcome": "ERROR", "content": {"text": words}},
    ]
    (folder := machine.home / ".asz" / "sessions").mkdir(parents=True)
    (folder / "chat.jsonl").write_text("".join(f"{json.dumps(it)}\n" for it in records))
