from datetime import timedelta

from asz_collector.dialects.base import Edit
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT
from samples.gemini import Chat, tool
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, tokens, unread


def read(*chats):
    """Line by line, which must give what reading them at once gives."""
    [whole] = assemble([(source("gemini", "chat", it.name), it.data) for it in chats]).values()
    pieces = [(source("gemini", "chat", it.name), line) for it in chats for line in it.data.splitlines(keepends=True)]
    assert assemble(pieces)[whole.name].steps() == whole.steps()
    return whole


def test_a_message_that_is_written_three_times_is_one_call():
    chat = Chat()
    chat.ask("<session_context>\nA folder.\n</session_context>")
    chat.ask("Fix it.")
    written = {"filePath": "/a/cart.py", "originalContent": "x - 1\n", "newContent": "x\n"}
    chat.call(tool("replace", {"file_path": "cart.py", "old_string": " - 1", "new_string": ""}, resultDisplay=written))
    chat.call(say="Fixed.", usage=(150, 5))
    assembled = read(chat)

    assert assembled.name.id == chat.id
    assert (dialogue(assembled), tokens(assembled)) == ([("Fix it.", "Fixed.", False)], [(100, 10), (150, 5)])
    [edit] = (step for step in assembled.steps() if step.request)
    assert assembled.content(edit.content).edits == (Edit("cart.py", " - 1", ""),)
    assert assembled.content(edit.result).edits == (Edit("/a/cart.py", "x - 1\n", "x\n", whole=True),)


def test_failures_refusals_and_denials_are_told_apart():
    chat, command = Chat(), {"command": "make"}
    chat.ask("Build it.")
    chat.call(
        tool("run_shell_command", command, "<untrusted_context>\nOutput: no\nExit Code: 2\n</untrusted_context>"),
        tool("run_shell_command", command, "Output: an old log\nExit Code: 2\nof another run"),
        tool("run_shell_command", command, "[Operation Cancelled] Reason: User denied execution.", "cancelled"),
        tool("run_shell_command", command, "Tool execution denied by policy.", "error"),
    )

    assert endings(read(chat)) == ["error", "ok", ("person", None), ("rule", None)]


def test_what_a_compaction_copies_is_not_said_again_and_a_pasted_snapshot_is_a_prompt():
    chat = Chat()
    chat.talk("One?", "1")
    chat.compact("We counted.", kept="One?")
    chat.talk("<state_snapshot>What is this?</state_snapshot>", "A summary.")
    assembled = read(chat)

    assert [reply for _, reply, _ in dialogue(assembled)] == ["1", "A summary."]
    assert [step.epoch for step in assembled.steps() if step.kind == "input"] == [0, 1]


def test_versions_without_patches_set_the_whole_list_of_messages():
    chat = Chat()
    chat.talk("One?", "1")
    chat.lines.append({"$set": {"messages": chat.messages}})
    before = len(chat.lines)
    chat.compact("We counted.", kept="One?")
    chat.lines[before:] = [{"$set": {"messages": chat.lines[before:-1]}}]
    chat.talk("Two?", "2")
    assembled = read(chat)

    assert (dialogue(assembled), len(assembled.structure.epochs)) == ([("One?", "1", False), ("Two?", "2", False)], 2)


def test_a_rewound_talk_stays_with_its_usage():
    chat = Chat()
    chat.talk("One?", "1")
    chat.lines.append({"$rewindTo": chat.talk("Two?", "2")})
    chat.talk("Three?", "3")
    assembled = read(chat)

    assert dialogue(assembled) == [("One?", "1", False), ("Two?", "2", True), ("Three?", "3", False)]
    assert len(tokens(assembled)) == 3


def test_a_sub_agent_is_tied_to_its_call():
    chat = Chat()
    child = Chat(parent=chat.id)
    child.talk("Review it.", "")
    child.lines.append({"$set": {"summary": "It is fine."}})
    chat.ask("Delegate.")
    chat.call(tool("invoke_agent", {"agent_name": "reviewer", "prompt": "Review it."}, agentId=child.id))
    assembled = read(child, chat)

    assert dialogue(assembled, child.id) == [("Review it.", "It is fine.", False)]
    assert ("starts", child.id, "exact_unique") in {(kind, to, how) for kind, _, to, how in assembled.relations()}
    assert (assembled.structure.streams[child.id].role, assembled.structure.facts.title) == ("reviewer", None)


def test_a_document_that_is_caught_half_written_loses_nothing():
    chat, file = Chat(), source("gemini", "chat", "session-1.json", SHAPE_DOCUMENT)
    chat.talk("One?", "1")
    versions = [(file, chat.document[:9], 0), (file, chat.document, 1)]
    chat.talk("Two?", "2")
    versions += [(file, chat.document[:-90], 2), (file, chat.document, 3)]
    [torn], [healed] = assemble(versions[:3]).values(), assemble(versions).values()

    assert (len(dialogue(torn)), unread(torn)) == (1, [("unreadable", None)])
    assert (len(dialogue(healed)), unread(healed), healed.name.id) == (2, [], chat.id)


def test_an_unknown_record_is_counted_and_blocks_nothing():
    chat = Chat()
    chat.lines += [{"$merge": {}}, [], {"id": "a", "type": "poll"}]
    chat.talk("One?", "1")
    assembled = read(chat)

    assert unread(assembled) == [("unknown", "$merge"), ("unreadable", None), ("unknown", "poll")]
    assert dialogue(assembled) == [("One?", "1", False)]


def test_an_imported_chat_keeps_the_prompt_after_a_compaction():
    chat = Chat()
    chat.compact("We counted.", kept="One?")
    chat.clock += timedelta(minutes=1)
    chat.talk("Two?", "2")

    assert [asked for asked, _, _ in dialogue(read(chat.imported())) if asked] == ["Two?"]


def test_a_hint_and_a_background_notice_join_the_talk():
    chat = Chat()
    chat.ask("Test it.")
    chat.call(tool("run_shell_command", {"command": "pytest"}))
    chat.ask("User steering update:\n<user_input>\nonly unit\n</user_input>\nInternal instruction: Go on.")
    chat.ask("Background execution update:\n<background_output>\nok\n</background_output>")
    chat.call(say="They pass.")
    assembled = read(chat)

    assert dialogue(assembled) == [("Test it.", "They pass.", False)]
    assert [assembled.text(it.content) for it in assembled.steps() if it.kind == "input"] == ["Test it.", "only unit"]


def test_a_sub_agents_chat_beside_its_parents_is_a_child():
    parent, child = Chat(), Chat()
    parent.ask("Where is it?")
    parent.call(tool("codebase_investigator", {"objective": "Find the total."}))
    parent.call(say="In cart.py.")
    child.talk("Investigate this:\n<objective>\nFind the total.\n</objective>", "Found.")
    as_main = [step.id for step in read(child).steps()]
    child.lines[0] |= {"sessionId": parent.id, "kind": "subagent"}
    assembled, stream = read(parent, child), child.name.removesuffix(".jsonl")

    assert dialogue(assembled) == [("Where is it?", "In cart.py.", False)]
    assert ("starts", "call_3_0", stream, "strong_inference") in assembled.relations()
    assert [step.id for step in assembled.steps(stream)] == as_main
