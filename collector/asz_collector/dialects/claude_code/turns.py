"""Reconstructs a session from its telemetry alone, one section for each turn, while none of its files is stored."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import (
    MAIN,
    Kind,
    Part,
    PartKind,
    Qualification,
    Record,
    Section,
    SessionFacts,
    StreamFacts,
    StreamKind,
)
from asz_collector.dialects.claude_code.signals import SIDE_CALLS, Event, Signal
from asz_collector.dialects.kit.decoding import MAX_TIME_MS, looks_unique

NO_PROMPT = "Set OTEL_LOG_USER_PROMPTS=1 to record prompts."
NO_REPLY = "Set OTEL_LOG_ASSISTANT_RESPONSES=1 to record replies."
NO_OUTPUT = "A tool's output is only in the session's files."
NO_ARGUMENTS = f"Set OTEL_LOG_TOOL_DETAILS=1 to record arguments. {NO_OUTPUT}"


class Turns:
    def __init__(self) -> None:
        self._signals: dict[str, list[Signal]] = defaultdict(list)
        self._changed: set[str] = set()
        self._given: set[str] = set()

    def add(self, signal: Signal) -> None:
        self._signals[signal.turn].append(signal)
        self._changed.add(signal.turn)

    def take_sections(self) -> list[Section]:
        changed, self._changed = sorted(self._changed), set()
        self._given.update(changed)
        return [self._section(turn, list(_Turn(self._signals[turn]).records())) for turn in changed]

    def withdraw(self) -> list[Section]:
        """Empties the sections returned so far, since the files have the same and more."""
        sections = [self._section(turn, []) for turn in sorted(self._given)]
        for collection in (self._signals, self._changed, self._given):
            collection.clear()
        return sections

    def _section(self, turn: str, records: list[Record]) -> Section:
        began = min(signal.time for signal in self._signals[turn])
        return Section(f"turn/{turn}", (began,), records, replaces=True)


class _Turn:
    def __init__(self, signals: list[Signal]) -> None:
        signals = sorted(signals, key=lambda signal: (signal.time, signal.location))
        events: dict[tuple[Event, str], list[Signal]] = defaultdict(list)
        for signal in signals:
            events[signal.event, signal.key].append(signal)
        self._events = [_merged(same) for same in events.values()]
        self._tool_of_span = {it.span: it.key for it in signals if it.span and it.event is Event.TOOL}
        self._calls = {event.key: event for event in self._events if event.event is Event.CALL}
        self._latest: dict[str, Signal] = {}  # The call of each stream.

    def records(self) -> Iterator[Record]:
        first = self._events[0]
        facts = SessionFacts(version=first.version, started=first.time or None)
        if first.kind is Kind.INPUT and first.time:
            # A rank that falls with time leaves the title to the first prompt of all turns.
            facts = replace(facts, title=first.title, title_rank=MAX_TIME_MS - first.time)
        yield Record(Kind.FACTS, first.location, session_facts=facts)
        for event in self._events:
            match event.event:
                case Event.PROMPT:
                    yield self._prompt(event)
                case Event.CALL:
                    yield from self._call(event)
                case Event.REPLY if call := self._call_of(event):
                    note = None if event.content else NO_REPLY
                    yield _fragment(event, call, Part(PartKind.TEXT, event.content), note)
                case Event.TOOL:
                    yield from self._tool(event)
                case Event.FAILURE:
                    yield _record(Kind.API_ERROR, event, event.stream, content=event.content, model=event.model)

    def _prompt(self, prompt: Signal) -> Record:
        if prompt.kind is Kind.NOTIFICATION:
            return _record(Kind.NOTIFICATION, prompt, MAIN, content=prompt.content, opens_run=True)
        is_local = prompt.kind is Kind.COMMAND and all((it.stream or MAIN) != MAIN for it in self._calls.values())
        record = _record(Kind.COMMAND if is_local else Kind.INPUT, prompt, MAIN, content=prompt.content)
        record.note = None if prompt.content else NO_PROMPT
        record.shared_key = prompt.message if prompt.message and looks_unique(prompt.message) else None
        return record

    def _call(self, call: Signal) -> Iterator[Record]:
        stream = call.stream or MAIN
        if stream not in self._latest and stream != MAIN:
            facts = StreamFacts(role=call.role, tool=self._tool_of_span.get(call.within or ""))
            if stream == SIDE_CALLS:
                facts = StreamFacts(StreamKind.AUXILIARY, "Side calls")
            yield Record(Kind.FACTS, call.location, stream=stream, stream_facts=facts)
        self._latest[stream] = call
        yield replace(_fragment(call, call), usage=call.usage, duration_ms=call.duration_ms)

    def _tool(self, tool: Signal) -> Iterator[Record]:
        call = self._call_of(tool)
        if call is None or tool.tool is None:
            return
        request = Part(PartKind.TOOL_REQUEST, tool.arguments, replace(tool.tool, id=tool.key))
        yield _fragment(tool, call, request)
        if tool.outcome:
            result = _record(Kind.TOOL_RESULT, tool, call.stream, tool=tool.key, outcome=tool.outcome)
            result.refusal = tool.refusal
            result.id, result.content, result.duration_ms = f"result/{tool.key}", tool.content, tool.duration_ms
            result.time = result.time and result.time + (tool.duration_ms or 0)
            result.note = NO_OUTPUT if tool.arguments else NO_ARGUMENTS
            yield result

    def _call_of(self, event: Signal) -> Signal | None:
        """Returns an event's model call, or None until that is reported.

        An event that names none belongs to the latest.
        """
        return self._calls.get(event.request) if event.request else self._latest.get(event.stream or MAIN)


def _merged(signals: list[Signal]) -> Signal:
    """Merges the signals of one event.

    It is placed at the earliest one, and log records are preferred as they say most.
    """
    best_first = sorted(signals, key=lambda signal: (signal.arguments is None, signal.is_span))
    fields = {
        name: next((value for signal in best_first if (value := getattr(signal, name)) is not None), None)
        for name in Signal.__struct_fields__
    }
    return replace(signals[0], **{**fields, "time": signals[0].time})


def _fragment(event: Signal, call: Signal, part: Part | None = None, note: str | None = None) -> Record:
    unique = call.message if call.message and looks_unique(call.message) else None
    record = _record(Kind.RESPONSE, event, call.stream, call=call.key, model=call.model, shared_key=unique, note=note)
    record.parts = (part,) if part else ()
    if event is not call and event.request is None:
        record.qualification = Qualification.PROPOSED
    return record


def _record(kind: Kind, event: Signal, stream: str | None, **fields: Any) -> Record:
    name = f"{event.event.name.lower()}/{event.key}"
    return Record(kind, event.location, name, stream=stream or MAIN, time=event.time or None, **fields)
