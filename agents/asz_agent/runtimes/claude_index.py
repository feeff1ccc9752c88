"""The titles in Claude Code's `sessions-index.json`, which names every session of a project."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from asz_agent.runtimes.base import RowSource
from asz_agent.runtimes.notes import note

INDEX = "sessions-index.json"


class _Entry(msgspec.Struct, rename="camel"):
    session_id: str
    summary: str | None = None
    custom_title: str | None = None


class _Index(msgspec.Struct):
    entries: list[msgspec.Raw]


def titles_in(index: Path) -> Iterator[RowSource]:
    try:
        entries = msgspec.json.decode(index.read_text("utf-8-sig", "replace"), type=_Index).entries
        transcripts = {path.stem: path for path in index.parent.glob("*.jsonl")}
    except (OSError, ValueError, RecursionError):
        return
    for raw in entries:
        with contextlib.suppress(ValueError):
            entry = msgspec.json.decode(raw, type=_Entry)
            for fact, text in (("title", entry.custom_title), ("summary", entry.summary)):
                if text and entry.session_id in transcripts:
                    yield note(entry.session_id, [transcripts[entry.session_id]], **{fact: text})
