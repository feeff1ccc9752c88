import json

import pytest
import zstandard

from samples.codex import CURRENT, CWD, EARLY, TURNS, Rollout, Tool, new_id, patch, shell
from tests.support.assembling import assemble, source
from tests.support.clients import dialogue, endings, stored_bytes
from tests.support.histories import codex_thread

VERSIONS = [EARLY, TURNS, CURRENT]
TOOL_LOOP = ["input", "model_call", "tool", "model_call", "text"]


def read(*rollouts):
    [assembled] = assemble([(source("codex", "rollout", it.name), it.data) for it in rollouts]).values()
    return assembled


def shown(assembled, stream="main"):
    return [step for step in assembled.steps(stream) if step.kind != "injected"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_tool_loop_and_its_usage_in_every_version(version):
    rollout = codex_thread(version)
    rollout.repeat_count()
    rollout.resume()
    rollout.talk("Again?", "Yes.", usage=(70, 7))
    steps = shown(read(rollout))

    assert [step.kind for step in steps] == [*TOOL_LOOP, "input", "model_call", "text"]
    assert [(it.usage.input, it.usage.output) for it in steps if it.usage] == [(100, 10), (150, 5), (70, 7)]


def test_shell_and_patch_calls_are_drawn_for_what_they_are():
    rollout = Rollout()
    rollout.ask("Fix it.")
    rollout.call(shell("make", "no rule", exit_code=2), patch("*** Update File: cart.py\n@@\n-old\n+new"))
    assembled = read(rollout)
    command, edit = (step for step in assembled.steps() if step.kind == "tool")

    assert (assembled.content(command.content).command, command.outcome) == ("make", "error")
    assert (edit.request.category, edit.request.paths, edit.outcome) == ("edit", (f"{CWD}/cart.py",), "ok")


def test_injected_text_opens_no_talk_and_an_abort_is_an_interrupt():
    rollout = Rollout()
    rollout.begin()
    rollout.inject("<environment_context>\n<cwd>/home/dev</cwd>\n</environment_context>")
    rollout.type("Go.")
    rollout.abort()
    assembled = read(rollout)

    assert [assembled.text(step.content) for step in assembled.steps() if step.kind == "input"] == ["Go."]
    assert [step.kind for step in shown(assembled)] == ["input", "interrupt"]


@pytest.mark.parametrize("summary", ["So far.", None])
def test_both_kinds_of_compaction_begin_an_epoch(summary):
    rollout = codex_thread()
    rollout.compact(summary)
    rollout.talk("Next?", "This.")
    steps = read(rollout).steps()

    assert [step.epoch for step in steps if step.kind == "input"] == [0, 1]


def test_a_sub_agent_is_a_child_stream_without_the_history_that_it_replays():
    parent = codex_thread()
    parent.ask("Delegate.")
    child = parent.spawn("Count them.", inherit=True)
    child.call(say="One.")
    child.finish()
    parent.hear_from(child, "One.")
    assembled = read(child, parent)

    (stream,) = set(assembled.structure.streams) - {"main"}
    assert [step.kind for step in shown(assembled, stream) if not step.inherited][-2:] == ["model_call", "text"]
    assert sum(1 for step in assembled.steps(stream) if step.usage and not step.inherited) == 1
    assert {("starts", "exact_unique")} <= {(kind, how) for kind, _, _, how in assembled.relations()}


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_fork_counts_its_parents_history_once(laptop, version):
    parent = codex_thread(version)
    fork = parent.fork()
    fork.talk("Otherwise?", "So.", usage=(70, 7))
    for rollout in (fork, parent):
        rollout.write(laptop.codex)
        laptop.collect()

    assert {"sessions": 2, "talks": 2, "output_tokens": 22}.items() <= laptop.json("stats").items()


def test_a_rollout_that_is_migrated_archived_and_compressed_counts_once(laptop):
    rollout = codex_thread(TURNS)
    path = rollout.write(laptop.codex)
    laptop.collect()
    once = laptop.json("stats")

    path.write_bytes(rollout.migrated().data)
    laptop.collect()
    archived = laptop.codex / "archived_sessions" / f"{path.name}.zst"
    archived.parent.mkdir()
    archived.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    laptop.collect()

    assert laptop.json("stats") == once
    assert (once["sessions"], laptop.json("verify")["problems"]) == (1, [])


def test_the_clients_own_text_and_turns_are_no_prompts_but_pasted_markup_is():
    rollout = Rollout(TURNS)
    rollout.begin().inject("<offered_apps>\n- mail\n</offered_apps>")
    rollout.type("<config>Is this valid?</config>").call(say="Yes.").finish()
    rollout.begin().inject('<codex_internal_context source="goal">Go on.</codex_internal_context>')
    rollout.call(say="Done.").finish()
    assembled = read(rollout)

    assert dialogue(assembled) == [("<config>Is this valid?</config>", "Done.", False)]
    assert [run[0] for run in assembled.outline()[0][1]] == ["injected", "notification"]


def test_failures_refusals_and_denials_are_told_apart():
    outputs = [
        "exec command rejected by user",
        'exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }',
        "patch rejected: writing outside of the project; rejected by user approval settings",
        "A log line: rejected by user",
    ]
    rollout = Rollout().ask("Tidy up.")
    rollout.call(shell("make", "rejected by user", exit_code=1), *(Tool("tidy", {}, output) for output in outputs))

    assert endings(read(rollout)) == ["error", ("person", None), ("person", None), ("rule", None), "ok"]


def test_a_service_tier_holds_for_the_calls_after_it():
    rollout = Rollout().talk("One?", "1", usage=(100.0, 10.0))
    for tier in ("priority", None, "Overnight"):
        rollout.event("thread_settings_applied", thread_settings={"service_tier": tier}).talk("And?", "So.")

    usages = [step.usage for step in read(rollout).steps() if step.usage]
    assert [(it.input, it.tier) for it in usages] == [(100, None), (100, "priority"), (100, None), (100, "overnight")]


def test_a_title_in_the_index_leaves_the_machine_only_with_its_thread(laptop):
    shown, excluded = Rollout().talk("One?", "1"), Rollout(cwd="/home/ada/private").talk("Two?", "2")
    names = [(shown.id, "First name"), (excluded.id, "A private name"), ("gone", "Private"), (shown.id, "Seed list")]
    for rollout in (shown, excluded):
        rollout.write(laptop.codex)
    lines = [json.dumps({"id": thread, "thread_name": name}) for thread, name in names]
    (laptop.codex / "session_index.jsonl").write_text("\ufeff" + "\r\n".join(["{", *lines]))
    laptop.configure(exclude=["/home/ada/private"])
    laptop.collect()

    assert [it["title"] for it in laptop.json("list", "--all")["sessions"]] == ["Seed list"]
    assert b"rivate" not in stored_bytes(laptop)
    laptop.asz("forget", shown.id)
    laptop.collect()
    assert b"Seed list" not in stored_bytes(laptop)


def test_a_worktree_belongs_to_its_repository(laptop):
    present = laptop.home / ".codex" / "worktrees" / "0a1b" / "orchard"
    present.mkdir(parents=True)
    (present / ".git").write_text("gitdir: /srv/orchard/.git/worktrees/orchard1\n")
    gone = "/home/ada/.codex/worktrees"
    for cwd in (present, f"{CWD}/beds", f"{gone}/2c3d/garden", f"{gone}/4e5f/pond", f"{gone}/6a7b/pond"):
        address = f"git@example.com:ada/{'pond' if 'pond' in str(cwd) else 'garden'}.git"
        Rollout(TURNS, cwd=str(cwd), git={"repository_url": address}).talk("One?", "1").write(laptop.codex)
    laptop.collect()

    projects = sorted(it["project"] for it in laptop.json("list")["sessions"])
    assert projects == [CWD, f"{CWD}/beds", "/srv/orchard", "example.com/ada/pond", "example.com/ada/pond"]


def test_turns_imported_from_another_client_are_shown_but_not_counted(laptop):
    turn_ids = iter(["external-import-turn-1", new_id()])
    rollout = Rollout(TURNS, turn_ids=lambda: next(turn_ids)).ask("Why?").message("assistant", "Because.")
    rollout.event("agent_message", message="Because.").event("agent_message", message="<EXTERNAL SESSION IMPORTED>")
    rollout.finish().talk("Fix it.", "Fixed.").write(laptop.codex)
    laptop.collect()

    assert dialogue(read(rollout)) == [("Why?", "Because.", False), ("Fix it.", "Fixed.", False)]
    assert {"talks": 1, "llm_calls": 1, "calls_without_usage": 0}.items() <= laptop.json("stats").items()


@pytest.mark.parametrize(("provider", "local"), [("ollama", True), ("openai", None)])
def test_usage_on_the_users_own_server_is_marked(provider, local):
    steps = read(Rollout(model_provider=provider).talk("One?", "1")).steps()

    assert [step.usage.local for step in steps if step.usage] == [local]


@pytest.mark.parametrize(("started_by", "scripted"), [("exec", True), ("cli", False)])
def test_a_thread_says_whether_a_program_started_it(started_by, scripted):
    assert read(Rollout(source=started_by).talk("One?", "1")).structure.facts.scripted is scripted
