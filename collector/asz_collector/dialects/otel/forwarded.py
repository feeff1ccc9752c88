"""Reads the spans that another asz forwarded. They are assembled already, so each one says which step it is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from asz_assembler.facts import MAX_ATTRIBUTES
from asz_assembler.model import Ending, TalkKind
from asz_assembler.records import (
    MAIN,
    Kind,
    Outcome,
    Part,
    PartKind,
    Qualification,
    Record,
    Refusal,
    Refuser,
    ReportedUsage,
    Score,
    Section,
    SessionFacts,
    StreamFacts,
    StreamKind,
    ToolRequest,
    Usage,
    Visit,
)
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.usage import usage_from_fields
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import GEN_AI
from asz_collector.dialects.otel.labels import labels_of
from asz_collector.dialects.otel.operations import Given, Operation
from asz_collector.dialects.otel.reduction import operation_of
from asz_collector.dialects.telemetry import Span, milliseconds

EnumT = TypeVar("EnumT", bound=StrEnum)

ORIGIN = "asz.origin"  # On the resource: the ids of the stores that the spans have passed through.
TALK_ATTRIBUTE = "asz.attribute."  # Before the key of each attribute of a Talk.
USAGE = "asz.usage."  # Before each field of `Usage` that the conventions have no name for.
USAGE_ATTRIBUTES = {
    "input": "gen_ai.usage.input_tokens",  # Includes the cached tokens.
    "output": "gen_ai.usage.output_tokens",
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_creation.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}

_OUTCOMES = {Ending.FINISHED: Outcome.OK, Ending.FAILED: Outcome.ERROR, Ending.WAITING: Outcome.PAUSED}
_NO_TEXT = "The text was not forwarded. To send it, set `content: true` on the destination."
_FIRST, _LAST = -1, 1 << 62


class SpanKind(StrEnum):
    """The values of the attribute `asz.kind`."""

    TALK = auto()
    MODEL_CALL = auto()
    MODEL_ERROR = auto()
    TOOL = auto()
    NODE = auto()
    COMPACTION = auto()
    USAGE = auto()  # What a runtime reports for a whole stream, beyond what was sent before.
    SCORE = auto()


class _Placed(NamedTuple):
    number: int  # Of its step within its stream.
    span: str
    record: Record


class _Report(NamedTuple):
    operation: Operation
    usage: ReportedUsage


class ForwardedReader:
    """Reads forwarded spans into a section for each trace (a Talk with its sub-agents), and one for reported usage."""

    def __init__(self, thread: str) -> None:
        self._thread = thread
        self._traces: defaultdict[str, list[_Placed]] = defaultdict(list)
        self._starts: dict[str, int] = {}
        self._scored: defaultdict[str, list[Operation]] = defaultdict(list)
        self._reported: defaultdict[str, list[_Report]] = defaultdict(list)
        self._changed: set[str] = set()
        self._has_new_usage = False

    def read(self, unit: Unit, span: Span) -> None:
        # A fork that goes on within an inherited Talk adds its spans to the trace of the original.
        if not self._thread.endswith(str(span.attributes.get("gen_ai.conversation.id"))):
            return
        step = _Step(span, operation_of(unit, span, (), GEN_AI))
        self._changed.add(span.trace_id)
        self._starts[span.trace_id] = min(span.start_ns, self._starts.get(span.trace_id, span.start_ns))
        if step.kind is SpanKind.SCORE:
            self._scored[span.trace_id].append(step.operation)
        elif step.kind is SpanKind.USAGE and (usage := step.usage()):
            calls, time = count(span.attributes.get("asz.usage.calls")), milliseconds(span.end_ns)
            reported = ReportedUsage(step.operation.name, usage, time, calls)
            self._reported[step.stream].append(_Report(step.operation, reported))
            self._has_new_usage = True
        else:
            self._traces[span.trace_id] += (_Placed(number, span.id, record) for number, record in step.records())

    def sections(self) -> Iterable[Section]:
        changed, self._changed = self._changed, set()
        sections = [Section(f"{name}/asz", (self._starts[name], name), self._records(name), True) for name in changed]
        if self._has_new_usage:
            self._has_new_usage = False
            sections.append(Section("reported usage", ("~",), list(self._usage_facts()), replaces=True))
        return sections

    def _records(self, trace: str) -> list[Record]:
        scores: defaultdict[str | None, list[Score]] = defaultdict(list)
        for operation in sorted(self._scored.get(trace, ()), key=lambda it: (it.start_ns, it.id)):
            scores[operation.parent] += [evaluation.score for evaluation in operation.evaluations]
        records = []
        for _, span, record in sorted(self._traces[trace], key=lambda it: (it.number, it.span)):
            is_request = record.parts and record.parts[0].request
            takes_scores = span in scores and record.kind is not Kind.FACTS and not is_request
            records.append(replace(record, scores=tuple(scores.pop(span))) if takes_scores else record)
        return records

    def _usage_facts(self) -> Iterator[Record]:
        for stream, reports in sorted(self._reported.items()):
            reports.sort(key=lambda it: (it.operation.end_ns, it.operation.id))
            facts = StreamFacts(usage=tuple(it.usage for it in reports))
            yield Record(Kind.FACTS, reports[0].operation.location, stream=stream, stream_facts=facts)


class _Step:
    """The Records of one span."""

    def __init__(self, span: Span, operation: Operation) -> None:
        self._span, self._get, self.operation = span, span.attributes.get, operation
        self.kind = self._member(SpanKind, "asz.kind")
        self.stream = label(self._get("asz.stream")) or MAIN
        is_measured = not self._get("asz.duration.estimated")
        self._duration = span.duration_ms if is_measured else None
        self._outcome = self._member(Outcome, "asz.outcome")
        self._error = operation.ref(Piece.EXCEPTION) if span.status_message else None

    def records(self) -> Iterator[tuple[int, Record]]:
        if self.kind is SpanKind.TALK:
            yield from self._talk()
        else:
            yield from ((count(self._get("asz.step.number")) or 0, record) for record in self._step())

    def usage(self) -> Usage | None:
        values = {name: self._get(USAGE_ATTRIBUTES.get(name, USAGE + name)) for name in Usage.__struct_fields__}
        usage = usage_from_fields(values)
        if usage is None or usage.input is None:
            return usage
        return replace(usage, input=max(usage.input - (usage.cache_read or 0) - (usage.cache_write or 0), 0))

    def _talk(self) -> Iterator[tuple[int, Record]]:
        span, operation = self._span, self.operation
        stated = (
            (key.removeprefix(TALK_ATTRIBUTE), it)
            for key, it in span.attributes.items()
            if key.startswith(TALK_ATTRIBUTE)
        )
        attributes = tuple(dict.fromkeys(labels_of(span, (ORIGIN, "asz.runtime"), stated)))[:MAX_ATTRIBUTES]
        project = label(self._get("asz.project"))
        facts = SessionFacts(repository=project, attributes=attributes, started=span.start_ms)
        yield _FIRST, Record(Kind.FACTS, operation.location, session_facts=facts)
        if self.stream != MAIN:
            kind, role = self._member(StreamKind, "asz.stream.kind"), label(self._get("gen_ai.agent.name"))
            described = StreamFacts(kind, role, role, tool=span.parent if self._get("asz.started_by_tool") else None)
            yield _FIRST, Record(Kind.FACTS, operation.location, stream=self.stream, stream_facts=described)
        opening = {TalkKind.COMMAND: Kind.COMMAND, TalkKind.UNATTRIBUTED: Kind.INJECTED}
        kind_of_talk = self._member(TalkKind, "asz.talk.kind") or TalkKind.PROMPT
        fields: dict[str, Any] = {"content": operation.prompt, "attributes": attributes, "run_ms": self._duration}
        if operation.prompt is None:
            fields |= {"note": _NO_TEXT, "qualification": Qualification.UNAVAILABLE}
        yield _FIRST, self._record(opening.get(kind_of_talk, Kind.INPUT), at_end=False, **fields)
        ending = Ending.FAILED if span.failed else self._member(Ending, "asz.talk.ending")
        reply = operation.ref(Piece.TEXT) if operation.reply else None
        yield _LAST, self._record(Kind.ENDING, outcome=_OUTCOMES.get(ending) if ending else None, content=reply)

    def _step(self) -> Iterator[Record]:
        operation, rethrown = self.operation, self._get("asz.rethrown") is True
        if self.kind is SpanKind.MODEL_CALL:
            parts = tuple(part for part in (operation.reply.parts if operation.reply else ()) if not part.request)
            yield self._record(
                Kind.RESPONSE,
                call=operation.id,
                model=operation.name,
                usage=self.usage(),
                usage_qualification=self._member(Qualification, "asz.usage.qualification"),
                parts=parts,
                sent=operation.sent,
                duration_ms=self._duration,
            )
        elif self.kind is SpanKind.MODEL_ERROR:
            yield self._record(Kind.API_ERROR, model=operation.name, content=self._error, duration_ms=self._duration)
        elif self.kind is SpanKind.COMPACTION:
            yield self._record(Kind.BOUNDARY)
        elif self.kind is SpanKind.NODE:
            numbers = [count(self._get(f"asz.node.{name}")) or 0 for name in Visit.__struct_fields__]
            fields: dict[str, Any] = {"outcome": self._outcome, "duration_ms": self._duration, "rethrown": rethrown}
            name = label(self._span.name)
            yield self._record(Kind.NODE, at_end=False, name=name, visit=Visit(*numbers), content=self._error, **fields)
        elif self.kind is SpanKind.TOOL:
            yield from self._tool(rethrown)

    def _tool(self, rethrown: bool) -> Iterator[Record]:
        operation, refuser = self.operation, self._member(Refuser, "asz.refused_by")
        arguments = None if operation.given is Given.UNKNOWN else operation.ref(Piece.ARGUMENTS)
        request = ToolRequest(operation.id, operation.name or "tool", signature=operation.signature)
        parts = (Part(PartKind.TOOL_REQUEST, arguments, request),)
        has_result = "gen_ai.tool.call.result" in self._span.attributes
        result: dict[str, Any] = {
            "name": operation.name,
            "content": operation.ref(Piece.RESULT) if has_result else None,
            "outcome": self._outcome,
            "refusal": Refusal(refuser) if refuser else None,
            "duration_ms": self._duration,
            "rethrown": rethrown,
        }
        if call := label(self._get("asz.requested_by")):
            yield self._record(Kind.RESPONSE, at_end=False, call=call, parts=parts)
        if self._get("asz.inner_tool"):
            yield self._record(Kind.INNER_TOOL, tool=self._span.parent, parts=parts, **result)
        elif self._outcome:
            yield self._record(Kind.TOOL_RESULT, tool=operation.id, **result)

    def _record(self, kind: Kind, *, at_end: bool = True, **fields: Any) -> Record:
        span = self._span
        return Record(
            kind,
            self.operation.location,
            id=f"{span.trace_id}:{span.id}:{kind}",
            stream=self.stream,
            time=milliseconds(span.end_ns if at_end else span.start_ns),
            branch=label(self._get("vcs.ref.head.name")),
            node=label(self._get("asz.node")),
            **fields,
        )

    def _member(self, members: type[EnumT], key: str) -> EnumT | None:
        """Reads an enum attribute. Returns None if it is unset, or is a value that a later version defines."""
        return members.__members__.get(str(self._get(key)).upper())
