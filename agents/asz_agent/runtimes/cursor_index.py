"""Keeps track of the chats in Cursor's database, at a cost that follows what has changed and not its size.

The first look reads the keys and each chat's own row. A later look finds changed rows in two ways: it compares the
newest rows, where Cursor adds and replaces, and it reads the write-ahead log for older rows that changed in place.
"""

import contextlib
import re
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from asz_agent.reading.files import file_stat, signature
from asz_agent.runtimes.editors import objects_in, parsed, workspace_folders
from asz_agent.runtimes.rows import checksum, read_only

CHAT_PREFIX, MESSAGE_PREFIX = "composerData:", "bubbleId:"

_KEY = re.compile(rb"(?:composerData|bubbleId:[\w-]{1,100}):[\w-]{1,100}")
_COMPARED_ROWS, _COMPARED_BYTES = 2000, 2 << 20
_LOG_HEADER, _FRAME_HEADER = struct.Struct(">8xI4x8s8x"), struct.Struct(">8x8s8x")
_TABLE_LEAF = b"\x0d"


class Chat(NamedTuple):
    checksum: int
    updated_ms: int
    folder: str | None
    children: tuple[str, ...]
    parent: str | None


class ChatIndex:
    def __init__(self, path: Path) -> None:
        self.chats: dict[str, Chat] = {}
        self.versions: dict[str, int] = {}  # By chat. If one differs after a restart, its chat is simply read again.
        self._log, self._workspaces = _WriteAheadLog(f"{path}-wal"), _Workspaces(path.parents[1] / "workspaceStorage")
        self._newest: int | None = None
        self._compared: dict[int, tuple[int, int]] = {}  # The checksum and size of each of the newest rows.

    def refresh(self, database: sqlite3.Connection) -> set[str] | None:
        """Returns the keys that may have changed since the last call, or None if any may have."""
        logged = self._log.keys()
        newest = database.execute("SELECT coalesce(max(rowid), 0) FROM cursorDiskKV").fetchone()[0]
        is_first = self._newest is None or newest < self._newest - _COMPARED_ROWS
        if is_first:
            self._list(database)
            self._newest, self._compared, logged = newest, {}, set()
        changed = dict.fromkeys(logged, self._log.position) | dict(self._changed_rows(database))
        for key, sign in sorted(changed.items()):
            chat = chat_of(key)
            self.versions[chat] = checksum((self.versions.get(chat), key, sign))
            if key.startswith(CHAT_PREFIX):
                self._describe(chat, value_at(database, key))
        self._newest = newest
        looked_at = self.chats if is_first else set(map(chat_of, changed))
        if any(not self.folders(chat) for chat in looked_at):
            self._workspaces.refresh()
        return None if is_first else set(changed)

    def folders(self, chat: str) -> tuple[str, ...]:
        own = self.chats[chat].folder if chat in self.chats else None
        return (own,) if own else self._workspaces.folders.get(chat, ())

    def _list(self, database: sqlite3.Connection) -> None:
        self.chats, self.versions = {}, {}
        messages = f"SELECT rowid, key FROM cursorDiskKV WHERE {_key_starts_with(MESSAGE_PREFIX)}"
        for rowid, key in database.execute(messages):
            chat = chat_of(key)
            self.versions[chat] = self.versions.get(chat, 0) + rowid
        chats = f"SELECT key, CAST(value AS BLOB) FROM cursorDiskKV WHERE {_key_starts_with(CHAT_PREFIX)}"
        for key, value in database.execute(chats):
            self._describe(chat_of(key), value)

    def _changed_rows(self, database: sqlite3.Connection) -> Iterator[tuple[str, int]]:
        """Yields the key of each new or changed row among the newest, with a number that differs after a change."""
        seen, room = self._newest or 0, _COMPARED_BYTES
        before, self._compared = self._compared, {}
        query = "SELECT rowid, key FROM cursorDiskKV WHERE rowid > ? ORDER BY rowid DESC"
        for rowid, key in database.execute(query, (seen - _COMPARED_ROWS,)):
            if room <= 0 and rowid <= seen:
                break
            if not (isinstance(key, str) and key.startswith((CHAT_PREFIX, MESSAGE_PREFIX))):
                continue
            if room <= 0:
                yield key, rowid
            elif rowid in before and before[rowid][1] > _COMPARED_BYTES:
                self._compared[rowid] = before[rowid]  # It is too large to read at each check.
            else:
                value = value_at(database, key) or b""
                self._compared[rowid] = found = zlib.crc32(value, zlib.crc32(key.encode())), len(value)
                room -= len(value) if len(value) <= _COMPARED_BYTES else 0
                if found != before.get(rowid):
                    yield key, found[0]

    def _describe(self, chat: str, value: bytes | None) -> None:
        fields = parsed(value)
        if not value or (fields is not None and not conversation_of(fields)):
            self.chats.pop(chat, None)
            return
        fields = fields or {}  # A damaged chat is listed too, so that it is reported.
        updated = next((it for it in map(fields.get, ("lastUpdatedAt", "createdAt")) if type(it) is int), 0)
        lists = (it for it in map(fields.get, ("subComposerIds", "subagentComposerIds")) if isinstance(it, list))
        self.chats[chat] = Chat(
            zlib.crc32(value),
            updated if 0 < updated < 1 << 50 else 0,
            _text_at(fields, "workspaceIdentifier", "uri", "fsPath"),
            tuple(child for some in lists for child in some if isinstance(child, str)),
            _text_at(fields, "subagentInfo", "parentComposerId"),
        )


def chat_of(key: str) -> str:
    """Returns the chat's id in a key, which is `composerData:CHAT` or `bubbleId:CHAT:MESSAGE`."""
    return key.split(":")[1]


def value_at(database: sqlite3.Connection, key: str) -> bytes | None:
    found = database.execute("SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?", (key,)).fetchone()
    return found[0] if found else None


def conversation_of(chat: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the messages' headers, in order. In early versions those are the messages themselves."""
    return objects_in(chat.get("fullConversationHeadersOnly")) or objects_in(chat.get("conversation"))


def _key_starts_with(prefix: str) -> str:
    """Returns a condition that can use the index: a prefix ends in a colon, and a semicolon sorts right after that."""
    return f"key > '{prefix}' AND key < '{prefix[:-1]};'"


def _text_at(value: Any, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


class _WriteAheadLog:
    """Finds the keys in the pages that were written. https://www.sqlite.org/fileformat2.html#walformat"""

    def __init__(self, path: str) -> None:
        self._path, self._salt, self._offset = path, b"", 0
        self._latest: set[str] | None = None
        self.position = 0  # Grows with each frame that is read.

    def keys(self) -> set[str]:
        """Returns the keys written since the last call.

        Each is returned again by the next call, because its page may not have been committed yet.
        """
        earlier, self._latest = self._latest, set()
        with contextlib.suppress(OSError, struct.error), open(self._path, "rb") as file:  # noqa: PTH123
            page_size, salt = _LOG_HEADER.unpack(file.read(_LOG_HEADER.size))
            if salt != self._salt:
                self._salt, self._offset = salt, _LOG_HEADER.size
            file.seek(self._offset)
            while _FRAME_HEADER.unpack(file.read(_FRAME_HEADER.size)) == (salt,):
                if len(page := file.read(min(page_size, 1 << 16))) < page_size:
                    break
                self._offset, self.position = file.tell(), self.position + 1
                if earlier is not None and page.startswith(_TABLE_LEAF):
                    self._latest.update(key.decode() for key in _KEY.findall(page))
        return self._latest | (earlier or set())


class _Workspaces:
    """Maps chats to folders. Before version 3.12, only a workspace's database says that a chat belongs to it."""

    def __init__(self, storage: Path) -> None:
        self.folders: dict[str, tuple[str, ...]] = {}
        self._storage = storage
        self._read: dict[Path, object] = {}

    def refresh(self) -> None:
        for path in self._storage.glob("*/state.vscdb"):
            stamp = [signature(stat) for suffix in ("", "-wal") if (stat := file_stat(f"{path}{suffix}"))]
            if self._read.get(path) == stamp:
                continue
            with contextlib.suppress(sqlite3.Error), read_only(str(path)) as database:
                query = "SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = 'composer.composerData'"
                listing = next((parsed(value) for (value,) in database.execute(query)), None) or {}
                chats = [it.get("composerId") for it in objects_in(listing.get("allComposers"))]
                # From version 3 on it lists only the chats that are open.
                if isinstance(selected := listing.get("selectedComposerIds"), list):
                    chats += selected
                self.folders |= dict.fromkeys(map(str, chats), workspace_folders(path.parent))
                self._read[path] = stamp
