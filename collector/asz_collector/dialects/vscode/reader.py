"""Keeps the newest version of each request of a chat, and merges the spans of its trace into it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Location, Record, Section, SessionFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.kit.decoding import count, epoch_ms, label, path_of
from asz_collector.dialects.kit.lines import unread
from asz_collector.dialects.kit.revisions import Revisions
from asz_collector.dialects.kit.rows import Row, row_of
from asz_collector.dialects.telemetry import TRACE, span_of
from asz_collector.dialects.vscode import spans
from asz_collector.dialects.vscode.requests import Request, request_of
from asz_collector.dialects.vscode.spans import BACKGROUND, MODEL, Operation
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY

_NEWEST_VERSION = 3
# How long after a request its trace may begin, while the request has not ended.
_START_WITHIN_MS = 60_000


class _File:
    """A chat's document or log, in one workspace."""

    def __init__(self, source: Source) -> None:
        self.is_log, self.generation = source.kind == "log", 0
        self.created: int | None = None
        self.requests: dict[str, tuple[int, Request]] = {}  # Each with the generation that last held it.
        self.others: dict[str, list[Record]] = {}

    def read(self, unit: Unit) -> None:
        if unit.location.generation != self.generation:
            self.generation, self.others = unit.location.generation, {}
        row = row_of(unit)
        if row.table == "request":
            request = request_of(row)
            self.requests[request.id] = self.generation, request
        elif row.table == "session":
            self.created = epoch_ms(row.columns.get("creationDate"))
            self.others[row.key] = list(self._describe(row, unit))
        else:
            kind = row.table
            if kind == "line":
                change = count(row.columns.get("change"))
                kind = None if change is None else f"change of kind {change}"
            self.others[row.key or str(unit.location.offset)] = [unread(unit, kind)]

    def _describe(self, row: Row, unit: Unit) -> Iterator[Record]:
        title, cwd = label(row.columns.get("customTitle")), path_of(row.columns.get("cwd"))
        facts = SessionFacts(title=title, title_rank=1, cwd=cwd, started=self.created)
        yield Record(Kind.FACTS, row.location, session_facts=facts)
        if (version := count(row.columns.get("version")) or 0) > _NEWEST_VERSION:
            yield unread(unit, f"format version {version}")

    @property
    def rank(self) -> tuple[bool, int]:
        """Ranks the files.

        The editor leaves the document behind when it starts a log, and a copy when a workspace is renamed.
        """
        return self.is_log, max((it.time or 0 for _, it in self.requests.values()), default=0)


class _Talk(NamedTuple):
    request: Request
    is_rewound: bool
    is_copied: bool


class ChatReader:
    def __init__(self) -> None:
        self._files: dict[int, _File] = {}
        self._traces: defaultdict[str, dict[str, Operation]] = defaultdict(dict)
        self._unreadable: list[Location] = []
        self._revisions = Revisions()

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            if source.shape != SHAPE_TELEMETRY:
                self._files.setdefault(source.id, _File(source)).read(unit)
            elif source.kind != TRACE:
                return  # The log records only repeat the spans.
            elif span := span_of(unit):
                self._traces[source.name].setdefault(span.id, spans.operation_of(span, unit.location))
            else:
                self._unreadable.append(unit.location)

    def sections(self) -> Iterable[Section]:
        return list(self._revisions.changes(self._all_sections()))

    def _all_sections(self) -> Iterator[Section]:
        files = [self._files[key] for key in sorted(self._files, key=lambda key: (self._files[key].rank, key))]
        others = [record for file in files for records in file.others.values() for record in records]
        yield Section("chat", (0, 0, 0), others + [Record(Kind.UNREADABLE, it) for it in sorted(self._unreadable)])
        talks = _talks_in(files)
        measured: defaultdict[str, dict[str, Operation]] = defaultdict(dict)
        for name, trace in sorted(self._traces.items()):
            if request := _request_of(trace, [talk.request for talk in talks]):
                measured[request.id] |= trace
            else:
                records = [it for stream in spans.streams_of(trace).items() for it in spans.records_of(*stream)]
                yield Section(f"trace/{name}", (1, min(it.start or 0 for it in trace.values()), 0), records)
        for request, is_rewound, is_copied in talks:
            records = _merged(request, measured[request.id]) if request.id in measured else request.records
            if is_rewound or is_copied:
                records = [replace(it, rewound=is_rewound, copied=is_copied) for it in records]
            yield Section(f"request/{request.id}", (1, request.time or 0, request.position), records)


def _talks_in(files: list[_File]) -> list[_Talk]:
    """Returns the Talks.

    The last file is the one that the editor writes now, and what it no longer holds was undone.
    """
    talks = {}
    for file in files:
        for generation, request in file.requests.values():
            is_gone = generation < file.generation or file is not files[-1]
            is_copied = request.time is not None and request.time < (file.created or 0)
            talks[request.id] = _Talk(request, is_gone or request.removed, is_copied)
    return list(talks.values())


def _request_of(trace: dict[str, Operation], requests: list[Request]) -> Request | None:
    """Matches a trace to its request, by response id once the request has ended, and until then by time."""
    own = [it for it in trace.values() if it.is_in_chat]
    responses, start = {it.response_id for it in own if it.response_id}, min((it.start or 0 for it in own), default=0)
    named = (it for it in requests if it.response_id in responses)
    running = (it for it in requests if it.time and it.time <= start <= (it.ended or it.time + _START_WITHIN_MS))
    return next(named, None) or max(running, key=lambda it: it.time or 0, default=None)


def _merged(request: Request, trace: dict[str, Operation]) -> list[Record]:
    """Merges a trace into a request.

    The n-th model call is the n-th round, and its usage replaces the chat's coarser one.
    """
    streams = spans.streams_of(trace)
    main = streams.pop(MAIN, [])
    measured = [it for it in main if it.kind == MODEL and (it.usage or not it.failed)]
    has_children = bool(streams.keys() - {BACKGROUND})
    records = [it for it in request.records if it.stream == MAIN or not has_children]
    calls = list(dict.fromkeys(it.call for it in records if it.call and it.stream == MAIN))
    by_call = dict(zip(calls, measured, strict=False))
    tools = {it.request.id: it for it in main if it.request}
    merged = []
    for original in records:
        record = original
        if record.usage and measured:
            record = replace(record, usage=None if record.call in by_call else request.last_call, note=None)
        if record.call and (span := by_call.get(record.call)):
            fields: dict[str, Any] = {
                "call": record.call,
                "model": span.model or record.model,
                "shared_key": record.shared_key,
            }
            if record.id == record.call:
                merged.append(span.record(Kind.RESPONSE, usage=span.usage, duration_ms=span.duration_ms, **fields))
            record = replace(record, model=fields["model"], note=None, time=span.end)
        elif record.kind is Kind.TOOL_RESULT and (span := tools.get(record.tool or "")):
            record = replace(record, time=span.end, duration_ms=span.duration_ms)
        merged.append(record)
    # Calls that the chat has not saved yet, or never will because the request was cancelled.
    if unsaved := measured[len(calls) :]:
        merged += spans.records_of(MAIN, main[main.index(unsaved[0]) :])
    return merged + [it for stream in streams.items() for it in spans.records_of(*stream)]
