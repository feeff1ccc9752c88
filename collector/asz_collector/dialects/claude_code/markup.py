"""The tags by which Claude Code tells its own text from a person's, in messages that all have the role "user"."""

import re

from asz_assembler.records import Kind
from asz_collector.dialects.claude_code.lines import Block
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.markup import attributes, is_wrapped, opening_tag, tagged

MAX_TITLE = 120
SCHEDULED = "scheduled-task"
_MAX_TAG = 2200

_KINDS = {
    "command-message": Kind.INPUT,  # A command that is sent to the model. A local one begins with its name.
    "command-name": Kind.COMMAND,
    "bash-input": Kind.COMMAND,
    "user-memory-input": Kind.COMMAND,
    "local-command-stdout": Kind.COMMAND_OUTPUT,
    "local-command-stderr": Kind.COMMAND_OUTPUT,
    "bash-stdout": Kind.COMMAND_OUTPUT,
    "bash-stderr": Kind.COMMAND_OUTPUT,
}
_CONTEXT_TAGS = frozenset(
    {
        *("ide_opened_file", "ide_selection", "ide_diagnostics", "system-reminder", "fork-boilerplate"),
        *("session-start-hook", "user-prompt-submit-hook", "post-tool-use-hook", "available-deferred-tools"),
        *("new-diagnostics", "uploaded_files", "system_instruction"),
    }
)
_MESSAGE_TAGS = ("teammate-message", "agent-message", "cross-session-message")
# Tags that start the model without any action by a person.
_WAKING_TAGS = frozenset(
    {
        *(*_MESSAGE_TAGS, "task-notification", "bash-notification", "agent-notification", "channel"),
        *("tick", "goal", SCHEDULED, "ci-monitor-event", "github-webhook-activity"),
    }
)
_SIGILS = {"bash-input": "!", "user-memory-input": "#"}
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below")
_INTERRUPT = "[Request interrupted by user"
_BANNER = re.compile(
    r"(?:Another Claude session sent a message[^:\n]{0,40}:\s*|\[SYSTEM NOTIFICATION - NOT USER INPUT][^<]{0,999})(?=<)"
)
_TRAILERS = (
    *("Full transcript available at", "Read the output file to retrieve", "You can check its output"),
    *("IMPORTANT: This is NOT from your user", "This came from another Claude session", "<system-reminder>"),
)
# The client's own lines that have neither a tag nor a field to mark them.
_NOTICE = re.compile(
    r"Operation stopped by hook(?::|$)|\w+ (?:hook feedback|operation blocked by hook):|Goal check-in:"
    r"|A session-scoped Stop hook is now active|\[Cross-session idle notice]|Base directory for this skill:"
    r"|Unknown (?:slash command|skill): \S+$|Caveat: The messages below were generated"
    r"|[A-Z][a-z]+[A-Z]\w+(?::\S+)? hook (?:success|additional context|(?:blocking )?error[\w ]*|stopped continuation):"
    r"|This session is being continued from a previous conversation that ran out of context"
    r"|\[Image(?:: source| source|: original)[^\]\n]*]$|<<autonomous-loop[\w-]*>>$|<tick(?: [^<>]*)?/>$"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def kind_of(text: str) -> Kind:
    if text.startswith(_INTERRUPT):
        return Kind.INTERRUPT
    if waking_tag(text):
        return Kind.NOTIFICATION
    if _NOTICE.match(text) or (tag := opening_tag(text)) == "local-command-caveat":
        return Kind.INJECTED
    return _KINDS[tag] if tag in _KINDS and f"</{tag}>" in text else Kind.INPUT


def waking_tag(text: str) -> str:
    """Returns the tag of a message that starts the model.

    It is empty if words follow the element, as a person pasted it.
    """
    banner = _BANNER.match(text)
    tag = opening_tag(text[banner.end() :] if banner else text)
    if tag not in _WAKING_TAGS:
        return ""
    _, closed, after = text.rpartition(f"</{tag}>")
    after = after.strip()
    is_alone = not after or after.startswith(_TRAILERS) or (opening_tag(after) in _WAKING_TAGS and is_wrapped(after))
    return tag if banner or (closed and is_alone) else ""


def sender(text: str) -> str | None:
    """Returns the agent that a message is from."""
    if waking_tag(text) not in _MESSAGE_TAGS:
        return None
    given = attributes(text[text.index("<") :])
    return teammate(given.get("teammate_id") or given.get("from"))


def teammate(address: object) -> str | None:
    """Returns a teammate's name, without the `@` and team name that some records add."""
    return label(address.partition("@")[0]) if isinstance(address, str) else None


def is_caveat(text: str) -> bool:
    return text.startswith(_CAVEATS)


def command_name(text: str) -> str:
    if sigil := _SIGILS.get(opening_tag(text)):
        return sigil
    return "/" + (tagged(text, "command-name") or tagged(text, "command-message") or "").strip().removeprefix("/")


def shell_line(text: str) -> str | None:
    """Returns a command that the person ran in the shell themselves."""
    return tagged(text, "bash-input") if opening_tag(text) == "bash-input" else None


def split(blocks: list[Block]) -> tuple[str, str]:
    """Splits a message's text into the context that the client put first, and the rest."""
    context, spoken = [], []
    for text in (block.text for block in blocks if block.text):
        start = 0
        while (tag := opening_tag(text[start : start + _MAX_TAG])) in _CONTEXT_TAGS:
            end = text.find(closing := f"</{tag}>", start)
            if end < 0:
                break
            end += len(closing)
            context.append(text[start:end].strip())
            start = end
        if rest := text[start:].lstrip() if start else text:
            spoken.append(rest)
    return "\n\n".join(context), "\n\n".join(spoken)


def readable(text: str) -> str:
    """Returns a command as it was typed, and output or a notification without its tags."""
    if (tag := waking_tag(text)) in _MESSAGE_TAGS:
        messages = (tagged(part, tag) for part in text.split(f"</{tag}>"))
        return "\n\n".join(message.strip() for message in messages if message) or text
    if tag == SCHEDULED:
        return (tagged(text, tag) or "").strip() or text
    if tag:
        return _joined(text, "summary", "result", "event") or text
    tag = opening_tag(text)
    match _KINDS.get(tag) if f"</{tag}>" in text else None:
        case Kind.INPUT | Kind.COMMAND:
            arguments = tagged(text, tag if tag in _SIGILS else "command-args") or ""
            return f"{command_name(text)} {arguments.strip()}".rstrip()
        case Kind.COMMAND_OUTPUT:
            family = tag.rpartition("-")[0]
            return without_colour(_joined(text, f"{family}-stdout", f"{family}-stderr"))
    return text


def title_of(text: object) -> str | None:
    """Shortens a text to a one-line title."""
    if not isinstance(text, str):
        return None
    title = " ".join(text.split(maxsplit=MAX_TITLE)[:MAX_TITLE])
    return label(title if len(title) <= MAX_TITLE else f"{title[: MAX_TITLE - 1].rstrip()}…")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def _joined(text: str, *tags: str) -> str:
    return "\n\n".join(filter(None, (tagged(text, tag) for tag in tags)))
