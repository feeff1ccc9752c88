"""Keeps the newest version of each row of a session, and the rows that Hermes has since deleted."""

from collections.abc import Iterator

from asz_assembler.records import Kind, Location, Record, Ref, Section, SessionFacts, StreamFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.hermes import facts
from asz_collector.dialects.hermes.history import History
from asz_collector.dialects.hermes.messages import SYSTEM_PROMPT, Message, messages_in
from asz_collector.dialects.hermes.transcript import SessionContext, Transcript, context_of
from asz_collector.dialects.kit.lines import unread
from asz_collector.dialects.kit.rows import Row, row_of
from asz_collector.dialects.kit.sections import GrowingSection


class Database:
    """The session as one database holds it. A new generation begins when rows were deleted, and has all that remain."""

    def __init__(self, session: str, source: Source) -> None:
        self._source = source
        self._generation = -1
        self._facts = SessionFacts()
        self._totals: facts.Report | None = None
        self._by_model: dict[str, facts.Report] = {}
        self._system_prompt: Location | None = None
        self._messages: dict[tuple[int, str], list[Message]] = {}
        self._last_key = (-1, "")
        self._appended: list[Message] = []
        self._rewritten = True
        self._context = SessionContext(session)
        self._history, self._transcript = History(()), Transcript(self._context, 0, ())
        self._description, self._conversation, self._unread = GrowingSection(), GrowingSection(), GrowingSection()

    def read(self, unit: Unit) -> None:
        if unit.location.generation != self._generation:
            self._generation, self._by_model, self._rewritten = unit.location.generation, {}, True
            self._unread.reset([])
        row = row_of(unit)
        if row.table == "messages":
            self._read_message(row)
        elif row.table == "sessions":
            self._facts, self._totals = facts.session_facts(row.columns), facts.report_in(row)
        elif row.table == "session_model_usage":
            self._by_model[row.key] = facts.report_in(row)
        elif row.table == SYSTEM_PROMPT:
            self._system_prompt, self._rewritten = row.location, True
        else:
            self._unread.records.append(unread(unit, row.table))

    def _read_message(self, row: Row) -> None:
        key = (len(row.key), row.key)  # Sorts row ids as numbers.
        earlier = self._messages.get(key)
        first_generation = earlier[0].first_generation if earlier else self._generation
        messages = self._messages[key] = messages_in(row, first_generation)
        self._appended += messages
        self._rewritten = self._rewritten or key <= self._last_key
        self._last_key = max(key, self._last_key)

    def sections(self) -> Iterator[Section]:
        reported = facts.reported_usage(self._totals, self._by_model.values())
        self._describe(StreamFacts(usage=reported or None))
        self._transcribe(reports_usage=bool(reported))
        for rank, section in enumerate((self._description, self._unread, self._conversation)):
            yield from section.take_for(self._source, rank)

    def _describe(self, usage: StreamFacts) -> None:
        """Rebuilds all the session's facts each time, since a resumed session no longer has the end that it had."""
        reports = [report for report in (self._totals, *self._by_model.values()) if report]
        self._description.reset(
            [Record(Kind.FACTS, it.location, session_facts=self._facts, stream_facts=usage) for it in reports[:1]]
        )

    def _transcribe(self, *, reports_usage: bool) -> None:
        model = facts.only_model(self._totals, self._by_model.values())
        context = context_of(self._context.session, self._facts, model, reports_usage=reports_usage)
        if self._rewritten or context != self._context or not all(map(self._append, self._appended)):
            self._context = context
            self._transcribe_all()
        self._appended, self._rewritten = [], False

    def _append(self, message: Message) -> bool:
        if entry := self._history.append(message):
            self._conversation.records += self._transcript.records_of(entry)
        return entry is not None

    def _transcribe_all(self) -> None:
        self._history = History([message for key in sorted(self._messages) for message in self._messages[key]])
        self._transcript = Transcript(self._context, self._generation, self._history.entries)
        records = [record for entry in self._history.entries for record in self._transcript.records_of(entry)]
        if prompt := self._system_prompt:
            records.insert(0, Record(Kind.INJECTED, prompt, "system prompt", content=Ref(prompt), name="system prompt"))
        self._conversation.reset(records)
