"""Converts the public form of a Record, which holds its text, to the assembler's form, which points at it."""

import math
from enum import StrEnum
from typing import Any, TypeVar

from google.protobuf import json_format

from asz_assembler.records import (
    MAIN,
    Category,
    Kind,
    Kinship,
    Origin,
    Outcome,
    Part,
    PartKind,
    Qualification,
    Record,
    Ref,
    Refusal,
    Refuser,
    ReportedUsage,
    Score,
    SessionFacts,
    StreamFacts,
    StreamKind,
    ToolRequest,
    Usage,
    Visit,
)
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content, Edit, Image, Message, Todo
from asz_collector.dialects.kit.decoding import MAX_TIME_MS, count, label, path_of, signature, values_text
from asz_collector.dialects.kit.patches import change_of
from asz_collector.dialects.session_data.lines import Line, lines_of
from asz_proto import record_pb2 as pb

EnumT = TypeVar("EnumT", bound=StrEnum)

_LABELS = ("id", "name", "call", "model", "tool", "child", "group", "branch", "node", "alias")
_FLAGS = ("copied", "replayed", "leading", "opens_run", "rewound", "fetches")


def records_of(line: Line, runtime: str) -> list[Record]:
    """Converts a line.

    A line with a bad field gives a Record without that field, and an unreadable Record that names it.
    """
    records = [_record(line, runtime)] if line.readable else []
    if line.invalid or not line.readable:
        note = f"Not valid: {', '.join(line.invalid)}" if line.invalid else "Not a JSON object"
        records.append(Record(Kind.UNREADABLE, line.location, fingerprint=line.fingerprint, note=label(note)))
    return records


def content_at(unit: Unit, part: str) -> Content:
    index, _, field = part.partition(".")
    for line in lines_of(unit):
        if str(line.index) == index:
            if field == "reason":
                return Content(line.message.refusal.reason)
            contents = {str(number): it.content for number, it in enumerate(line.message.parts)}
            return _content(line.message.sent if field == "sent" else contents.get(field, line.message.content))
    return Content()


def _record(line: Line, runtime: str) -> Record:
    message = line.message
    kind = _enum(Kind, message, "kind") or Kind.UNKNOWN
    content = _ref(line, "content") if message.HasField("content") else None
    parts = tuple(_part(line, number) for number in range(len(message.parts)))
    if kind is Kind.RESPONSE and content and not parts:
        parts, content = (Part(PartKind.TEXT, content),), None
    ignored = f"Unknown fields: {', '.join(line.unknown)}" if line.unknown else ""
    named: dict[str, Any] = {name: label(getattr(message, name)) for name in _LABELS}
    refusal = _refusal(line)
    named |= {name: getattr(message, name) for name in _FLAGS}
    return Record(
        kind,
        line.location,
        parent=(label(message.parent) or "") if message.HasField("parent") else None,
        stream=label(message.stream) or MAIN,
        time=_time(message, "time"),
        content=content,
        usage=_usage(message.usage),
        parts=parts,
        outcome=Outcome.ERROR if refusal else _enum(Outcome, message, "outcome"),
        refusal=refusal,
        # The prefix keeps a key from claiming the history of another runtime.
        shared_key=label(message.shared_key and f"{runtime}/{message.shared_key}"),
        fingerprint=line.fingerprint,
        qualification=_enum(Qualification, message, "qualification") or Qualification.OBSERVED_REPLAYABLE,
        usage_qualification=_enum(Qualification, message, "usage_qualification"),
        duration_ms=count(_optional(message, "duration_ms")),
        sent=_ref(line, "sent") if message.HasField("sent") else None,
        note=label(" ".join(filter(None, (message.note, ignored)))),
        session_facts=_session_facts(message.session_facts) if message.HasField("session_facts") else None,
        stream_facts=_stream_facts(message.stream_facts) if message.HasField("stream_facts") else None,
        visit=_visit(message.visit) if message.HasField("visit") else None,
        scores=tuple(_score(it) for it in message.scores if it.name),
        **named,
    )


def _ref(line: Line, field: str) -> Ref:
    return Ref(line.location, f"{line.index}.{field}")


def _refusal(line: Line) -> Refusal | None:
    refusal = line.message.refusal
    by = _enum(Refuser, refusal, "by")
    return Refusal(by, refusal.inferred, _ref(line, "reason") if refusal.reason else None) if by else None


def _visit(visit: pb.Visit) -> Visit:
    return Visit(visit.stage, visit.branch, visit.branches or 1, visit.attempt or 1)


def _score(score: pb.Score) -> Score:
    value = _optional(score, "value") if math.isfinite(score.value) else None
    return Score(label(score.name) or "", value, label(score.label))


def _part(line: Line, number: int) -> Part:
    part = line.message.parts[number]
    ref = _ref(line, str(number)) if part.HasField("content") else None
    if not part.HasField("request"):
        return Part(_enum(PartKind, part, "kind") or PartKind.TEXT, ref)
    request, content = part.request, _content(part.content)
    summary = ToolRequest(
        label(request.id) or f"{line.location.offset}.{line.index}.{number}",
        label(request.name) or "tool",
        _enum(Category, request, "category") or Category.OTHER,
        signature([content.arguments, content.text, content.command]) if ref else None,
        tuple(filter(None, map(path_of, request.paths or [edit.path for edit in content.edits]))),
        change_of(content.edits),
        label(request.prompt_digest),
    )
    return Part(PartKind.TOOL_REQUEST, ref, summary)


def _content(content: pb.Content) -> Content:
    arguments = json_format.MessageToDict(content.arguments) if content.HasField("arguments") else None
    return Content(
        text=content.text or values_text(arguments) or content.command or None,
        arguments=arguments,
        description=content.description or None,
        command=content.command or None,
        language=content.language or None,
        edits=tuple(
            Edit(it.path, *(_optional(it, name) for name in ("before", "after", "diff"))) for it in content.edits
        ),
        todos=tuple(Todo(it.text, it.status or "pending") for it in content.todos),
        images=tuple(Image(it.media_type, it.base64) for it in content.images),
        messages=tuple(Message(it.role, it.text) for it in content.messages),
    )


def _session_facts(facts: pb.SessionFacts) -> SessionFacts:
    origin, relation = facts.origin, _enum(Kinship, facts.origin, "relation")
    evidence = label(origin.evidence) or "the session's facts"
    parent = label(origin.parent)
    return SessionFacts(
        title=label(facts.title),
        title_rank=facts.title_rank,
        cwd=path_of(facts.cwd),
        repository=path_of(facts.repository),
        branch=label(facts.branch),
        version=label(facts.version),
        started=_time(facts, "started"),
        ended=_time(facts, "ended"),
        end_reason=label(facts.end_reason),
        handed_over=_optional(facts, "handed_over"),
        channel=label(facts.channel),
        archived=_optional(facts, "archived"),
        conversation=label(facts.conversation),
        origin=Origin(relation, evidence, parent, origin.names_chain, origin.needs_handover) if relation else None,
        lineage_unsupported=_optional(facts, "lineage_unsupported"),
        attributes=tuple((label(key) or "", label(it) or "") for key, it in sorted(facts.attributes.items()) if key),
    )


def _stream_facts(facts: pb.StreamFacts) -> StreamFacts:
    reported = tuple(
        ReportedUsage(label(it.model), usage, _time(it, "time"), count(_optional(it, "calls")))
        for it in facts.usage
        if (usage := _usage(it.usage))
    )
    return StreamFacts(
        kind=_enum(StreamKind, facts, "kind"),
        label=label(facts.label),
        role=label(facts.role),
        tool=label(facts.tool),
        group=label(facts.group),
        prompt_digest=label(facts.prompt_digest),
        usage=reported or None,
        alias=label(facts.alias),
    )


def _usage(usage: pb.Usage) -> Usage | None:
    counts: dict[str, Any] = {field.name: count(value) for field, value in usage.ListFields() if field.has_presence}
    terms: dict[str, Any] = {name: label(getattr(usage, name)) for name in ("speed", "tier", "region")}
    return Usage(**counts, **terms, incomplete=usage.incomplete or None, local=usage.local or None) if counts else None


def _enum(members: type[EnumT], message: Any, field: str) -> EnumT | None:
    """Reads an enum field. Returns None if it is unset, or is a number that a later version defines."""
    described = message.DESCRIPTOR.fields_by_name[field].enum_type
    value = described.values_by_number.get(getattr(message, field))
    prefix = described.values[0].name.removesuffix("UNSPECIFIED")
    return members.__members__.get(value.name.removeprefix(prefix)) if value else None


def _optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _time(message: Any, field: str) -> int | None:
    milliseconds: int = getattr(message, field).ToMilliseconds() if message.HasField(field) else -1
    return milliseconds if 0 <= milliseconds < MAX_TIME_MS else None
