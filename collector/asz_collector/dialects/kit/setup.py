"""Recognises skills, MCP servers and instruction files, in the forms that several clients share."""

import re
from collections.abc import Iterable

from asz_assembler.records import SessionFacts
from asz_collector.dialects.base import SetupItem
from asz_collector.dialects.kit.decoding import digest, label
from asz_collector.dialects.kit.loose import as_object, first_text

MCP_PREFIX = "mcp__"
VERSION_ATTRIBUTE = "instructions.version"

_SKILL_TOOLS = ("Skill", "skill", "activate_skill")
_LISTED_SKILL = re.compile(r"^- ([\w.:-]*[\w.-])(?:: |\r?$)", re.MULTILINE)


def mcp_server(tool: str) -> str | None:
    """Returns the server in a tool name of the form `mcp__SERVER__TOOL`."""
    return label(tool.removeprefix(MCP_PREFIX).partition("__")[0]) if tool.startswith(MCP_PREFIX) else None


def called_by(tool: str, arguments: object) -> tuple[SetupItem, ...]:
    if server := mcp_server(tool):
        return (SetupItem("mcp_server", server, "call"),)
    if tool in _SKILL_TOOLS and (skill := label(first_text(as_object(arguments), ("skill", "name", "command")))):
        return (SetupItem("skill", skill.removeprefix("/"), "call"),)
    return ()


def listed_skills(listing: str) -> tuple[SetupItem, ...]:
    """Reads entries of the form `- NAME: description`, which may go on over several lines."""
    entries = list(_LISTED_SKILL.finditer(listing))
    ends = [*(entry.start() for entry in entries[1:]), len(listing)]
    return tuple(SetupItem("skill", it[1], "listed", end - it.start()) for it, end in zip(entries, ends, strict=False))


def instructions_version(texts: Iterable[str]) -> SessionFacts | None:
    """Returns an attribute that is equal in sessions which began with the same instructions, whatever their paths."""
    plain = [text.replace("\r\n", "\n").strip() for text in texts]
    # A text that was withheld for privacy is only a filler, which would make different instructions look alike.
    if not any(character.isalnum() for text in plain for character in text):
        return None
    return SessionFacts(attributes=((VERSION_ATTRIBUTE, digest(*plain)[:8]),))
