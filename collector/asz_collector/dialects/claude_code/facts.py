"""What a main transcript says about its session: title, folder, branch, client version, start and origin."""

import re
from enum import IntEnum
from typing import Any, NamedTuple

from asz_assembler.records import Kind, Record, SessionFacts
from asz_assembler.stages.talks import is_timed
from asz_collector.dialects.claude_code import markup
from asz_collector.dialects.claude_code.draft import Draft
from asz_collector.dialects.claude_code.lines import Line, message_blocks
from asz_collector.dialects.claude_code.origins import Origins
from asz_collector.dialects.kit.decoding import label, path_of
from asz_collector.dialects.kit.markup import plan_heading

_COMMAND_ALONE = re.compile(r"/[\w:.-]+")


class TitleRank(IntEnum):
    COMMAND = 0  # One with no arguments, such as /init.
    FIRST_PROMPT = 1
    SUMMARY = 2
    GENERATED = 3
    AGENT_NAME = 4
    CUSTOM = 5


class _Title(NamedTuple):
    text: str
    rank: TitleRank


class Facts:
    def __init__(self, session: str) -> None:
        self.origins = Origins(session)
        self._title: _Title | None = None
        self._summaries: dict[str, str | None] = {}  # Titles by the line that they name, which is yet to come.
        self._command: str | None = None  # The title that the latest command gives, should the model answer it.
        self._stated: dict[str, Any] = {}
        self._state: object = None

    def read(self, draft: Draft, seen: dict[str, str]) -> Record | None:
        """Reads a line whose Record is complete, and returns the facts that it changed."""
        line, record = draft.line, draft.record
        self.origins.note(line, record)
        self._read_title(line, record, seen)
        started = self._stated.get("started") or (record.time if _dates_session(line, record) else None)
        repository = line.worktree_session.original_cwd if line.worktree_session else None
        scripted = None
        state = (line.cwd, repository, line.git_branch, line.version, started, self.origins.origin, self._title)
        if line.entrypoint and not record.copied and "scripted" not in self._stated:
            # Claude Desktop and the editor extensions use the SDK too, but have entry points of their own.
            scripted = line.entrypoint.startswith("sdk-") or line.entrypoint == "claude-code-github-action"
        elif state == self._state:
            return None
        self._state = state
        now = {
            "cwd": self._stated.get("cwd") or path_of(line.cwd),
            "repository": path_of(repository),
            "branch": label(line.git_branch),
            "version": label(line.version),
            "started": started,
            "origin": self.origins.origin,
            "title": self._title,
            "scripted": scripted,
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
        if self._title is None or self._title.rank is TitleRank.COMMAND:
            if record.kind is Kind.INPUT:
                self._offer_prompt(_typed_text(line))
            elif record.kind is Kind.COMMAND:
                self._command = markup.title_of(_typed_text(line))
            elif record.opens_run and record.kind in (Kind.RESPONSE, Kind.API_ERROR):
                self._offer_prompt(self._command or "")
        if record.id in self._summaries:
            self._offer(self._summaries.pop(record.id), TitleRank.SUMMARY)

    def _offer_prompt(self, text: str) -> None:
        if not _COMMAND_ALONE.fullmatch(text):
            self._offer(plan_heading(text) or text, TitleRank.FIRST_PROMPT)
        elif self._title is None:
            self._offer(text, TitleRank.COMMAND)

    def _offer(self, text: str | None, rank: TitleRank) -> None:
        if (title := markup.title_of(text)) and (self._title is None or rank >= self._title.rank):
            self._title = _Title(title, rank)


def offered_title(line: Line, record: Record) -> Record:
    """Offers a summary as the title of whichever session holds its leaf record."""
    facts = SessionFacts(markup.title_of(line.summary), TitleRank.SUMMARY.value)
    return Record(Kind.FACTS, record.location, session_facts=facts, about=label(line.leaf_uuid))


def _typed_text(line: Line) -> str:
    context, spoken = markup.split(message_blocks(line))
    return markup.readable(spoken or (context if line.prompt_source == "typed" else ""))


def _dates_session(line: Line, record: Record) -> bool:
    """Says whether a line's time can start the session.

    A caveat can be days older than the command that it precedes. A fork's own start is only in its input queue.
    """
    return not record.copied and (is_timed(record) or line.type == "queue-operation")
