"""What a main transcript says about its session: title, folder, branch, client version, start and origin."""

from enum import IntEnum
from typing import Any

from asz_assembler.records import Kind, Record, SessionFacts
from asz_collector.dialects.claude_code import markup
from asz_collector.dialects.claude_code.draft import Draft
from asz_collector.dialects.claude_code.lines import Line, message_blocks
from asz_collector.dialects.claude_code.origins import Origins
from asz_collector.dialects.claude_code.tools import path_of
from asz_collector.dialects.decoding import label


class TitleRank(IntEnum):
    FIRST_PROMPT = 0
    SUMMARY = 1
    GENERATED = 2
    AGENT_NAME = 3
    CUSTOM = 4


class Facts:
    def __init__(self, session: str) -> None:
        self.origins = Origins(session)
        self._title: tuple[str, TitleRank] | None = None
        self._summaries: dict[str, str | None] = {}  # Titles by the line that they name, which is yet to come.
        self._stated: dict[str, Any] = {}
        self._state: object = None

    def read(self, draft: Draft, seen: dict[str, str]) -> Record | None:
        """Takes a line whose Record is complete. Returns what it changed."""
        line, record = draft.line, draft.record
        self.origins.note(line, record)
        self._read_title(line, record, seen)
        started = self._stated.get("started") or (None if record.copied else record.time)
        state = (line.cwd, line.git_branch, line.version, started, self.origins.origin, self._title)
        if state == self._state:
            return None
        self._state = state
        now = {
            "cwd": self._stated.get("cwd") or path_of(line.cwd),
            "branch": label(line.git_branch),
            "version": label(line.version),
            "started": started,
            "origin": self.origins.origin,
            "title": self._title,
        }
        changes: dict[str, Any] = {key: it for key, it in now.items() if it is not None and it != self._stated.get(key)}
        if not changes:
            return None
        self._stated |= changes
        title, rank = changes.pop("title", (None, 0))
        return Record(Kind.FACTS, record.location, session_facts=SessionFacts(title, int(rank), **changes))

    def _read_title(self, line: Line, record: Record, seen: dict[str, str]) -> None:
        match line.type:
            case "summary" if line.leaf_uuid in seen:
                self._offer(line.summary, TitleRank.SUMMARY)
            case "summary" if line.leaf_uuid:
                # Most summaries at the head of a file are of other sessions.
                self._summaries[line.leaf_uuid] = markup.title_of(line.summary)
            case "ai-title":
                self._offer(line.ai_title, TitleRank.GENERATED)
            case "agent-name":
                self._offer(line.agent_name, TitleRank.AGENT_NAME)
            case "custom-title":
                self._offer(line.custom_title, TitleRank.CUSTOM)
        if self._title is None and record.kind is Kind.INPUT:
            self._offer(markup.readable(markup.split(message_blocks(line))[1]), TitleRank.FIRST_PROMPT)
        if record.id in self._summaries:
            self._offer(self._summaries.pop(record.id), TitleRank.SUMMARY)

    def _offer(self, text: str | None, rank: TitleRank) -> None:
        if (title := markup.title_of(text)) and (self._title is None or rank >= self._title[1]):
            self._title = (title, rank)
