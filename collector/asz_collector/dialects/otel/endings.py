"""What the spans say of how an invocation ended, beyond their status."""

from asz_assembler.records import Outcome
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.invocations import Invocation
from asz_collector.dialects.otel.nodes import Nodes
from asz_collector.dialects.otel.operations import Operation
from asz_collector.dialects.otel.span_tree import SpanTree

_END = "__end__"


def paused_in(invocation: Invocation, nodes: Nodes) -> list[Operation]:
    """One span for each question that is open."""
    chains = [it for it in invocation.chains if it.outcome is Outcome.PAUSED]
    if not chains:
        return [it for it in invocation.work if it.outcome is Outcome.PAUSED]
    return [chains[0], *(it for it in nodes.all if it.outcome is Outcome.PAUSED and it is not chains[0])]


def failed_in(invocation: Invocation) -> Operation | None:
    """The span of the run if it failed. Some frameworks leave it unmarked, and mark that of the last agent."""
    agents = [it for it in invocation.chains if it.agent and it.role is Role.AGENT]
    candidates = [invocation.graph, max(agents, key=lambda it: it.start_ns, default=None)]
    return next((it for it in candidates if it and it.outcome is Outcome.ERROR), None)


def stopped_before(tree: SpanTree, graph: Operation, nodes: Nodes, has_open_calls: bool) -> str | None:
    """What a graph that returned had yet to run. No span records a breakpoint, so this is all that shows one."""
    if not graph.thread or graph.instrumentation is None or not graph.instrumentation.has_breakpoints:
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
    return "its tools" if has_open_calls else None
