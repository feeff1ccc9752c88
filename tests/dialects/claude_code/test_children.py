"""How each kind of child is tied to its call, and what else lies beside a transcript."""

import pytest

from samples.claude import USAGE, Session, Stream, encode, text
from tests.dialects.claude_code.reading import ANSWERED, loose_ends, only, piece, pieces, read, steps_of, texts

DELEGATED = [("delegated", [ANSWERED])]


def answered(tool, child, resolution="exact_unique"):
    return {
        ("starts", tool, child, resolution),
        ("reports", child, tool, resolution),
        ("ends_with", child, "text", "strong_inference"),
    }


def kinds(assembled):
    return {name: stream.kind.value for name, stream in assembled.structure.streams.items()}


def flat(session):
    """The layout of 2.0."""
    main = piece("transcript", session.id, encode(session.lines))
    return [main, *(piece("flat-agent", child.agent_id, encode(child.lines)) for child in session.children)]


@pytest.fixture
def session():
    session = Session()
    session.prompt("Delegate.")
    return session


@pytest.mark.parametrize("layout", [pieces, flat])
def test_a_foreground_child(session, layout):
    with session.agent("Look.") as child:
        child.reply("Seen.")
    it = only(layout(session)[::-1])
    assert it.outline() == [("prompt", [["input", "model_call", "agent_call"]])]
    assert it.outline(child.agent_id) == DELEGATED
    assert it.relations() == answered(child.tool_id, child.agent_id)
    assert loose_ends(it) == []


def test_a_nested_child_is_described_by_its_newest_sidecar(session):
    with session.agent("Lead.") as lead, lead.agent("Look.", "Scout", role="Explore") as scout:
        scout.reply("Seen.")
    torn = piece("sidecar", f"{session.id}/{scout.agent_id}", b'{"agentType":"Ex')
    it = only([(*torn, 0), *((*evidence, 1) for evidence in pieces(session))])
    stream = it.structure.streams[scout.agent_id]
    assert (stream.parent, stream.label, stream.role) == (lead.agent_id, "Scout", "Explore")
    assert loose_ends(it) == []


def test_a_background_child_that_is_woken_again(session):
    with session.agent("Look.", background=True) as child:
        session.reply("Started.")
        child.reply("Seen.")
    wake = session.request("SendMessage", {"to": child.agent_id})
    session.result(wake, "Resumed.", resumedAgentId=child.agent_id)
    child.prompt("<system-reminder>Look again.</system-reminder>", isMeta=True, origin={"kind": "coordinator"})
    child.reply("Seen again.")
    session.notify(child.agent_id, wake)

    it = read(session)
    launch = ["model_call", "agent_call", "launch_receipt"]
    runs = [["input", *launch, "model_call", "text"], ["notification", *launch], ["notification"]]
    assert it.outline() == [("prompt", runs)]
    assert it.outline(child.agent_id) == [("delegated", [ANSWERED, ANSWERED])]
    assert texts(it, "input", child.agent_id) == ["Look.", "<system-reminder>Look again.</system-reminder>"]
    assert it.relations() == {
        ("starts", child.tool_id, child.agent_id, "exact_unique"),
        ("starts", wake, child.agent_id, "exact_unique"),
        ("reports", child.agent_id, "notification", "exact_unique"),
        ("ends_with", child.agent_id, "text", "strong_inference"),
    }


def test_inline_children_of_1_0_are_told_apart_by_their_chains_and_tied_by_their_text(session):
    uses = [session.tool_use("Task", {"prompt": task}) for task in ("Cart.", "Readme.")]
    session.call(*uses)
    children = [Stream(session), Stream(session)]
    for child, use in zip(children, uses, strict=True):
        child.lines = session.lines
        child.prompt(use["input"]["prompt"])
    names = [f"inline-{child.leaf}" for child in children]
    for child, use in zip(children, uses, strict=True):
        child.reply("Seen.")
        session.result(use["id"], "Seen.")

    it = read(session)
    assert it.outline() == [("prompt", [["input", "model_call", "agent_call", "agent_call"]])]
    assert [it.outline(name) for name in names] == [DELEGATED, DELEGATED]
    assert it.relations() == set().union(
        *(answered(use["id"], name, "strong_inference") for use, name in zip(uses, names, strict=True))
    )


def test_progress_ties_a_child_to_its_call(session):
    tool, child = session.request("Task", {"prompt": "Look."}), session.child()
    child.prompt("Other words.")
    embedded = {"type": "agent_progress", "agentId": child.agent_id, "message": child.reply("Seen.")}
    session.add("progress", data=embedded, parentToolUseID=tool)
    it = read(session)
    assert it.outline() == [("prompt", [["input", "model_call", "agent_call"]])]
    assert ("starts", tool, child.agent_id, "exact_unique") in it.relations()


def test_a_forked_skill(session):
    tool, child = session.request("Skill", {"skill": "audit"}), session.child()
    child.prompt("Audit the cart.", isMeta=True)
    child.reply("Fine.")
    session.result(tool, "Fine.", status="forked", agentId=child.agent_id)
    it = read(session)
    assert it.outline(child.agent_id) == DELEGATED
    assert it.relations() == answered(tool, child.agent_id)


def test_a_fork_type_child_repeats_its_call_without_counting_it(session):
    with session.agent("Look.", role="fork", background=True) as child:
        call = session.lines[-2]["message"]
        child.lines, child.leaf = [{"type": "fork-context-ref", "parentSessionId": session.id}], None
        child.call(*call["content"], id=call["id"])
        second = {"type": "tool_result", "tool_use_id": child.tool_id, "content": "You are the fork."}
        child.prompt([second, text("<fork-boilerplate>Rules.</fork-boilerplate>\n\nLook.")])
        child.reply("Seen.")

    it = read(session)
    assert it.outline(child.agent_id) == [("delegated", [["model_call", "agent_call"], ["injected", *ANSWERED]])]
    assert [step.inherited for step in it.steps(child.agent_id)] == [True] * 2 + [False] * 4
    assert texts(it, "input", child.agent_id) == ["Look."]
    assert it.structure.streams[child.agent_id].parent == "main"
    assert loose_ends(it) == []


def test_a_workflow_ties_its_children_and_keeps_its_script_and_manifest(session):
    children = session.workflow({"Read.": "ok", "FindingTracker.": "good"})
    it = only(pieces(session)[::-1])
    [call] = steps_of(it, "agent_call")
    names = [child.agent_id for child in children]
    assert it.outline() == [("prompt", [["input", "model_call", "agent_call", "launch_receipt"], ["notification"]])]
    assert it.relations() == {
        ("reports", call.key, "notification", "exact_unique"),
        *(("starts", call.key, name, "exact_unique") for name in names),
        *(("ends_with", name, "agent_output", "exact_unique") for name in names),
    }
    assert [texts(it, "agent_output", name) for name in names] == [["ok"], ["good"]]
    assert [it.content(ref).language for ref in call.attachments] == ["json", "javascript"]
    assert loose_ends(it) == []


@pytest.mark.parametrize("has_report", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_spilled_output_belongs_to_its_call(session, order, has_report):
    session.spill("make", "line\n" * 100)
    if not has_report:
        del session.lines[-1]["toolUseResult"]
    it = only(pieces(session)[::order])
    [tool] = steps_of(it, "tool")
    assert [it.text(ref) for ref in tool.attachments] == ["line\n" * 100]


def test_warm_ups_are_auxiliary_and_a_child_with_no_first_input_is_one_unless_it_works(session):
    warm_up, silent, named, working = (session.child() for _ in range(4))
    warm_up.prompt("Warmup")
    for child in session.children:
        child.reply("Ready.")
    working.tool("Read", {})
    session.result(session.request("Task", {}), "Ready.", agentId=named.agent_id)
    assert kinds(only(flat(session)[::-1])) == {
        "main": "main",
        warm_up.agent_id: "auxiliary",
        silent.agent_id: "auxiliary",
        named.agent_id: "child",
        working.agent_id: "child",
    }


def test_compaction_calls_count_in_auxiliary_streams(session):
    old, new = session.child("acompact-1f"), Stream(session, "model-calls")
    old.leaf = "a line of another file"
    old.prompt("Summarise.")
    old.reply("So far.")
    for request in ("req_1", "req_1"):
        new.leaf = None
        new.attach("model_call", sent={"model": "claude-opus-4-1"})
        new.prompt("Summarise.", isMeta=True)
        new.attach("model_call", came={"requestId": request, "usage": USAGE})

    it = only([*pieces(session), piece("model-calls", session.id, encode(new.lines))])
    assert kinds(it) == {"main": "main", "acompact-1f": "auxiliary", "model-calls": "auxiliary"}
    assert it.outline("model-calls") == [("delegated", [["input", "model_call"]] * 2)]
    assert {(call.name, call.usage.output) for call in steps_of(it, "model_call", "model-calls")} == {
        ("claude-opus-4-1", 20)
    }
    assert (it.relations(), loose_ends(it)) == (set(), [])


def test_a_child_with_no_main_file_still_has_a_session_and_a_folder(session):
    with session.agent("Look.") as child:
        child.reply("Seen.")
    it = read(session, without=["transcript"])
    assert (it.name.id, it.structure.facts.cwd) == (session.id, session.cwd)
    assert loose_ends(it) == [("agent call", child.tool_id)]


def test_a_flat_child_is_filed_under_its_own_name_until_a_line_names_its_session(session):
    child = session.child("a1b2c3d")
    child.prompt("Look.")
    nameless = piece("flat-agent", child.agent_id, b"not json\n")
    assert only([nameless]).name.id == "agent-a1b2c3d"
    assert only([nameless, piece("flat-agent", child.agent_id, encode(child.lines))]).name.id == session.id


@pytest.mark.parametrize("has_report", [True, False])
@pytest.mark.parametrize(("tag", "name"), [("task-notification", "task-id"), ("agent-notification", "agent-id")])
def test_a_notification_that_names_only_the_sub_agent_reports_for_its_call(session, has_report, tag, name):
    tool = session.request("Task", {"prompt": "Look."})
    report = {"status": "async_launched", "agentId": "a1b2c3d"} if has_report else {}
    session.result(tool, "Async agent launched successfully.\nagentId: a1b2c3d (internal)", **report)
    session.prompt(f"<{tag}>\n<{name}>a1b2c3d</{name}>\n<status>completed</status>\n</{tag}>")

    assert ("reports", tool, "notification", "exact_unique") in read(session).relations()
