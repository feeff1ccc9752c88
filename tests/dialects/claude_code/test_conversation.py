"""What is a prompt, a command, a model call or the client's own text in a main transcript."""

import pytest

from asz_assembler.records import Usage
from samples.claude import IMAGE, USAGE, Session, encode, text
from tests.dialects.claude_code.reading import ANSWERED, loose_ends, only, piece, read, steps_of, texts


def test_a_tool_loop_with_results_between_the_fragments_of_a_call():
    session = Session(git_branch="fix-tax")
    session.prompt("Fix the tax.")
    one, two = session.tool_use("Read", {"file_path": "a.py"}), session.tool_use("Bash", {"command": "make"})
    stub = session.call(text("Looking."), one, usage={**USAGE, "output_tokens": 1})[0]
    session.result(one["id"], "tax = 0")
    session.call(two, id=stub["message"]["id"], usage={**USAGE, "cache_creation": {"ephemeral_1h_input_tokens": 30}})
    session.result(two["id"], "no rule", error=True)
    session.reply("Fixed.", thinking="Be brief.")

    it = read(session)
    steps = ["input", "model_call", "text", "tool", "tool", "model_call", "thinking", "text"]
    assert it.outline() == [("prompt", [steps])]
    assert [(call.usage, call.branch) for call in steps_of(it, "model_call")] == [
        (Usage(10, 20, 300, 40, cache_write_1h=30), "fix-tax"),
        (Usage(10, 20, 300, 40), "fix-tax"),
    ]
    assert [(tool.name, tool.outcome, it.text(tool.result)) for tool in steps_of(it, "tool")] == [
        ("Read", "ok", "tax = 0"),
        ("Bash", "error", "no rule"),
    ]
    assert loose_ends(it) == []


def test_one_line_with_several_results_and_an_interrupt():
    session = Session()
    session.prompt("Go.")
    uses = [session.tool_use("Bash", {"command": name}) for name in "ab"]
    session.call(*uses)
    results = [{"type": "tool_result", "tool_use_id": use["id"], "content": use["input"]["command"]} for use in uses]
    session.prompt([*results[::-1], text("[Request interrupted by user for tool use]")])
    session.talk("Again.")

    it = read(session)
    assert it.outline() == [("prompt", [["input", "model_call", "tool", "tool", "interrupt"]]), ("prompt", [ANSWERED])]
    assert [it.text(tool.result) for tool in steps_of(it, "tool")] == ["a", "b"]
    assert loose_ends(it) == []


@pytest.mark.parametrize(
    "content",
    [
        [text("<ide_opened_file>cart.py</ide_opened_file>"), text("<ide_selection>x</ide_selection>"), text("Why?")],
        "<ide_opened_file>cart.py</ide_opened_file>\n<ide_selection>x</ide_selection>\nWhy?",
    ],
)
def test_editor_context_is_told_from_the_prompt_that_it_leads(content):
    it = read(Session().talk("Hello.").talk(content))
    assert it.outline() == [("prompt", [ANSWERED]), ("prompt", [["injected", *ANSWERED]])]
    assert texts(it, "input") == ["Hello.", "Why?"]
    assert texts(it, "injected") == ["<ide_opened_file>cart.py</ide_opened_file>\n\n<ide_selection>x</ide_selection>"]


def test_an_image_alone_is_a_prompt():
    it = read(Session().talk([IMAGE]))
    assert it.outline() == [("prompt", [ANSWERED])]
    assert [image.media_type for image in it.content(it.talks()[0].input).images] == ["image/gif"]


def test_a_person_may_type_what_looks_like_the_clients_text():
    session = Session().talk("Hello.")
    session.prompt("[Request interrupted by user] is what I keep seeing.", promptSource="typed")
    assert read(session).outline() == [("prompt", [ANSWERED]), ("prompt", [["input"]])]


def test_commands_read_as_they_were_typed():
    session = Session()
    session.command("/model", "\x1b[1mSet\x1b[22m", arguments="opus")
    session.prompt("<bash-input>ls -a</bash-input>")
    session.prompt("<bash-stdout>cart.py</bash-stdout><bash-stderr>slow disk</bash-stderr>")
    session.add("system", subtype="local_command", content="<command-name>/branch</command-name>")
    session.add("system", subtype="local_command", content="<local-command-stderr>No.</local-command-stderr>")
    session.prompt(
        "<command-message>price</command-message>\n<command-name>/price</command-name><command-args>tea</command-args>"
    )
    session.prompt([text("Look up the price of tea.")], isMeta=True)
    session.reply("3 euros.")

    it = read(session)
    assert it.outline() == [
        ("command", [["injected", "command"]]),
        ("command", [["command"]]),
        ("command", [["command"]]),
        ("prompt", [["input", "injected", "model_call", "text"]]),
    ]
    assert [it.text(talk.input) for talk in it.talks()] == ["/model opus", "! ls -a", "/branch", "/price tea"]
    assert [(it.text(step.result), step.outcome) for step in steps_of(it, "command")] == [
        ("Set", None),
        ("cart.py\n\nslow disk", None),
        ("No.", "error"),
    ]


@pytest.mark.parametrize("prompt", ["And the tax.", [text("And the tax.")]])
def test_input_during_a_tool_joins_the_run_once(prompt):
    session = Session()
    session.prompt("Check.")
    session.note("queue-operation", operation="enqueue", content="And the tax.")
    session.tool("Bash", {"command": "sleep 4"})
    session.note("queue-operation", operation="remove")
    session.attach("queued_command", commandMode="prompt", prompt=prompt)
    session.reply("Noted.")

    it = read(session)
    assert it.outline() == [("prompt", [["input", "model_call", "tool", *ANSWERED]])]
    assert texts(it, "input") == ["Check.", "And the tax."]


def test_input_that_only_the_queue_records_is_recovered_as_a_proposal():
    session = Session(version="2.0.76")
    session.note("queue-operation", operation="enqueue", content="Check.")
    session.note("queue-operation", operation="dequeue")
    session.prompt("Check.")
    session.note("queue-operation", operation="enqueue", content="Taken back.")
    session.note("queue-operation", operation="popAll", content="Taken back.")
    session.note("queue-operation", operation="enqueue", content="And the tax.")
    session.tool("Bash", {"command": "sleep 4"})
    session.note("queue-operation", operation="remove")
    session.reply("Noted.")

    it = read(session)
    assert it.outline() == [("prompt", [["input", "model_call", "tool", *ANSWERED]])]
    assert [(it.text(step.content), step.qualification) for step in steps_of(it, "input")] == [
        ("Check.", "observed_replayable"),
        ("And the tax.", "proposed"),
    ]


def test_a_shell_job_reports_while_idle_or_within_a_run():
    session = Session()
    session.prompt("Run both.")
    jobs = [session.request("Bash", {"command": name}) for name in "ab"]
    session.result(jobs[0], "Started.", backgroundTaskId="b1")
    session.result(jobs[1], "Started.", backgroundTaskId="b2")
    old_style = "<task-notification><task-id>b2</task-id><summary>b ended</summary></task-notification>"
    session.attach("queued_command", commandMode="task-notification", prompt=old_style)
    session.reply("One is left.")
    session.prompt("<system-reminder>Tools used.</system-reminder>", isMeta=True, promptId="next")
    session.notify("b1", jobs[0], "a ended")
    session.reply("Both ended.")

    it = read(session)
    first = ["input", *["model_call", "tool"] * 2, *["launch_receipt"] * 2, "notification", "model_call", "text"]
    assert it.outline() == [("prompt", [first, ["injected", "notification", "model_call", "text"]])]
    assert it.relations() == {("reports", job, "notification", "exact_unique") for job in jobs}
    assert texts(it, "notification") == ["b ended", "a ended"]


def test_a_manual_compaction_belongs_to_its_command_and_an_automatic_one_to_the_run():
    session = Session().talk("One.")
    session.compact(trigger="manual")
    session.prompt("Two.")
    session.compact()
    session.reply("Done.")

    it = read(session)
    assert it.outline() == [
        ("prompt", [ANSWERED]),
        ("command", [["boundary", "summary", "injected", "command"]]),
        ("prompt", [["input", "boundary", "summary", "model_call", "text"]]),
    ]
    assert it.relations() == {
        ("follows", "epoch 1", "epoch 0", "exact_unique"),
        ("follows", "epoch 2", "epoch 1", "exact_unique"),
        ("summarizes", "summary", "epoch 0", "strong_inference"),
        ("summarizes", "summary", "epoch 1", "strong_inference"),
    }


def test_lines_repeated_before_a_compaction_change_nothing():
    session = Session().talk("One.").talk("Two.")
    once = read(session).outline()
    session.lines += [{**line, "message": {**line["message"], "usage": {"output_tokens": 1}}} for line in session.lines]
    it = read(session)
    assert it.outline() == once
    assert [call.usage.output for call in steps_of(it, "model_call")] == [20, 20]
    assert not any(talk.rewound for talk in it.talks())


def test_failures_and_the_clients_own_messages_are_no_calls():
    session = Session()
    first = session.prompt("One.")
    session.reply("No response requested.", model="<synthetic>")
    session.prompt("Two.")
    session.add("system", subtype="api_error", error={"status": 529, "formatted": "529 Overloaded"})
    session.api_error("API Error: 529")
    nested = {"status": 500, "error": {"error": {"message": "Broken"}}}
    session.add("system", subtype="api_error", error=nested, parentUuid=first["uuid"])

    it = read(session)
    assert it.outline() == [
        ("prompt", [["input", "synthetic", "api_error"]]),
        ("prompt", [["input", "api_error", "api_error"]]),
    ]
    assert texts(it, "api_error") == ["529 Overloaded", "API Error: 529", "500 Broken"]


@pytest.mark.parametrize(("kept", "rewound"), [(0, [True, True, False]), (1, [False, True, False])])
def test_a_second_prompt_under_one_parent_is_a_rewind(kept, rewound):
    session = Session().talk("One.")
    leaves = [None, session.leaf]
    session.talk("Wrong.").leaf = leaves[kept]
    session.talk([text("<ide_selection>x</ide_selection>"), text("Right.")])
    assert [talk.rewound for talk in read(session).talks()] == rewound


def test_copies_and_generations_of_a_transcript_add_to_each_other():
    session = Session().talk("One.")
    session.note("from-the-future")
    session.talk("Two.").leaf = None
    session.talk("Three.")
    first, moved, restarted = session.lines[:3], session.lines[:5], session.lines[5:]

    it = only(
        [
            piece("transcript", session.id, encode(restarted), copy=1),
            (*piece("transcript", session.id, encode(first)), 0),
            (*piece("transcript", session.id, encode(moved)), 1),
        ]
    )
    assert [(it.text(talk.input), talk.rewound) for talk in it.talks()] == [
        ("One.", False),
        ("Two.", False),
        ("Three.", False),
    ]
    assert loose_ends(it) == [("unknown", "from-the-future")]


def test_a_gateway_that_gives_every_call_one_id():
    def work(session):
        options = {"id": "msg_1", "requestId": None}
        session.prompt("Go.")
        one, two = session.tool_use("Read", {}), session.tool_use("Read", {})
        for use in (one, two):
            session.call(use, **options)
            session.result(use["id"], "")
        session.reply("Done.", thinking="Hm.", usage={**USAGE, "input_tokens": 99}, **options)
        return read(session.talk("Again.", **options))

    one, other = work(Session()), work(Session())
    assert one.outline() == [
        ("prompt", [["input", "model_call", "tool", "tool", "model_call", "thinking", "text"]]),
        ("prompt", [ANSWERED]),
    ]
    assert len({call.shared_key for it in (one, other) for call in steps_of(it, "model_call")}) == 6


def test_usage_of_zeros_is_unknown():
    [call] = steps_of(read(Session().talk("Go.", usage=dict.fromkeys(USAGE, 0))), "model_call")
    assert (call.usage, call.usage_qualification) == (None, "unavailable")


def test_a_tool_that_the_provider_runs_is_answered_within_the_response():
    session = Session()
    session.prompt("Search.")
    found = [{"type": "web_search_result", "title": "Tea", "url": "https://example.com/tea"}]
    session.call(
        {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "tea"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": found},
    )
    it = read(session)
    assert [it.text(tool.result) for tool in steps_of(it, "tool")] == ["Tea\nhttps://example.com/tea"]
    assert loose_ends(it) == []


def test_hidden_lines_carry_the_chain_and_start_up_hooks_join_the_next_prompt():
    session = Session().talk("One.")
    session.add("system", subtype="turn_duration", durationMs=5)
    session.add("progress", data={"type": "hook_progress"})
    session.attach("hook_success", hookEvent="SessionStart", content="Ready.")
    it = read(session.talk("Two."))
    assert it.outline() == [("prompt", [ANSWERED]), ("prompt", [["injected", *ANSWERED]])]
    assert loose_ends(it) == []


def test_a_file_of_metadata_makes_no_talk():
    session = Session()
    for kind in ("mode", "file-history-snapshot", "queue-operation", "summary", "cost-state"):
        session.note(kind)
    session.add("progress", data={"type": "hook_progress"})
    it = read(session)
    assert (it.outline(), loose_ends(it)) == ([], [])
