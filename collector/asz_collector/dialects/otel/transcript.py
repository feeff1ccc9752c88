"""Turns one trace into Records: its facts, a stream for each invocation, and the spans of no known kind."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator

from msgspec.structs import replace

from asz_assembler.facts import MAX_ATTRIBUTES
from asz_assembler.records import MAIN, Kind, Outcome, Record, Score, SessionFacts, StreamFacts, StreamKind
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.dialogue import dialogue
from asz_collector.dialects.otel.invocations import Invocation, Layout
from asz_collector.dialects.otel.labels import Labels
from asz_collector.dialects.otel.nodes import is_node
from asz_collector.dialects.otel.operations import Given, Operation, position
from asz_collector.dialects.otel.recorder import Trace
from asz_collector.dialects.otel.span_tree import SpanTree
from asz_collector.dialects.otel.trace_parts import Progress
from asz_collector.dialects.telemetry import milliseconds

EMBEDDINGS = "embeddings-"  # How the ids of their streams begin.


def transcribe(
    name: str,
    tree: SpanTree,
    scores: dict[str, tuple[Score, ...]],
    follows_content: bool,
    progress: dict[str, Progress],
) -> list[Record]:
    """Returns a trace's Records. `scores` are by span, and those of a span that is not a step go to the first input.

    `progress` is that of the earlier parts of the trace, and is updated.
    """
    if not tree.top_down:
        return []
    layout = Layout(tree)
    invocations = _all_of(layout)
    trace = Trace(
        name,
        layout,
        _stream_ids(invocations),
        scores,
        follows_content,
        _rethrowing(tree, invocations),
        dict(progress),
        progress,
    )
    records, labels = [_session_facts(tree)], _labels_by_turn(layout, invocations)
    for invocation in invocations:
        if invocation.kind is not StreamKind.MAIN:
            records.append(_stream_facts(invocation, trace.streams[invocation]))
        own = list(dialogue(trace, invocation))
        if own and own[0].kind in (Kind.INPUT, Kind.RESUME):
            _describe_talk(own[0], invocation, labels[invocation], tree)
        records += own
    records += _embeddings(name, layout.embeddings)
    if scores and (first := next((it for it in records if it.kind in (Kind.INPUT, Kind.RESUME)), None)):
        first.scores += tuple(score for some in scores.values() for score in some)
    return records + list(_listings(tree))


def _all_of(layout: Layout) -> list[Invocation]:
    """Returns every invocation, with parents before their children."""
    found, waiting = [], deque(layout.outermost)
    while waiting:
        found.append(waiting.popleft())
        waiting.extend(found[-1].children)
    return found


def _stream_ids(invocations: list[Invocation]) -> dict[Invocation, str]:
    """Names the streams.

    A paused sub-agent resumes in a later trace under the same namespace, and so in the same stream.
    """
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


def _rethrowing(tree: SpanTree, invocations: list[Invocation]) -> set[str]:
    """Finds the spans that only passed an exception on.

    It fails every span on its way, but the innermost is the cause.
    """
    graphs = {invocation.graph.id for invocation in invocations if invocation.graph}
    found: set[str] = set()
    for cause in (operation for operation in tree.top_down if operation.outcome is Outcome.ERROR):
        if cause.role in (Role.MODEL, Role.TOOL) or cause.id in graphs or is_node(tree, cause):
            for above in tree.ancestors(cause):
                if above.id in found:
                    break
                is_same = None in (above.exception, cause.exception) or above.exception == cause.exception
                if above.outcome is Outcome.ERROR and is_same:
                    found.add(above.id)
    return found


def _session_facts(tree: SpanTree) -> Record:
    operations = sorted(tree.top_down, key=position)
    known = _known(operations)
    facts = SessionFacts(
        repository=_service(known),
        attributes=_labels(operations),
        started=milliseconds(known[0].start_ns),
        conversation=next((operation.conversation for operation in operations if operation.conversation), None),
    )
    return Record(Kind.FACTS, known[0].location, session_facts=facts)


def _known(operations: list[Operation]) -> list[Operation]:
    return [operation for operation in operations if operation.role is not Role.FOREIGN] or operations


def _service(operations: list[Operation]) -> str | None:
    return next((operation.service for operation in operations if operation.service), None)


def _labels(operations: list[Operation]) -> Labels:
    service = _service(_known(operations))
    labels = dict.fromkeys(pair for operation in operations for pair in operation.labels)
    return tuple(dict.fromkeys((("service.name", service), *labels)) if service else labels)[:MAX_ATTRIBUTES]


def _labels_by_turn(layout: Layout, invocations: list[Invocation]) -> dict[Invocation, Labels]:
    """Returns each turn's labels: those of its own spans, and of spans that belong to no turn, such as the app's own.

    Its sub-agents have the same.
    """
    turn_of: dict[Invocation, Invocation] = {}
    members: defaultdict[Invocation, list[Operation]] = defaultdict(list)
    for invocation in invocations:
        turn = turn_of[invocation] = turn_of[invocation.parent] if invocation.parent else invocation
        members[turn] += invocation.first, *invocation.chains, *invocation.work
    placed = {operation.id for operations in members.values() for operation in operations}
    shared = {it.labels: it for it in reversed(layout.tree.top_down) if it.labels and it.id not in placed}
    labels = {turn: _labels(sorted([*own, *shared.values()], key=position)) for turn, own in members.items()}
    return {invocation: labels[turn] for invocation, turn in turn_of.items()}


def _describe_talk(opening: Record, turn: Invocation, labels: Labels, tree: SpanTree) -> None:
    opening.attributes = labels
    if (graph := turn.graph) is None:
        if turn.work and (turn.first.parent is None or tree.parent(turn.first)):
            opening.run_ms = milliseconds(max(0, max(it.end_ns for it in turn.work) - turn.first.start_ns)) or 0
        return
    opening.run_ms = graph.duration_ms
    if graph.given is Given.PROMPT:
        opening.graph_input = graph.ref(Piece.GRAPH_INPUT, _input_field(graph, turn))
    if graph.returned:
        opening.graph_output = graph.ref(Piece.GRAPH_OUTPUT)


def _input_field(graph: Operation, turn: Invocation) -> str | None:
    """Finds the name of a one-text state, which OpenInference omits but the result or a failed node may still have."""
    if graph.input_digest is None or not (graph.instrumentation and graph.instrumentation.has_breakpoints):
        return None
    states = (graph.returned and graph.returned.field_of, *(chain.input_fields for chain in turn.chains))
    return next(filter(None, (fields.get(graph.input_digest) for fields in states if fields)), None)


def _embeddings(trace: str, calls: list[Operation]) -> Iterator[Record]:
    """Yields embedding calls in an auxiliary stream, since they cost money but are not part of the dialogue."""
    stream = EMBEDDINGS + trace[:16]
    if calls:
        facts = StreamFacts(StreamKind.AUXILIARY, "Embeddings")
        yield Record(Kind.FACTS, calls[0].location, stream=stream, stream_facts=facts)
    for call in sorted(calls, key=position):
        yield Record(
            Kind.RESPONSE,
            call.location,
            id=f"{trace}:{call.id}:{Kind.RESPONSE}",
            stream=stream,
            time=milliseconds(call.end_ns),
            call=call.id,
            model=call.name,
            usage=call.usage,
            duration_ms=call.duration_ms,
            node=call.node,
            attributes=_labels([call]),
        )


def _listings(tree: SpanTree) -> Iterator[Record]:
    """Yields the listed spans.

    One that looks like a model call is not one if it is around or inside a call that was read.
    """
    listed = [(operation, operation.listing) for operation in tree.top_down if operation.listing]
    explained: set[str] = set()
    if any(listing.kind is Kind.UNREADABLE for _, listing in listed):
        for operation in tree.top_down:
            if operation.role in (Role.MODEL, Role.EMBEDDING) or operation.parent in explained:
                explained.add(operation.id)
        explained |= tree.above_any(operation for operation in tree.top_down if operation.id in explained)
    for operation, listing in listed:
        if listing.kind is Kind.SPAN or operation.id not in explained:
            yield listing
        elif operation.role is Role.FOREIGN:
            yield replace(listing, kind=Kind.SPAN, note=None)


def _stream_facts(invocation: Invocation, stream: str) -> Record:
    first, host = invocation.first, invocation.host
    if invocation.kind is StreamKind.AUXILIARY:
        label = f"Model calls inside {host.name}" if host and host.name else first.name
    else:
        label = invocation.name
    # Once the tool's own span is there, its result names the child.
    facts = StreamFacts(invocation.kind, label, invocation.agent, tool=None if host else invocation.call)
    return Record(Kind.FACTS, first.location, stream=stream, stream_facts=facts)
