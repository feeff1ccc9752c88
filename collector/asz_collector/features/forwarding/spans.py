"""Decides which steps of a Talk become spans, with their parents and their times."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from asz_assembler.model import Ending, Step, StepKind
from asz_assembler.records import ReportedUsage
from asz_collector.dialects.otel.forwarded import SpanKind
from asz_collector.features.forwarding.structure import Place, SessionStructure, StoredStep, StoredTalk
from asz_collector.store.sql import AnyRow

_KINDS = {
    StepKind.MODEL_CALL: SpanKind.MODEL_CALL,
    StepKind.API_ERROR: SpanKind.MODEL_ERROR,
    StepKind.TOOL: SpanKind.TOOL,
    StepKind.AGENT_CALL: SpanKind.TOOL,
    StepKind.NODE: SpanKind.NODE,
    StepKind.BOUNDARY: SpanKind.COMPACTION,
}
_SENT_TO_MODEL = (StepKind.INPUT, StepKind.NOTIFICATION, StepKind.SUMMARY, StepKind.TOOL, StepKind.AGENT_CALL)


@dataclass(slots=True)
class WorkSpan:
    """A span before it is encoded. It points at its text, and holds none."""

    kind: SpanKind
    id: int
    parent: int | None
    place: Place
    talk: StoredTalk
    start: int
    end: int
    is_measured: bool = False
    failed: bool = False
    failure: str | None = None  # Its kind, on the one span that a failure is counted on.
    cost: int | None = None
    step: Step | None = None
    requested_by: int | None = None  # The span of the model call that asked for a tool.
    new_messages: Sequence[Step] = ()  # What a model call was sent since the call before.
    written: Sequence[Step] = ()  # A model call's text, thinking and tool requests.
    reported: ReportedUsage | None = None
    score: AnyRow | None = None


def span_kind(step: Step) -> SpanKind | None:
    """Returns the kind of a step's span, if it has one. A node that starts a sub-agent is not a tool."""
    return None if step.kind is StepKind.AGENT_CALL and step.request is None else _KINDS.get(step.kind)


def talk_span(session: SessionStructure, talk: StoredTalk) -> WorkSpan:
    place, described = session.place(talk), talk.talk
    start = described.started or described.ended or session.row.last_activity or session.row.changed_at
    end = max(described.ended or 0, start + (described.duration_ms or 0))
    is_measured = described.duration_ms is not None and abs(end - start - described.duration_ms) <= 1
    failed = talk.failed or described.ending is Ending.FAILED
    return WorkSpan(SpanKind.TALK, place.span, place.parent, place, talk, start, end, is_measured, failed)


def step_spans(session: SessionStructure, root: WorkSpan, steps: Sequence[StoredStep]) -> Iterator[WorkSpan]:
    """Yields the spans of a Talk's steps, which are given in order."""
    written: defaultdict[int | None, list[Step]] = defaultdict(list)
    for stored in steps:
        if stored.step.within is None:
            written[stored.step.call].append(stored.step)
    nodes: dict[str | None, int] = {}
    new_messages: list[Step] = []
    latest = root.start
    for stream, step, cost, failed, failure in steps:
        if (kind := span_kind(step)) and not step.inherited:
            start, end = _times(step, latest, written[step.seq])
            span_id, parent = session.span_id(stream, step), nodes.get(step.node, root.id)
            span = WorkSpan(kind, span_id, parent, root.place, root.talk, start, end, step=step, cost=cost)
            span.is_measured, span.failed, span.failure = step.duration_ms is not None, failed, failure
            if kind is SpanKind.NODE:
                span.parent, nodes[step.name] = root.id, span_id
            elif kind is SpanKind.MODEL_CALL:
                span.new_messages, span.written = new_messages, written[step.seq]
            elif step.within is not None:
                span.parent = session.span_id(stream, session.step_at(stream, step.within).step)
            elif step.call is not None:
                span.requested_by = session.span_id(stream, session.step_at(stream, step.call).step)
            yield span
        if step.kind is StepKind.MODEL_CALL:
            new_messages = []
        elif step.kind in _SENT_TO_MODEL and step.within is None:
            new_messages.append(step)
        latest = step.result_time or step.time or latest


def _times(step: Step, before: int, written: Sequence[Step]) -> tuple[int, int]:
    """Returns a span's start and end.

    Without a measured duration, a model call begins when the step before it ended.
    """
    time = step.time or before
    if step.kind is StepKind.NODE:
        return time, time + (step.duration_ms or 0)
    end = max([step.result_time or time, *(it.time or 0 for it in written if it.request is None)])
    if step.duration_ms is not None:
        return max(end - step.duration_ms, 1), end
    return min(before if step.kind is StepKind.MODEL_CALL else time, end), end
