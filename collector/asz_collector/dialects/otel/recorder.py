"""What all Records of one invocation are made from, and what they have in common."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from asz_assembler.records import Kind, Outcome, Record, Score
from asz_collector.dialects.otel.echoes import completed_by
from asz_collector.dialects.otel.invocations import Invocation, Layout
from asz_collector.dialects.otel.nodes import Nodes
from asz_collector.dialects.otel.operations import Operation, position
from asz_collector.dialects.otel.trace_parts import Progress
from asz_collector.dialects.telemetry import milliseconds

NO_STATE = (
    "This instrumentation records no nodes and no interrupts, and of a graph's state little but its messages. "
    "OpenInference, Traceloop and LangSmith record them."
)


class Trace(NamedTuple):
    """What the invocations of one trace share."""

    id: str
    layout: Layout
    streams: Mapping[Invocation, str]
    scores: dict[str, tuple[Score, ...]]  # By span. The first record of that span takes them out.
    follows_content: bool  # An earlier trace of the thread shows that inputs are recorded.
    rethrowing: set[str]  # The spans that failed only because a step inside them did.
    earlier: dict[str, Progress]  # By stream, the progress of the runs that began in an earlier part of the trace.
    progress: dict[str, Progress]  # The same, for the runs that continue after this part.


class Recorder:
    def __init__(self, trace: Trace, invocation: Invocation) -> None:
        self.trace, self.invocation, self.tree = trace, invocation, trace.layout.tree
        self.work = sorted(map(self._with_echo, invocation.work), key=position)
        earlier = trace.earlier.pop(trace.streams[invocation], None)
        self.earlier = None if invocation.graph else earlier
        self.nodes = Nodes(self.tree, invocation, self.earlier)
        firsts = (invocation.graph, *self.work[:1])
        self.has_content = trace.follows_content or any(it and (it.prompt or it.returned) for it in firsts)

    def _with_echo(self, model: Operation) -> Operation:
        echo = self.trace.layout.echoes.get(model.id)
        return completed_by(model, echo) if echo else model

    def record(self, kind: Kind, operation: Operation, *, at_end: bool = True, **fields: Any) -> Record:
        fields.setdefault("id", f"{self.trace.id}:{operation.id}:{kind}")
        if self.trace.scores and "scores" not in fields:
            fields["scores"] = self.trace.scores.pop(operation.id, ())
        if fields.get("outcome") is Outcome.ERROR and "rethrown" not in fields:
            fields["rethrown"] = operation.id in self.trace.rethrowing
        time = milliseconds(operation.end_ns if at_end else operation.start_ns)
        stream = self.trace.streams[self.invocation]
        return Record(kind, operation.location, stream=stream, time=time, node=operation.node, **fields)


def unrecorded(operation: Operation) -> str | None:
    if operation.instrumentation is None:
        return None
    return f"The text was not recorded. To record it, set {operation.instrumentation.content_setting}."
