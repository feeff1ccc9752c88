"""The nodes of one invocation of a graph: which spans they are, and where each lies on the path."""

import re
from collections import Counter
from collections.abc import Iterator

from asz_assembler.records import Outcome, Visit
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.invocations import Invocation
from asz_collector.dialects.otel.operations import Operation, position
from asz_collector.dialects.otel.span_tree import SpanTree
from asz_collector.dialects.otel.trace_parts import Progress

_FRAMEWORKS_OWN = re.compile(r"__start__|.*\.(before|after)_(agent|model)")


class Nodes:
    def __init__(self, tree: SpanTree, invocation: Invocation, earlier: Progress | None) -> None:
        self._tree, self._invocation = tree, invocation
        self.all = sorted((chain for chain in invocation.chains if is_node(tree, chain)), key=position)
        self._node_of = {node.id: node for node in self.all}
        for operation in (*invocation.chains, *invocation.work) if self.all else ():
            self.around(operation)
        self.is_chat = (earlier is None or earlier.is_chat) and self._is_chat()
        shown = [node for node in self.all if self._shows(node)]
        first_stage = earlier.stages if earlier else 0
        self.visits = dict(_visits(shown, first_stage))
        """The visits of the nodes that are steps."""
        self.stages = max((visit.stage + 1 for visit in self.visits.values()), default=first_stage)

    def around(self, operation: Operation) -> Operation | None:
        """Returns the node that a span runs in. If spans are looked up top down, this takes a step or two."""
        if operation.id not in self._node_of and operation.namespace:
            known = (self._node_of.get(it.id) for it in self._tree.ancestors(operation))
            if node := next(filter(None, known), None):
                self._node_of[operation.id] = node
        return self._node_of.get(operation.id)

    def _is_chat(self) -> bool:
        """Says whether one node asks the model, another runs the tools, and they keep nothing but messages."""
        own = [node for node in self.all if not _FRAMEWORKS_OWN.fullmatch(node.name or "")]
        if len({node.namespace for node in own}) < len(own):
            return False
        if all(node.is_prebuilt for node in own):
            return True
        if any(node.returned and node.returned.has_fields for node in own):
            return False
        asking = {it.node for it in self._invocation.work if it.role is Role.MODEL}
        running = {it.node for it in self._invocation.work if it.role is Role.TOOL}
        running |= {node.node for node in own if node.answers}
        names = {node.node for node in own}
        return len(names & asking) <= 1 and len(names & running - asking) <= 1 and names <= asking | running

    def _shows(self, node: Operation) -> bool:
        """Says whether a node is a step.

        A chat agent's other steps show all that its nodes did, unless one raised by itself.
        """
        if not self.is_chat and not _FRAMEWORKS_OWN.fullmatch(node.name or ""):
            return True
        if node.outcome is not Outcome.ERROR:
            return False
        return not any(it.exception == node.exception and self.around(it) is node for it in self._invocation.work)


def is_node(tree: SpanTree, chain: Operation) -> bool:
    above = tree.parent(chain)
    is_outermost = above is None or above.namespace != chain.namespace
    return bool(chain.namespace) and chain.name == chain.node and is_outermost


def _visits(nodes: list[Operation], first_stage: int) -> Iterator[tuple[str, Visit]]:
    stages: list[list[Operation]] = []
    ends = 0
    for node in nodes:
        first = stages[-1][0] if stages else None
        has_superstep = node.superstep is not None
        together = first and has_superstep and (first.parent, first.superstep) == (node.parent, node.superstep)
        # The tasks of a function all have its superstep, so only their times show which ran in parallel.
        if together and (not node.is_task or node.start_ns < ends or node.namespace == stages[-1][-1].namespace):
            stages[-1].append(node)
            ends = max(ends, node.end_ns)
        else:
            stages.append([node])
            ends = node.end_ns
    for number, stage in enumerate(stages, first_stage):
        branches = {namespace: branch for branch, namespace in enumerate(dict.fromkeys(it.namespace for it in stage))}
        attempts: Counter[str] = Counter()
        for node in stage:
            attempts[node.namespace] += 1
            yield node.id, Visit(number, branches[node.namespace], len(branches), attempts[node.namespace])
