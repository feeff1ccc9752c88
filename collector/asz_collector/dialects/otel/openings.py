"""The Record that an invocation begins with: its input, or the resume of an earlier one."""

from typing import Any

from asz_assembler.records import Kind, Outcome, Qualification, Record, StreamKind
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.operations import Given, Operation
from asz_collector.dialects.otel.recorder import NO_STATE, Recorder, unrecorded

_FAILED_EMPTY = "The first request failed, and its span has no messages."


def opening(recorder: Recorder) -> Record:
    graph, first = recorder.invocation.graph, recorder.work[0] if recorder.work else None
    stated = graph.given if graph else Given.UNKNOWN
    source = graph if graph and stated is not Given.UNKNOWN else first or recorder.invocation.first
    own = graph.prompt if graph else None
    # Where no span has the run's own input, the last message to its first model call stands in for it.
    is_inferred = not own and (source.instrumentation is None or source.instrumentation.has_breakpoints or not graph)
    known = Qualification.PROPOSED if is_inferred else Qualification.OBSERVED_REPLAYABLE
    scores = recorder.trace.scores.pop(graph.id, ()) if graph else ()
    fields: dict[str, Any] = {"at_end": False, "qualification": known, "scores": scores}
    continues = own is None and first is not None and _continues(recorder, first)
    if stated is Given.RESUME or continues or (own is None and _takes_up(recorder, first)):
        if stated is not Given.RESUME and not continues:
            fields["id"] = f"{recorder.trace.id}:{source.id}:{Kind.INPUT}"  # The id of a step never changes.
        if own is None and source.instrumentation and source.instrumentation.hides_nodes:
            fields["note"] = "This instrumentation does not record what a graph was resumed with."
        paused = next((each.call for each in recorder.work[:1] if each.role is Role.TOOL), None)
        return recorder.record(Kind.RESUME, source, tool=paused, content=own, **fields)
    content = own or source.prompt
    if content is None and not recorder.has_content:
        fields["note"] = _FAILED_EMPTY if source.outcome is Outcome.ERROR and source is first else unrecorded(source)
    elif graph and graph.name and graph.instrumentation and graph.instrumentation.hides_nodes:
        fields["note"] = NO_STATE
    if content is None:
        fields["qualification"] = Qualification.UNAVAILABLE
    if recorder.invocation.kind is StreamKind.CHILD:
        # A tool that is resumed hands its sub-agent the same input again.
        fields["id"] = "input"
    return recorder.record(Kind.INPUT, source, content=content, **fields)


def _continues(recorder: Recorder, first: Operation) -> bool:
    """Says whether a graph with no recorded input takes up work that an earlier trace left open."""
    if first.role is Role.TOOL:
        return first.call is not None
    return recorder.invocation.graph is not None and first.given is Given.HISTORY


def _takes_up(recorder: Recorder, first: Operation | None) -> bool:
    """Like `_continues`, for when only the thread's earlier traces show it."""
    graph = recorder.invocation.graph
    if not recorder.trace.follows_content or recorder.invocation.kind is not StreamKind.MAIN:
        return False
    if graph:
        return graph.instrumentation is not None and graph.instrumentation.hides_nodes
    return first is not None and bool(first.answers)
