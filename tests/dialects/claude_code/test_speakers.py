"""Who said it, and what was billed."""

import pytest

from asz_assembler.model import stable_id
from samples.claude import Session, text
from tests.dialects.claude_code.reading import loose_ends, only, pieces, read, steps_of, texts

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
MESSAGE = '<teammate-message teammate_id="{}" color="red">\n{}\n</teammate-message>'


@pytest.mark.parametrize(
    ("words", "fields", "kind"),
    [
        (MESSAGE.format("tester", "All green."), {}, "notification"),
        (
            'Another Claude session sent a message:\n<agent-message from="x">Hi</agent-message>\nBeware.',
            {},
            "notification",
        ),
        ("<tick>09:30:00</tick>", {}, "notification"),
        ('<goal state="open">Get the build green.</goal>', {}, "notification"),
        ("Your limit has reset.", {"promptSource": "system"}, "notification"),
        ("Look at the build.", {"origin": {"kind": "peer"}}, "notification"),
        ("Check the deploy.", {"turnOrigin": "scheduled"}, "notification"),
        (MESSAGE.format("tester", "Hi") + "\n<system-reminder>Take care.</system-reminder>", {}, "notification"),
        ("[SYSTEM NOTIFICATION - NOT USER INPUT]\n<task-notification></task-notification>", {}, "notification"),
        ("SessionStart:startup hook success: ready", {}, "injected"),
        ("PostToolUse:Edit hook blocking error from command: lint", {}, "injected"),
        ("This session is being continued from a previous conversation that ran out of context.", {}, "injected"),
        ("My hook error: it never runs. Why?", {}, "input"),
        ("Stop hook feedback:\n[lint]: 3 faults", {}, "injected"),
        ("Operation stopped by hook: no commits on Fridays", {}, "injected"),
        ('<user-prompt-submit-hook name="ticket">SHOP-4</user-prompt-submit-hook>', {}, "injected"),
        (MESSAGE.format("tester", "All green.") + "\nWhy does this appear?", {}, "input"),
        ("<tick>1</tick>", {"origin": {"kind": "human"}}, "input"),
        ("<system-reminder>Is this yours?</system-reminder>", {"promptSource": "typed"}, "input"),
        ('<order id="4"><item/></order>', {}, "input"),
        ("<command-name> is a tag in my logs. What writes it?", {}, "input"),
    ],
)
def test_only_a_person_opens_a_talk_or_names_a_session(words, fields, kind):
    session = Session()
    session.prompt(words, **fields)
    session.reply("Noted.")
    assembled = read(session.talk("Fix the cart."))

    assert assembled.steps()[0].kind == kind
    assert (assembled.structure.facts.title == "Fix the cart.") == (kind != "input")
    assert sum(talk.kind == "prompt" for talk in assembled.talks()) == 1 + (kind == "input")


def test_teammates_with_one_task_are_tied_to_their_calls_by_name():
    session, expected = Session(), set()
    session.prompt("Get two opinions.")
    for name in ("left", "right"):
        call = session.request("Agent", {"prompt": "Judge the cart.", "name": name})
        session.result(call, "Spawned.", status="teammate_spawned", agent_id=f"{name}@crew")
        child = session.child()
        child.sidecar = {"agentType": name}
        child.prompt(MESSAGE.format("team-lead", "Judge the cart."))
        child.reply("Fine.")
        session.prompt(MESSAGE.format(name, "Fine."))
        expected |= {
            ("starts", call, child.agent_id, "strong_inference"),
            ("reports", call, "notification", "exact_unique"),
        }
    assembled = read(session)

    assert expected <= assembled.relations()
    assert texts(assembled, "notification") == ["Fine.", "Fine."]
    assert loose_ends(assembled) == []


@pytest.mark.parametrize("name", ["aside_question-1", "a1b2c3d"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_side_question_or_a_child_does_not_count_the_history_that_it_repeats(order, name):
    session = Session()
    session.prompt("Look.")
    session.tool("Read", {"file_path": "cart.py"})
    aside = session.child(name)
    aside.lines = [{**line, "isSidechain": True} for line in session.lines]
    aside.prompt("What is VAT?")
    aside.reply("A tax.")

    steps = only(pieces(session)[::order]).steps(aside.agent_id)

    assert [step.kind for step in steps if not step.inherited] == ["input", "model_call", "text"]
    assert [step.kind for step in steps if step.inherited] == ["input", "model_call", "tool"]


@pytest.mark.parametrize(
    ("result", "fields", "expected"),
    [
        (REFUSED, {}, ("person", True, None)),
        (REFUSED, {"toolDenialKind": "user-rejected"}, ("person", False, None)),
        (f"{REFUSED} To tell you how to proceed, the user said:\nUse make.", {}, ("person", True, "Use make.")),
        ("No.", {"permissionDecision": {"decision": "reject", "source": "hook"}}, ("rule", False, None)),
        ("Permission to use Bash with command rm -r x has been denied.", {}, ("rule", True, None)),
        ("This command requires approval", {"toolDenialKind": "user-rejected"}, ("rule", True, None)),
        ("rm: x: Permission denied", {}, None),
        (f"grep: log: {REFUSED}", {}, None),
    ],
)
def test_refusals_and_denials_are_told_from_failures(result, fields, expected):
    session = Session()
    session.prompt("Clean up.")
    session.result(session.request("Bash", {"command": "rm -r x"}), result, error=True).update(fields)
    assembled = read(session)

    [refusal] = [step.refusal for step in steps_of(assembled, "tool")]
    assert (refusal and (refusal.by, refusal.inferred, assembled.text(refusal.reason))) == expected


def test_an_old_caveat_does_not_date_a_session_and_a_bare_command_does_not_name_it():
    session = Session()
    session.prompt("<local-command-caveat>Run locally.</local-command-caveat>", isMeta=True)
    session.wait(days=2)
    session.talk("<command-message>init</command-message>\n<command-name>/init</command-name>")
    assert read(session).structure.facts.title == "/init"

    structure = read(session.talk("Add a cart.")).structure
    assert structure.facts.title == "Add a cart."
    assert structure.facts.started == structure.streams["main"].started == structure.talks["main", 0].started
    assert min(step.time for step in structure.steps.values()) == structure.facts.started


def test_an_advisor_is_a_call_of_its_own_model_however_many_fragments_repeat_it():
    session = Session()
    session.prompt("Plan.")
    passes = [{"type": "message", "input_tokens": 7}, {"type": "advisor_message", "model": "big", "input_tokens": 900}]
    session.call(text("One."), text("Two."), usage={"input_tokens": 7, "output_tokens": 9, "iterations": passes})
    assembled = read(session)

    calls = [step for step in assembled.structure.steps.values() if step.usage]
    assert sorted((step.usage.input, step.name == "big") for step in calls) == [(7, False), (900, True)]
    assert assembled.structure.streams["advisor"].kind == "auxiliary"


@pytest.mark.parametrize(
    ("usage", "stop", "expected"),
    [
        ({"input_tokens": 10.0, "output_tokens": "300"}, None, (10, 300, None)),
        ({"input_tokens": 10, "output_tokens": 1}, None, (10, 1, True)),
        ({"input_tokens": 10, "output_tokens": 1}, "end_turn", (10, 1, None)),
        ({"input_tokens": "many", "output_tokens": 300}, None, (None, 300, True)),
    ],
)
def test_a_count_is_kept_as_recorded_and_marked_where_it_cannot_be_whole(usage, stop, expected):
    session = Session()
    session.prompt("Write.")
    session.reply("word " * 200, usage=usage)["message"]["stop_reason"] = stop

    [call] = steps_of(read(session), "model_call")
    assert (call.usage.input, call.usage.output, call.usage.incomplete) == expected


@pytest.mark.parametrize(
    ("result", "seconds", "version", "is_refusal"),
    [
        ("Wait, we need the icon first", 20, "2.0.5", True),
        ("Wait, we need the icon first", 0, "2.0.5", False),
        ("Wait, we need the icon first", 20, "1.0.51", False),
        ("Exit code 1\nPlease wait for the lock", 20, "2.0.55", False),
        ("error: please stash your changes first", 20, "2.0.5", False),
        ("3 tests, 1 red", 20, "2.0.5", False),
    ],
)
def test_a_reason_with_no_mark_is_a_refusal_only_if_it_reads_as_typed_and_took_time(
    result, seconds, version, is_refusal
):
    session = Session(version=version)
    session.prompt("Commit.")
    call = session.request("Bash", {"command": "git commit"})
    session.wait(seconds=seconds)
    session.result(call, result, error=True)
    assembled = read(session)

    [refusal] = [step.refusal for step in steps_of(assembled, "tool")]
    found = refusal and (refusal.by, refusal.inferred, assembled.text(refusal.reason))
    assert found == (("person", True, result) if is_refusal else None)


def test_a_schedule_asks_only_in_the_session_that_it_starts():
    session = Session()
    for _ in range(2):
        session.talk('<scheduled-task name="daily">Check the build.</scheduled-task>')
    assembled = read(session)

    assert texts(assembled, "input") == texts(assembled, "notification") == ["Check the build."]


@pytest.mark.parametrize(("written", "calls"), [(0, [(7, False)]), (30, [(7, False), (8, True)])])
def test_a_model_that_declined_is_billed_if_it_had_begun_to_write(written, calls):
    declined = {"type": "message", "model": "big", "input_tokens": 8, "output_tokens": written}
    passes = [declined, {"type": "fallback_message", "input_tokens": 7, "output_tokens": 9}]
    session = Session().talk("Plan.", usage={"input_tokens": 7, "output_tokens": 9, "iterations": passes})

    steps = read(session).structure.steps.values()
    assert sorted((step.usage.input, step.name == "big") for step in steps if step.usage) == calls


@pytest.mark.parametrize("tag", ["ci-monitor-event", "github-webhook-activity"])
def test_an_apps_notice_is_no_prompt_though_it_is_marked_as_a_persons(session, tag):
    marks = {"origin": {"kind": "human"}, "promptSource": "sdk"}
    session.talk("Open a pull request.")
    notice = session.prompt(f"<{tag}>A check failed.</{tag}>", **marks)
    session.reply("Mended.")
    session.prompt(f"<{tag}>A check failed.</{tag}> What is this?", **marks)
    it = read(session)

    assert [[run[0] for run in runs] for _, runs in it.outline()] == [["input", "notification"], ["input"]]
    # Annotations may point to the id that the step had as a prompt.
    assert steps_of(it, "notification")[0].id == stable_id(f"main/input/{notice['uuid']}")
