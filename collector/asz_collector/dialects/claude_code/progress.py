"""Recovers a sub-agent from its parent's progress lines, for as long as the sub-agent's own file is missing.

Those lines repeat its task, its tool calls and their results. They leave out its text and its last model call.
"""

from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Record, Section, StreamFacts
from asz_collector.dialects.claude_code.conversation import Conversation
from asz_collector.dialects.claude_code.draft import EMBEDDED, Draft
from asz_collector.dialects.claude_code.joins import Joins
from asz_collector.dialects.claude_code.lines import embedded_line
from asz_collector.dialects.kit.decoding import label, time_ms
from asz_collector.dialects.kit.sections import GrowingSection

Order = tuple[int | str, ...]

FROM_PROGRESS = "The sub-agent's file is missing. This is from its parent's progress lines, which hold only a part."


class _Child:
    """One sub-agent as one generation of one transcript shows it."""

    def __init__(self, session: str, stream: str) -> None:
        self.section = GrowingSection()
        # With joins of its own, so that nothing remains of it when the file arrives.
        self._conversation = Conversation(session, stream, Joins())
        self._seen: set[str | None] = set()

    def read(self, draft: Draft) -> None:
        record, records = draft.record, self.section.records
        if record.id in self._seen:
            return
        if not self._seen:
            facts = StreamFacts(partial=True)
            records.append(Record(Kind.FACTS, record.location, stream=record.stream, stream_facts=facts))
        self._seen.add(record.id)
        records += self._conversation.read(draft)
        if record.kind is Kind.INPUT:
            record.note = FROM_PROGRESS
        elif record.usage and draft.line.message and draft.line.message.stop_reason is None:
            record.usage, record.note = replace(record.usage, incomplete=True), record.note or FROM_PROGRESS


class ProgressChildren:
    def __init__(self, session: str) -> None:
        self._session = session
        self._with_file: set[str] = set()
        self._children: dict[str, dict[Order, _Child]] = {}  # By stream, then by the transcript that shows it.
        self._changed: dict[tuple[str, Order], _Child] = {}

    def read(self, transcript: Order, progress: Draft) -> None:
        line, outer = embedded_line(progress.line), progress.record
        if line is None or line.message is None or outer.child in (None, MAIN, outer.stream):
            return
        if (stream := outer.child or "") in self._with_file:
            return
        shown = self._children.setdefault(stream, {})
        child = shown.get(transcript) or shown.setdefault(transcript, _Child(self._session, stream))
        name, time = label(line.uuid) or outer.id, time_ms(line.timestamp) or outer.time
        record = Record(Kind.BOOKKEEPING, outer.location, name, None, stream, time, branch=outer.branch)
        record.copied = outer.copied
        child.read(Draft(line, record, progress.prefix + EMBEDDED))
        self._changed[stream, transcript] = child

    def note_file(self, stream: str) -> None:
        self._with_file.add(stream)
        for transcript, child in self._children.pop(stream, {}).items():
            child.section.reset([])
            self._changed[stream, transcript] = child

    def take_sections(self) -> list[Section]:
        changed, self._changed = self._changed, {}
        return [
            section
            for (stream, transcript), child in changed.items()
            for section in child.section.take(f"progress/{stream}/{transcript}", transcript)
        ]
