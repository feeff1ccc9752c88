"""Builds the Records of one invocation in order: its input, each node, model call and tool, and how it ended."""

from collections.abc import Iterator
from typing import Any

from asz_assembler.records import Kind, Outcome, Record, StreamKind
from asz_collector.dialects.otel.calls import Calls
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.endings import ending
from asz_collector.dialects.otel.invocations import Invocation
from asz_collector.dialects.otel.nodes import Nodes
from asz_collector.dialects.otel.openings import opening
from asz_collector.dialects.otel.operations import Given, Operation, position
from asz_collector.dialects.otel.recorder import Recorder, Trace, unrecorded
from asz_collector.dialects.otel.trace_parts import Progress

# When it happened, its span, and what it is where the span's role does not say: a node, or the start of a child.
_Event = tuple[tuple[int, str], Operation, Invocation | Kind | None]


def dialogue(trace: Trace, invocation: Invocation) -> Iterator[Record]:
    recorder = Recorder(trace, invocation)
    trace.progress.pop(trace.streams[invocation], None)
    if (graph := invocation.graph) and graph.edits_state and not recorder.work:
        content = graph.ref(Piece.UPDATE) if graph.returned else graph.prompt
        yield recorder.record(Kind.INJECTED, graph, name="state update", content=content)
        return
    first = None if recorder.earlier else opening(recorder)
    if first:
        yield first
    calls = Calls(recorder, is_resumed=first is not None and first.kind is Kind.RESUME)
    for _, operation, what in _events(recorder):
        if isinstance(what, Invocation):
            yield _delegation(recorder, what)
        elif what is Kind.NODE:
            yield _node(recorder, operation)
        elif operation.role is Role.TOOL:
            yield from calls.tool(operation)
        else:
            yield from calls.answers(operation)
            if operation.role is Role.MODEL:
                yield from calls.model(operation)
    yield from ending(recorder, calls)
    if graph is None:
        nodes = recorder.nodes
        trace.progress[trace.streams[invocation]] = Progress(nodes.stages, nodes.is_chat, calls.waiting)


def _events(recorder: Recorder) -> list[_Event]:
    nodes, invocation = recorder.nodes, recorder.invocation
    events: list[_Event] = [
        *((position(node), node, Kind.NODE) for node in nodes.all if node.id in nodes.visits),
        *((position(operation), operation, None) for operation in recorder.work),
        *((position(each.first), each.first, each) for each in invocation.children if _is_from_node(recorder, each)),
        # A node's output exists once it ends.
        *(((chain.end_ns, chain.id), chain, None) for chain in invocation.chains if chain.answers),
    ]
    return sorted(events, key=lambda event: event[0] if nodes.is_chat else _within_node(nodes, *event))


def _within_node(nodes: Nodes, at: tuple[int, str], operation: Operation, what: object) -> tuple[Any, ...]:
    """Returns a sort key by which each node is followed by its own work, even if branches ran at once."""
    node = nodes.around(operation)
    is_parallel = node and (visit := nodes.visits.get(node.id)) and visit.branches > 1
    return (*(position(node) if node and is_parallel else at), what is not Kind.NODE, *at)


def _is_from_node(recorder: Recorder, child: Invocation) -> bool:
    """Says whether a node started the child. While its parent span is missing, a tool may still have started it."""
    if child.kind is not StreamKind.CHILD or child.host or child.call:
        return False
    return bool(child.namespace or (child.graph and recorder.tree.parent(child.graph)))


def _delegation(recorder: Recorder, child: Invocation) -> Record:
    stream = recorder.trace.streams[child]
    content = child.graph.prompt if child.graph else None
    return recorder.record(
        Kind.DELEGATION, child.first, at_end=False, id=stream, child=stream, name=child.name, content=content
    )


def _node(recorder: Recorder, node: Operation) -> Record:
    content, note = None, None
    if node.outcome is Outcome.ERROR:
        content = node.ref(Piece.EXCEPTION)
    elif node.returned:
        # OpenInference writes an update of one text without its name, which the graph's result may still have.
        graph, digest = recorder.invocation.graph, node.returned.digest
        field = graph.returned.field_of.get(digest) if graph and graph.returned and digest else None
        content = node.ref(Piece.UPDATE, field)
    elif node.outcome is Outcome.OK and node.given is Given.UNKNOWN:
        note = unrecorded(node)
    fields = {"name": node.name, "outcome": node.outcome, "duration_ms": node.duration_ms, "note": note}
    return recorder.record(
        Kind.NODE, node, at_end=False, content=content, visit=recorder.nodes.visits[node.id], **fields
    )
