"""Cursor keeps a chat in the editor's database, as a transcript under `~/.cursor/projects`, or in both.

The database also holds encryption keys, drafts and the sign-in, so only the fields that are named here are sent.
"""

import contextlib
import functools
import re
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asz_agent.privacy.fields import COUNT, COUNTS, NAME, TEXT, fields, tags, text
from asz_agent.reading.files import COMPRESSED
from asz_agent.runtimes.base import FileSource, Row, RowSource, Skipped, first_objects
from asz_agent.runtimes.cursor_index import CHAT_PREFIX, MESSAGE_PREFIX, ChatIndex, chat_of, conversation_of, value_at
from asz_agent.runtimes.editors import objects_in, parsed, user_folder, workspace_folders
from asz_agent.runtimes.notes import WithNotes, note
from asz_agent.runtimes.rows import columns_of, named, row

_TRANSCRIPT = re.compile(
    r"[^/]+/agent-transcripts/(?:(?P<parent>[^/]+)/subagents/(?:[^/]+/)?|[^/]+/)?(?P<id>[^/]+)\.jsonl"
)
_SEPARATOR = re.compile(r"[/\\]")
_NOT_IN_A_SLUG = re.compile(r"[^A-Za-z0-9]+")
_CACHED_CHATS = 3
_CACHE_SECONDS = 60

_SENT_OF_A_CHAT = "_v name createdAt isArchived"
_SENT_OF_A_MESSAGE = "type text createdAt isSimulatedMsg"
_SENT_BELOW_A_MESSAGE = {
    "thinking": "text",
    "modelInfo": "modelName",
    "tokenCount": "inputTokens outputTokens",
    "timingInfo": "clientRpcSendTime",
    "errorDetails": "message title",
    "toolFormerData": "toolCallId modelCallId name rawArgs params result status error userDecision",
}

_SAID = text(
    markers=(
        r"<timestamp>\w{6,9}, \w{3,9} \d\d?, \d{4}, \d\d?:\d\d [AP]M \(UTC[-+:\d]{0,6}\)</timestamp>",
        r"\[REDACTED\]",
        tags("user_query system_notification"),
    )
)
_ARGUMENTS = TEXT.holding(fields(prompt=TEXT))
_RESULT = TEXT.holding(fields("agentId", rejected=COUNT, exitCode=COUNT, exitCodeV2=COUNT))
_TOOL = fields(
    "toolCallId modelCallId name status userDecision subagentComposerId",
    rawArgs=text(json=_ARGUMENTS).holding(_ARGUMENTS),
    params=text(json=_ARGUMENTS).holding(_ARGUMENTS),
    result=text(json=_RESULT).holding(_RESULT),
    error=TEXT,
)
_COLUMNS = fields(
    "id _v type position createdAt isArchived isSimulatedMsg parent modelName missing damaged",
    cwd=NAME,
    text=TEXT,
    thinking=fields(text=TEXT),
    modelInfo=fields("modelName"),
    tokenCount=COUNTS,
    timingInfo=COUNTS,
    errorDetails=fields(message=TEXT),
    toolFormerData=_TOOL,
)
_CONTENT = _SAID.holding(fields("type name", text=_SAID, input=_ARGUMENTS))


class _Database:
    def __init__(self, path: Path) -> None:
        self.index = ChatIndex(path)
        self.parents: dict[str, str] = {}
        # The messages of the chats that were read last, so that a change to one does not read all the others again.
        self.messages: dict[str, dict[str, dict[str, Any]]] = {}


class Cursor(WithNotes):
    name = "cursor"
    folders = ("projects",)
    fields = fields("table key role type status", error=TEXT, message=fields(content=_CONTENT), row=_COLUMNS)

    def __init__(self) -> None:
        self._databases: dict[tuple[Path, int], _Database] = {}

    def homes(self) -> list[Path]:
        return [Path("~/.cursor").expanduser(), user_folder("Cursor")]

    def enters(self, parts: tuple[str, ...]) -> bool:
        return len(parts) < 2 or parts[1] == "agent-transcripts"

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        if not (match := _TRANSCRIPT.fullmatch("/".join(parts))):
            return Skipped("not a transcript")
        parent, chat = match["parent"], match["id"]
        return FileSource("transcript", f"{parent}/{chat}" if parent else chat, session=parent or chat)

    def project(self, path: Path) -> str | None:
        """Finds the project by trying known folders, because the slug in a transcript's path cannot be reversed."""
        holder = next(it.parent for it in path.parents if it.name == "agent-transcripts")
        known = _workspaces(user_folder("Cursor") / "workspaceStorage", int(time.monotonic() // _CACHE_SECONDS))
        for candidates in (_trusted(holder), known, _named_by_tools(path)):
            if found := {it for it in candidates if _slug(it) == _slug(holder.name)}:
                return found.pop() if len(found) == 1 else None
        return None

    def holds_notes(self, path: Path) -> bool:
        return path.suffix != ".vscdb"

    def notes(self, path: Path) -> Iterator[RowSource]:
        if "subagents" not in path.parts[-3:] and (folder := self.project(path)):
            yield note(path.name.removesuffix(COMPRESSED).removesuffix(".jsonl"), [path], cwd=folder)

    def databases(self, home: Path) -> list[Path]:
        return [home / "globalStorage" / "state.vscdb"]

    def row_sources(self, database: sqlite3.Connection) -> Iterator[RowSource]:
        if not columns_of(database, "cursorDiskKV"):
            return
        known = self._known(database)
        index, changed = known.index, known.index.refresh(database)
        if changed is None:
            known.messages.clear()
        for key in changed or ():
            known.messages.get(chat_of(key), {}).pop(key, None)
        known.parents = {child: name for name, chat in index.chats.items() for child in chat.children}
        known.parents |= {name: chat.parent for name, chat in index.chats.items() if chat.parent}
        for name, chat in index.chats.items():
            parent = known.parents.get(name)
            folders = index.folders(name) + index.folders(parent or "")
            version = chat.checksum, index.versions.get(name), parent, folders
            yield RowSource("chat", name, version, next(iter(folders), None), chat.updated_ms, other_projects=folders)

    def rows(self, database: sqlite3.Connection, source: RowSource) -> Iterator[Row]:
        known, value = self._known(database), value_at(database, CHAT_PREFIX + source.name)
        if (chat := parsed(value)) is None:
            if value:
                yield row("chat", "chat", {"damaged": True, "cwd": source.project})
            return
        if not (conversation := conversation_of(chat)):
            return
        columns = named(chat, _SENT_OF_A_CHAT) | named(chat.get("modelConfig"), "modelName")
        yield row("chat", "chat", columns | {"cwd": source.project, "parent": known.parents.get(source.name)})
        known.messages[source.name] = messages = known.messages.pop(source.name, {})
        if len(known.messages) > _CACHED_CHATS:
            del known.messages[next(iter(known.messages))]
        for position, header in enumerate(conversation):
            name = str(header.get("bubbleId") or position)
            if (key := f"{MESSAGE_PREFIX}{source.name}:{name}") not in messages:
                messages[key] = _message(header, value_at(database, key))
            message = _sent_of(header) if "text" in header else messages[key]
            yield row("message", f"message/{name}", {"id": name, "position": position} | message)

    def _known(self, database: sqlite3.Connection) -> _Database:
        path = Path(database.execute("PRAGMA database_list").fetchone()[2])
        if (key := (path, path.stat().st_ino)) not in self._databases:
            self._databases[key] = _Database(path)
        return self._databases[key]


def _message(header: dict[str, Any], value: bytes | None) -> dict[str, Any]:
    """Returns the fields to send of a message.

    An upgrade of Cursor can wipe a message and leave its place in the chat.
    """
    message = parsed(value)
    return named(header, "type") | (_sent_of(message) if message else {"damaged" if value else "missing": True})


def _sent_of(message: dict[str, Any]) -> dict[str, Any]:
    below = {key: named(message.get(key), names) for key, names in _SENT_BELOW_A_MESSAGE.items()}
    more = named(message.get("toolFormerData"), "additionalData").get("additionalData")
    below["toolFormerData"] |= named(more, "subagentComposerId")
    return named(message, _SENT_OF_A_MESSAGE) | {key: some for key, some in below.items() if some}


def _slug(folder: str) -> str:
    return _NOT_IN_A_SLUG.sub("-", folder).strip("-").lower()


def _trusted(holder: Path) -> Iterator[str]:
    with contextlib.suppress(OSError):
        folder = (parsed((holder / ".workspace-trusted").read_bytes()) or {}).get("workspacePath")
        if isinstance(folder, str):
            yield folder


@functools.lru_cache(maxsize=1)
def _workspaces(storage: Path, _period: int) -> list[str]:
    """Returns the folders of all the editor's workspaces. `_period` only expires the cache."""
    return [folder for it in storage.glob("*/workspace.json") for folder in workspace_folders(it.parent)]


def _named_by_tools(path: Path) -> Iterator[str]:
    """Yields every folder above the files that the first tool calls name."""
    for line in first_objects(path):
        for part in objects_in(named(line.get("message"), "content").get("content")):
            for file in named(part.get("input"), "path working_directory target_directory").values():
                if isinstance(file, str) and re.match(r"/|[A-Za-z]:", file):
                    yield from (file[: it.start()] for it in _SEPARATOR.finditer(f"{file[:1000]}/"))


RUNTIME = Cursor()
