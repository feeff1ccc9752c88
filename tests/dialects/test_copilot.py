import pytest

from asz_proto.session_data_pb2 import SHAPE_DOCUMENT
from samples.copilot import Events, tool
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, tokens, unread

FILE = source("copilot", "events", "s")


def read(events):
    """Line by line, which must give what reading it at once gives."""
    [whole] = assemble([(FILE, events.data)]).values()
    [piecewise] = assemble([(FILE, line) for line in events.data.splitlines(keepends=True)]).values()
    assert piecewise.steps() == whole.steps()
    return whole


def reported(assembled):
    return sum(it.usage.output for it in assembled.structure.streams["main"].usage)


def test_the_clients_own_messages_open_no_talk():
    events = Events()
    events.talk("One?", "1")
    events.ask("Keep going.", isAutopilotContinuation=True)
    events.ask("A skill's text.", source="skill-review")
    events.add("session.forecast")
    events.call(say="Done.", usage=(130.0, "5"))
    assembled = read(events)

    assert (dialogue(assembled), tokens(assembled)) == ([("One?", "Done.", False)], [(100, 10), (130, 5)])
    assert unread(assembled) == [("unknown", "session.forecast")]


def test_failures_refusals_and_denials_are_told_apart():
    def denied(message):
        return tool("bash", {"command": "rm -r a"}, success=False, error={"code": "denied", "message": message})

    events = Events()
    events.ask("Tidy up.")
    events.call(
        tool("bash", {"command": "make"}, "no\n<exited with exit code 2>"),
        tool("view", {"path": "log"}, "no\n<exited with exit code 2>"),
        denied("The user rejected this tool call. User feedback: keep that folder"),
        denied("Not in this mode."),
    )

    assert endings(read(events)) == ["error", "ok", ("person", "keep that folder"), ("rule", None)]


def test_a_sub_agents_lines_are_a_stream_of_their_own():
    events = Events()
    events.ask("Delegate.")
    [call] = events.call(({"name": "task", "arguments": {"prompt": "Review it."}}, None))
    events.agent = "reviewer"
    events.add("subagent.started", toolCallId=call)
    events.ask("Review it.", source="agent-s")
    events.call(say="It is fine.")
    assembled = read(events)

    assert dialogue(assembled, "reviewer") == [("Review it.", "It is fine.", False)]
    assert ("starts", call, "reviewer", "exact_unique") in assembled.relations()


@pytest.mark.parametrize(("success", "epochs"), [(True, 2), (False, 1)])
def test_a_compaction_counts_its_call_even_if_it_was_cancelled(success, epochs):
    events = Events()
    events.talk("One?", "1")
    used = {"inputTokens": 70, "outputTokens": 7}
    events.add("session.compaction_complete", success=success, summaryContent="So far.", compactionTokensUsed=used)
    assembled = read(events)

    assert (tokens(assembled), len(assembled.structure.epochs)) == ([(100, 10), (70, 7)], epochs)


@pytest.mark.parametrize("second_exit", [(1, (100, 10)), (2, (200, 20))], ids=["by process", "cumulative"])
def test_sums_at_exit_count_once_and_a_killed_process_gives_a_lower_bound(second_exit):
    events = Events(metered=False)
    events.talk("One?", "1")
    events.exit(1, (100, 10))
    events.talk("Two?", "2")
    events.exit(*second_exit)
    events.talk("Three?", "3")
    assembled = read(events)

    assert reported(assembled) == 20
    assert [(it.usage.output, it.usage.incomplete) for it in assembled.steps() if it.usage] == [(10, True)]


def test_a_fork_does_not_report_its_parents_sums():
    events = Events(metered=False)
    events.talk("One?", "1")
    events.exit(1, (100, 10))
    fork = events.fork()
    fork.talk("Two?", "2")
    fork.exit(2, (200, 20))
    assembled = read(fork)

    assert (reported(assembled), assembled.structure.facts.origin.parent) == (10, events.id)


def test_a_talk_that_was_read_before_its_rewind_stays():
    events = Events()
    events.talk("One?", "1")
    kept = len(events.lines)
    events.talk("Two?", "2")
    before = events.data
    del events.lines[kept:]
    events.add("session.info", infoType="rewind")
    events.talk("Three?", "3")
    [assembled] = assemble([(FILE, before, 0), (FILE, events.data, 1)]).values()

    assert dialogue(assembled) == [("One?", "1", False), ("Two?", "2", True), ("Three?", "3", False)]


@pytest.mark.parametrize(("in_request", "in_event"), [(True, True), (True, False), (False, True)])
def test_the_summary_that_ends_a_task_is_its_reply_once(in_request, in_event):
    events = Events()
    events.ask("Review it.")
    events.call(tool("task_complete", {"summary": "Two faults."} if in_request else {}))
    if in_event:
        events.add("session.task_complete", summary="Two faults.", success=True)
    for kind in ("usage_checkpoint", "auto_mode_resolved", "context_cleared"):
        events.add(f"session.{kind}")
    assembled = read(events)

    assert (dialogue(assembled), tokens(assembled)) == ([("Review it.", "Two faults.", False)], [(100, 10)])
    assert ([step.kind for step in assembled.steps()].count("text"), unread(assembled)) == (1, [])


def test_the_first_talk_after_a_resume_is_marked():
    events = Events()
    events.talk("One?", "1")
    events.exit(1, (100, 10))
    events.talk("Two?", "2"), events.talk("Three?", "3")

    assert [talk.resumed for talk in read(events).talks()] == [False, True, False]


@pytest.mark.parametrize(
    ("written", "title"),
    [
        (r"Ship it \ud83d\ude80", "Ship it 🚀"),
        (r"Cut short \ud83d", "Cut short \ufffd"),
        (r"Cut \ud83d...", "Cut \ufffd..."),
        (r"\U00110000", None),
        (r"\UFFFFFFFF", None),
    ],
)
def test_an_escape_in_the_title_gives_valid_text_and_loses_no_talk(written, title):
    events = Events()
    events.talk("One?", "1")
    workspace = source("copilot", "workspace", "s", SHAPE_DOCUMENT)
    [assembled] = assemble([(FILE, events.data), (workspace, f'name: "{written}"\n'.encode())]).values()

    assert (assembled.structure.facts.title, dialogue(assembled)) == (title, [("One?", "1", False)])
