"""The Records that an invocation ends with: its result, its failure, or what it waits for."""

from collections.abc import Iterator
from typing import Any

from asz_assembler.records import Kind, Outcome, Qualification, Record, Ref, StreamKind
from asz_collector.dialects.otel.calls import Calls
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.invocations import Invocation
from asz_collector.dialects.otel.nodes import Nodes
from asz_collector.dialects.otel.operations import Operation
from asz_collector.dialects.otel.recorder import NO_STATE, Recorder

_END = "__end__"
_NO_BREAKPOINTS = "If the graph has a breakpoint, this may be a draft: these spans do not record a stop at one."


def ending(recorder: Recorder, calls: Calls) -> Iterator[Record]:
    graph, failed = recorder.invocation.graph, _failed_in(recorder.invocation)
    paused = [] if failed and not failed.was_stopped else _paused_in(recorder.invocation, recorder.nodes)
    ahead = None if paused or failed or graph is None else _stopped_before(recorder, graph)
    yield from calls.structured_outputs(bool(paused or ahead))
    for each in paused:
        question = each.ref(Piece.QUESTION)
        yield recorder.record(Kind.SYNTHETIC, each, name="paused", content=question, outcome=Outcome.PAUSED)
    if graph and ahead:
        note = f"The graph returned before it ran {ahead}, as at a breakpoint. No span records that itself."
        fields: dict[str, Any] = {"name": "paused", "note": note, "qualification": Qualification.PROPOSED}
        yield recorder.record(Kind.SYNTHETIC, graph, outcome=Outcome.PAUSED, **fields)
    if paused or ahead:
        if recorder.invocation.kind is StreamKind.MAIN:
            yield recorder.record(Kind.ENDING, graph or paused[0], outcome=Outcome.PAUSED)
    elif failed and failed.was_stopped:
        yield recorder.record(Kind.INTERRUPT, failed, note="Its caller cancelled it, or stopped reading its stream.")
        yield recorder.record(Kind.ENDING, failed, outcome=Outcome.OK)
    elif failed:
        yield from _failure(recorder, failed)
    elif graph:
        yield from _result(recorder, calls, graph)
    elif any(it.returned and it.returned.has_fields for it in recorder.nodes.all) and not recorder.nodes.is_chat:
        # Until the graph ends, no model's text is known to be its answer.
        yield recorder.record(Kind.ENDING, recorder.nodes.all[-1])
    elif recorder.work and recorder.work[-1].outcome is Outcome.ERROR and recorder.work[-1].parent is None:
        yield recorder.record(Kind.ENDING, recorder.work[-1], outcome=Outcome.ERROR)
    elif calls.waiting and recorder.work and recorder.work[-1].parent is None and not recorder.work[-1].thread:
        # The application runs the tools, and nothing would tie their results to this trace.
        yield recorder.record(Kind.ENDING, recorder.work[-1], outcome=Outcome.OK, content=calls.last_text)


def _failure(recorder: Recorder, failed: Operation) -> Iterator[Record]:
    last = recorder.work[-1] if recorder.work else None
    is_shown = last and last.outcome is Outcome.ERROR and failed.exception in (last.exception, None)
    if not is_shown:
        name = f"{failed.instrumentation.noun if failed.instrumentation else 'run'} failed"
        content = failed.ref(Piece.EXCEPTION)
        yield recorder.record(Kind.SYNTHETIC, failed, name=name, content=content, outcome=Outcome.ERROR)
    yield recorder.record(Kind.ENDING, failed, outcome=Outcome.ERROR)


def _result(recorder: Recorder, calls: Calls, graph: Operation) -> Iterator[Record]:
    reply, returned = graph.reply, graph.returned
    is_new_text = reply and reply.text_digest not in (None, calls.last_text_digest)
    # A node or a sub-agent wrote the answer, not this graph's own model.
    is_answer_from_elsewhere = reply and is_new_text and not any(part.request for part in reply.parts)
    repeats_text = returned and returned.digest is not None and returned.digest == calls.last_text_digest
    has_new_fields = returned and returned.has_fields and not repeats_text
    if returned and (has_new_fields or returned.ends_with_result or is_answer_from_elsewhere):
        lacks_edges = graph.instrumentation and not graph.instrumentation.records_edges
        is_unsure = graph.thread and recorder.nodes.visits and lacks_edges
        note = _NO_BREAKPOINTS if is_unsure and recorder.invocation.kind is StreamKind.MAIN else None
        yield recorder.record(Kind.AGENT_OUTPUT, graph, name="result", content=graph.ref(Piece.OUTCOME), note=note)
    elif calls.structured:
        part = calls.structured.part.replace(Piece.REQUEST, Piece.STRUCTURED)
        yield recorder.record(Kind.AGENT_OUTPUT, graph, name="result", content=Ref(calls.structured.location, part))
    elif returned is None and graph.instrumentation and graph.instrumentation.hides_nodes and recorder.has_content:
        fields: dict[str, Any] = {"name": "result", "note": NO_STATE, "qualification": Qualification.UNAVAILABLE}
        yield recorder.record(Kind.AGENT_OUTPUT, graph, **fields)
        yield recorder.record(Kind.ENDING, graph, outcome=Outcome.OK)
    elif calls.unrecorded_model and not recorder.has_content:
        yield recorder.record(Kind.ENDING, graph, outcome=Outcome.OK)


def _paused_in(invocation: Invocation, nodes: Nodes) -> list[Operation]:
    """Returns one span for each question that is open."""
    chains = _paused(invocation.chains)
    if not chains:
        own = [invocation.graph] if invocation.graph and invocation.kind is StreamKind.MAIN else []
        return _paused(own) or _paused(invocation.work)
    return [chains[0], *(it for it in _paused(nodes.all) if it is not chains[0])]


def _paused(operations: list[Operation]) -> list[Operation]:
    return [it for it in operations if it.outcome is Outcome.PAUSED]


def _failed_in(invocation: Invocation) -> Operation | None:
    """Returns the run's span if it failed.

    Some frameworks leave it unmarked, and mark the last agent's span instead.
    """
    agents = [it for it in invocation.chains if it.agent and it.role is Role.AGENT]
    candidates = [invocation.graph, max(agents, key=lambda it: it.start_ns, default=None)]
    return next((it for it in candidates if it and it.outcome is Outcome.ERROR), None)


def _stopped_before(recorder: Recorder, graph: Operation) -> str | None:
    """Returns what a graph had yet to run when it returned. No span records a breakpoint, so only this shows one."""
    tree, nodes, is_main = recorder.tree, recorder.nodes, recorder.invocation.kind is StreamKind.MAIN
    if not (is_main and graph.thread and graph.instrumentation and graph.instrumentation.has_breakpoints):
        return None
    superstep = nodes.all[-1].superstep if nodes.all else None
    names = {"tools", *(node.name for node in nodes.all)}
    above = tree.parent(graph)
    edges = graph.edges or (above.edges if above else ())
    names.update(target for _, target in edges)
    for node in (it for it in nodes.all if it.superstep == superstep):
        # The span of a conditional edge is the last in its node.
        returned = [it.returned for it in (node, *tree.children(node)[-1:]) if it.returned]
        words = [it.word for it in returned[1:] if it.word]
        targets = [target for it in returned for target in it.goes_to]
        if _END in (*words, *targets):
            return None
        targets += [word for word in words if word in names and word != node.name]
        if not (words or targets or node.is_prebuilt):
            targets = [target for source, target in edges if source == node.name and target != _END]
        if targets:
            return ", ".join(dict.fromkeys(targets))
    requests = [part.request for part in (graph.reply.parts if graph.reply else ()) if part.request]
    return "its tools" if any(nodes.all or not request.name[0].isupper() for request in requests) else None
