"""Reads one generation of a transcript, main or child, line by line."""

from asz_assembler.records import MAIN, Kind, Record, SessionFacts, StreamFacts, StreamKind
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.claude_code import lines, sources
from asz_collector.dialects.claude_code.conversation import Conversation
from asz_collector.dialects.claude_code.draft import RAW, Draft, drafts_of
from asz_collector.dialects.claude_code.facts import Facts, offered_title
from asz_collector.dialects.claude_code.joins import Joins
from asz_collector.dialects.claude_code.progress import ProgressChildren
from asz_collector.dialects.kit.decoding import label, path_of

_CONVERSATION = frozenset({"user", "assistant", "system", "attachment", "progress"})
_METADATA = frozenset(
    {
        *("summary", "ai-title", "custom-title", "agent-name", "agent-color", "agent-setting", "tag", "pr-link"),
        *("api-request", "api-request-shape", "api-request-blob", "api-request-route", "cost-state", "atis-latch"),
        *("worktree-state", "bridge-session", "file-history-delta"),
        *("last-prompt", "mode", "permission-mode", "file-history-snapshot", "tools-used", "call-started"),
    }
)
# Calls that the client makes for itself, by how their agent id begins.
_AUXILIARY = {
    sources.MODEL_CALLS: "Compaction",
    "acompact-": "Compaction",
    "aprompt_suggestion-": "Prompt suggestion",
    "aside_question-": "Side question",
}


class Transcript:
    def __init__(self, session: str, source: Source, joins: Joins, progress: ProgressChildren) -> None:
        self._session, self._source, self._joins, self._progress = session, source, joins, progress
        self._order = sources.order_of(source)
        self._stream = sources.stream_of(source)
        self._auxiliary = next((name for start, name in _AUXILIARY.items() if self._stream.startswith(start)), None)
        self.is_auxiliary = self._auxiliary is not None
        self._own = Conversation(session, self._stream, joins, self.is_auxiliary)
        self._conversations: dict[str, Conversation] = {}
        self._facts = Facts(session) if self._stream == MAIN else None
        self._stream_of: dict[str, str] = {}  # By the id of each line so far.
        self._latest_inline: str | None = None
        self._root: str | None = None
        self._described = False
        self._version: str | None = None
        self._restarted = False  # The client was started again, and no Talk has begun since.

    def read(self, unit: Unit) -> list[Record]:
        records: list[Record] = []
        for draft in drafts_of(unit, self._stream):
            line, record = draft.line, draft.record
            if line.type in _CONVERSATION:
                records += self._converse(draft)
            else:
                self._read_other(draft)
                if record.id or record.kind is not Kind.BOOKKEEPING:
                    records.append(record)
                if line.type == "summary" and line.leaf_uuid and line.leaf_uuid not in self._stream_of:
                    records.append(offered_title(line, record))
            if record.id is not None:
                self._stream_of.setdefault(record.id, record.stream)
            if self._facts and record.stream == MAIN and (facts := self._facts.read(draft, self._stream_of)):
                records.append(facts)
        return records

    def _read_other(self, draft: Draft) -> None:
        kind = draft.line.type
        if kind == "queue-operation":
            self._own.queue.read(draft.sibling("queued"))
        elif kind == "fork-context-ref":
            self._own.replaying = self._stream != MAIN
        elif kind not in _METADATA and draft.record.kind is not Kind.UNREADABLE:
            draft.become(Kind.UNKNOWN, RAW, label(kind))

    def _converse(self, draft: Draft) -> list[Record]:
        line, record = draft.line, draft.record
        if self._facts and line.is_sidechain:
            record.stream = self._inline_stream(line, record)
        elif self._facts:
            record.copied = self._facts.origins.is_copy(line, record.time)
        if record.id in self._stream_of:
            return [record]  # A repeat. The first copy is the fuller one.
        if self._auxiliary and record.parent not in self._stream_of:
            record.parent = None  # It points into the conversation that the call was about.
        record.branch = label(line.git_branch)
        conversation = self._conversations.get(record.stream) or self._begin(record.stream)
        records = conversation.read(draft)
        if line.data is not None and not self.is_auxiliary:
            self._progress.read((*self._order, record.location.generation), draft)
        if self._stream != MAIN:
            return records + self._describe_child(draft)
        if record.stream == MAIN:
            self._note_restart(line, record)
        if record.kind is Kind.INPUT and line.parent_uuid is None and record.stream == MAIN:
            return self._under_root(record) + records
        return records

    def _note_restart(self, line: lines.Line, record: Record) -> None:
        """Detects a resume, which writes no record of its own.

        It shows only in a start-up hook or a new client version.
        """
        attached_hook = line.attachment.get("hookName") if line.attachment else None
        hook = line.data.hook_name if line.data else attached_hook
        if line.version and line.version != self._version:
            self._restarted, self._version = self._restarted or self._version is not None, line.version
        if hook == "SessionStart:resume":
            self._restarted = True
        if self._restarted and record.kind in (Kind.INPUT, Kind.COMMAND):
            record.resumed, self._restarted = True, False

    def _begin(self, stream: str) -> Conversation:
        self._joins.note_conversation()
        self._progress.note_file(stream)
        conversation = self._own if stream == self._stream else Conversation(self._session, stream, self._joins)
        self._conversations[stream] = conversation
        return conversation

    def _inline_stream(self, line: lines.Line, record: Record) -> str:
        """Finds a line's stream.

        In 1.0 children are mixed into the main file, and only their parent chains tell them apart.
        """
        parent = record.parent or line.logical_parent_uuid
        stream = label(line.agent_id) or self._stream_of.get(record.id or "") or self._stream_of.get(parent or "")
        if stream is None and parent:
            stream = self._latest_inline  # The line before it was lost, and stays an open reference.
        if stream is None or stream == MAIN:
            stream = f"inline-{record.id or record.location.offset}"
        self._latest_inline = stream
        return stream

    def _under_root(self, prompt: Record) -> list[Record]:
        """Gives a parentless prompt the file's root as parent.

        Two such prompts are a rewind in one file, but not across files.
        """
        is_first = self._root is None
        prompt.parent = self._root = self._root or f"root/{prompt.id or prompt.location.offset}"
        return [Record(Kind.BOOKKEEPING, prompt.location, self._root)] if is_first else []

    def _describe_child(self, draft: Draft) -> list[Record]:
        record = draft.record
        if self._source.kind == sources.FLAT_AGENT and any(part.request for part in record.parts):
            self._joins.name_child(self._stream)
        if self._described:
            return []
        self._described = True
        if record.kind is Kind.RESPONSE and self._source.kind == sources.FLAT_AGENT:
            self._joins.suspect_warm_up(self._stream, record.location)
        kind = StreamKind.AUXILIARY if self._auxiliary else None
        return [
            Record(
                Kind.FACTS,
                record.location,
                stream=self._stream,
                session_facts=SessionFacts(cwd=path_of(draft.line.cwd)),  # In case the main file is gone.
                stream_facts=StreamFacts(kind, self._auxiliary, group=sources.run_of(self._source)),
            )
        ]
