"""Distinguishes what a person typed from what Hermes wrote under the role `user`."""

import re

from asz_assembler.records import Kind

_INJECTED = re.compile(
    r"\[Your active task list was preserved|You've reached the maximum number of tool-calling iterations"
    r"|You just executed tool calls but returned an empty response|\[(?:System|IMPORTANT: MCP servers)\b[^\]]*\]\s*$",
    re.DOTALL,
)
_NOTIFICATION = re.compile(
    r"\[(?:IMPORTANT|SYSTEM): Background process|\[ASYNC DELEGATION|\[Continuing toward your standing goal"
)
_SKILL = re.compile(r'\[(?:IMPORTANT|SYSTEM): The user has invoked the "/?([^"\n]{1,100})" skill')
_INSTRUCTION = "The user has provided the following instruction alongside the skill invocation: "
_LEADING_NOTE = re.compile(
    r"\[(?:System note: |Note: model was|(?:IMPORTANT|SYSTEM): You are running as a scheduled).{0,3000}?]\n\n(?=\S)",
    re.DOTALL,
)


def kind_of(text: str) -> Kind:
    if _NOTIFICATION.match(text):
        return Kind.NOTIFICATION
    return Kind.INJECTED if _INJECTED.match(text) else Kind.INPUT


def typed_text(text: str) -> str:
    """Returns a skill as the command that called it, and a prompt without the note that the client put before it."""
    if skill := _SKILL.match(text):
        _, given, instruction = text.rpartition(_INSTRUCTION)
        words = instruction.partition("\n\n[Runtime note:")[0] if given else ""
        return f"/{skill[1]} {_without_note(words)}".strip()
    return _without_note(text)


def _without_note(text: str) -> str:
    return text[note.end() :] if (note := _LEADING_NOTE.match(text)) else text
