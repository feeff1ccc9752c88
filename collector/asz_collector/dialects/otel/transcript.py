"""Turns one trace into Records: its facts, a stream for each invocation, and the spans of no known kind."""

import hashlib
from collections import deque

from asz_assembler.records import MAIN, Kind, Record, Score, SessionFacts, StreamFacts, StreamKind
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.dialogue import dialogue
from asz_collector.dialects.otel.invocations import Invocation, Layout
from asz_collector.dialects.otel.operations import position
from asz_collector.dialects.otel.recorder import Trace
from asz_collector.dialects.otel.span_tree import SpanTree
from asz_collector.dialects.telemetry import milliseconds


def transcribe(name: str, tree: SpanTree, scores: dict[str, tuple[Score, ...]], follows_content: bool) -> list[Record]:
    """`scores` are by span. Those of a span that is no step go to the trace's first input."""
    if not tree.top_down:
        return []
    layout = Layout(tree)
    invocations = _all_of(layout)
    trace = Trace(name, layout, _stream_ids(invocations), scores, follows_content)
    records = [_session_facts(tree)]
    for invocation in invocations:
        if invocation.kind is not StreamKind.MAIN:
            records.append(_stream_facts(invocation, trace.streams[invocation]))
        records += dialogue(trace, invocation)
    if scores and (first := next((it for it in records if it.kind in (Kind.INPUT, Kind.RESUME)), None)):
        first.scores += tuple(score for some in scores.values() for score in some)
    return records + [operation.listing for operation in tree.top_down if operation.listing]


def _all_of(layout: Layout) -> list[Invocation]:
    """Parents come before their children."""
    found, waiting = [], deque(layout.outermost)
    while waiting:
        found.append(waiting.popleft())
        waiting.extend(found[-1].children)
    return found


def _stream_ids(invocations: list[Invocation]) -> dict[Invocation, str]:
    """A sub-agent that was paused resumes in a later trace under the same namespace, and so in the same stream."""
    streams: dict[Invocation, str] = {}
    taken: set[str] = set()
    for invocation in invocations:
        if invocation.kind is StreamKind.MAIN:
            streams[invocation] = MAIN
            continue
        by_namespace = invocation.namespace and hashlib.sha256(invocation.namespace.encode()).hexdigest()[:16]
        choices = (by_namespace, invocation.anchor, f"{invocation.first.id}-{len(taken)}")
        streams[invocation] = next(choice for choice in choices if choice and choice not in taken)
        taken.add(streams[invocation])
    return streams


def _session_facts(tree: SpanTree) -> Record:
    operations = sorted(tree.top_down, key=position)
    known = [operation for operation in operations if operation.role is not Role.FOREIGN] or operations
    service = next((operation.service for operation in known if operation.service), None)
    labels = dict.fromkeys(pair for operation in operations for pair in operation.labels)
    facts = SessionFacts(
        repository=service,
        attributes=(("service.name", service), *labels) if service else tuple(labels),
        started=milliseconds(known[0].start_ns),
        conversation=next((operation.conversation for operation in operations if operation.conversation), None),
    )
    return Record(Kind.FACTS, known[0].location, session_facts=facts)


def _stream_facts(invocation: Invocation, stream: str) -> Record:
    first, host = invocation.first, invocation.host
    if invocation.kind is StreamKind.AUXILIARY:
        label = f"Model calls inside {host.name}" if host and host.name else first.name
    else:
        label = invocation.name
    # Once the tool's own span is there, its result names the child.
    facts = StreamFacts(invocation.kind, label, invocation.agent, tool=None if host else invocation.call)
    return Record(Kind.FACTS, first.location, stream=stream, stream_facts=facts)
