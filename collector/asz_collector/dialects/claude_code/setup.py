"""What injected context says about the skills, MCP servers, instruction files and hooks of a session."""

import re
from collections import Counter

from asz_collector.dialects.base import SetupItem
from asz_collector.dialects.claude_code.lines import Line
from asz_collector.dialects.kit.decoding import label, path_of
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text
from asz_collector.dialects.kit.setup import listed_skills, mcp_server

_SKILL_BODY = re.compile(r"Base directory for this skill: [^\n]*[/\\]([^/\\\s]+)\s")
_NOT_IN_TOOL_NAMES = re.compile(r"[^A-Za-z0-9_-]")
# Attachments that the client keeps for itself or for the person.
_NEVER_SENT = frozenset(
    {
        *("prompt_snapshot", "command_permissions", "goal_status", "model_call"),
        *("hook_cancelled", "hook_non_blocking_error", "hook_system_message", "hook_permission_decision"),
    }
)
_HOOKS_WITH_CONTEXT = ("SessionStart", "UserPromptSubmit")  # What other hooks print is not sent.


def is_sent(line: Line) -> bool:
    if line.rendered or line.attachment is None:
        return bool(line.rendered) or line.type != "system"
    kind = as_text(line.attachment.get("type"))
    if kind == "hook_success":
        return line.attachment.get("hookEvent") in _HOOKS_WITH_CONTEXT and bool(line.attachment.get("content"))
    return kind not in _NEVER_SENT


def items_in(line: Line, text: str) -> tuple[SetupItem, ...]:
    """Returns the setup items in a line, whose whole text is `text`."""
    if line.attachment is None:
        body = _SKILL_BODY.match(text)
        return (SetupItem("skill", body[1], "text", len(text)),) if body else ()
    attachment = line.attachment
    match attachment.get("type"):
        case "skill_listing":
            return listed_skills(as_text(attachment.get("content")))
        case "deferred_tools_delta":
            return _servers([(mcp_server(name), entry) for name, entry in _added(attachment, "addedLines")])
        case "mcp_instructions_delta":
            added = _added(attachment, "addedBlocks")
            return _servers([(label(_NOT_IN_TOOL_NAMES.sub("_", name)), entry) for name, entry in added])
        case "instructions" | "nested_memory":
            files = instruction_files(attachment)
            return tuple(SetupItem("instructions", path, "listed", len(content)) for path, content in files)
    hook = label(attachment.get("hookName"))
    return (SetupItem("hook", hook, "text", len(text)),) if hook and is_sent(line) else ()


def instruction_files(attachment: Object) -> list[tuple[str, str]]:
    """Returns the path and the text of each instruction file."""
    files = as_objects(attachment.get("files")) or [as_object(attachment.get("content"))]
    return [(path, as_text(file.get("content"))) for file in files if (path := path_of(file.get("path")))]


def _added(attachment: Object, entries_key: str) -> list[tuple[str, str]]:
    names, entries = attachment.get("addedNames"), attachment.get(entries_key)
    if not isinstance(names, list):
        return []
    return list(zip(map(as_text, names), map(as_text, entries if isinstance(entries, list) else names), strict=False))


def _servers(entries: list[tuple[str | None, str]]) -> tuple[SetupItem, ...]:
    sizes: Counter[str] = Counter()
    for server, entry in entries:
        if server:
            sizes[server] += len(entry) + 1
    return tuple(SetupItem("mcp_server", server, "listed", size) for server, size in sizes.items())
