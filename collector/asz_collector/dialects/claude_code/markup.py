"""The tags by which Claude Code tells its own text from a person's, in messages that all have the role "user"."""

import re

from asz_assembler.records import Kind
from asz_collector.dialects.claude_code.lines import Block
from asz_collector.dialects.decoding import label

MAX_TITLE = 120

_KINDS = {
    "command-message": Kind.INPUT,  # A command that is sent to the model. A local one begins with its name.
    "command-name": Kind.COMMAND,
    "bash-input": Kind.COMMAND,
    "user-memory-input": Kind.COMMAND,
    "local-command-stdout": Kind.COMMAND_OUTPUT,
    "local-command-stderr": Kind.COMMAND_OUTPUT,
    "bash-stdout": Kind.COMMAND_OUTPUT,
    "bash-stderr": Kind.COMMAND_OUTPUT,
    "task-notification": Kind.NOTIFICATION,
}
_CONTEXT_TAGS = frozenset(
    {"ide_opened_file", "ide_selection", "ide_diagnostics", "system-reminder", "fork-boilerplate"}
)
_SIGILS = {"bash-input": "!", "user-memory-input": "#"}
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below")
_INTERRUPT = "[Request interrupted by user"

_OPENING = re.compile(r"\s*<([a-z_-]{1,40})>")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def opening_tag(text: str) -> str:
    match = _OPENING.match(text)
    return match[1] if match else ""


def tagged(text: str, tag: str) -> str | None:
    """The text within the first such tag."""
    _, found, rest = text.partition(f"<{tag}>")
    return rest.partition(f"</{tag}>")[0] if found else None


def kind_of(text: str) -> Kind:
    return Kind.INTERRUPT if text.startswith(_INTERRUPT) else _KINDS.get(opening_tag(text), Kind.INPUT)


def is_caveat(text: str) -> bool:
    return text.startswith(_CAVEATS)


def command_name(text: str) -> str:
    if sigil := _SIGILS.get(opening_tag(text)):
        return sigil
    return "/" + (tagged(text, "command-name") or tagged(text, "command-message") or "").strip().removeprefix("/")


def shell_line(text: str) -> str | None:
    """A command that the person ran in the shell themselves."""
    return tagged(text, "bash-input") if opening_tag(text) == "bash-input" else None


def split(blocks: list[Block]) -> tuple[str, str]:
    """A message's text as (the context that leads its blocks, the rest)."""
    context, spoken = [], []
    for text in (block.text for block in blocks if block.text):
        start = 0
        while (match := _OPENING.match(text, start)) and match[1] in _CONTEXT_TAGS:
            end = text.find(closing := f"</{match[1]}>", start)
            if end < 0:
                break
            context.append(text[start : (start := end + len(closing))].strip())
        if rest := text[start:].lstrip() if start else text:
            spoken.append(rest)
    return "\n\n".join(context), "\n\n".join(spoken)


def readable(text: str) -> str:
    """A command as it was typed, and output or a notification without its tags."""
    tag = opening_tag(text)
    match _KINDS.get(tag):
        case Kind.INPUT | Kind.COMMAND:
            arguments = tagged(text, tag if tag in _SIGILS else "command-args") or ""
            return f"{command_name(text)} {arguments.strip()}".rstrip()
        case Kind.COMMAND_OUTPUT:
            family = tag.rpartition("-")[0]
            return without_colour(_joined(text, f"{family}-stdout", f"{family}-stderr"))
        case Kind.NOTIFICATION:
            return _joined(text, "summary", "result", "event") or text
    return text


def title_of(text: object) -> str | None:
    """One short line."""
    if not isinstance(text, str):
        return None
    title = " ".join(text.split(maxsplit=MAX_TITLE)[:MAX_TITLE])
    return label(title if len(title) <= MAX_TITLE else f"{title[: MAX_TITLE - 1].rstrip()}…")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def _joined(text: str, *tags: str) -> str:
    return "\n\n".join(filter(None, (tagged(text, tag) for tag in tags)))
