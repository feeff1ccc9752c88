"""The shell command that a step ran, with its output and exit code, in the same form for every runtime."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from asz_assembler.model import Step, StepKind
from asz_assembler.records import Category, Outcome, Ref
from asz_collector.dialects.base import Content

ContentReader = Callable[[Ref], Content | None]


class CommandResult(NamedTuple):
    output: str  # All that is recorded, also what came after the tool call had returned.
    exit_code: int | None  # None where the runtime recorded none, which many do only for a failure.
    running: bool  # The evidence does not show its end, so `output` may be only the beginning.


def runs_command(step: Step) -> bool:
    """Says whether the step is an agent's shell call or script, or a shell line that a person typed.

    A script whose calls are steps of their own is left out, so that each command is seen once.
    """
    if step.request is None:
        return step.kind is StepKind.COMMAND
    category = step.request.category
    return step.refusal is None and (
        category is Category.SHELL or (category is Category.SCRIPT and not step.inner_calls)
    )


def command_of(step: Step, read: ContentReader) -> str | None:
    """Returns the text of the command that the step ran, or None if it ran none."""
    content = read(step.content) if step.content and runs_command(step) else None
    return content.command if content else None


def result_of(step: Step, read: ContentReader) -> CommandResult:
    contents = [content for ref in (step.result, *step.attachments) if ref and (content := read(ref))]
    code = next((it.exit_code for it in reversed(contents) if it.exit_code is not None), None)
    has_no_end = step.outcome in (None, Outcome.LAUNCHED, Outcome.UNRECORDED)
    running = code is None and (has_no_end or any(it.running for it in contents[-1:]))
    return CommandResult("\n".join(it.text for it in contents if it.text), code, running)


def failed_call(step: Step) -> Step:
    """Returns the step with the request and the result that explain its failure. Its id and its place stay the same.

    For a script, those are of the call that failed inside it. For a command that failed after its tool call had
    returned, the result is its later output. Any other step is returned as it is.
    """
    if (cause := step.cause) is None:
        return step
    name = cause.request.name if cause.request else step.name
    return replace(
        step,
        name=name,
        request=cause.request,
        content=cause.content,
        result=cause.result,
        attachments=(),
        inner_calls=0,
    )
