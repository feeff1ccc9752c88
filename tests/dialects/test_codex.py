import pytest
import zstandard

from samples.codex import CURRENT, CWD, EARLY, TURNS, Rollout, patch, shell
from tests.support.assembling import assemble, source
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
