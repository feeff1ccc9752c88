"""Groups the spans of a trace by the run of a graph that they belong to.

Spans are exported as they end, so the span of a running graph is always missing, and so may any other be. A span whose
parent is missing is placed by its namespace, and within the run that was going on when it began.
"""

from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from asz_assembler.records import StreamKind
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.operations import Operation, position
from asz_collector.dialects.otel.span_tree import SpanTree

_WORK = (Role.MODEL, Role.TOOL)
_RUNS = (Role.GRAPH, Role.WORKFLOW)


@dataclass(eq=False, slots=True)
class Invocation:
    """One run of a graph: a turn of the thread, a sub-agent, or model calls that are made on the side."""

    kind: StreamKind
    first: Operation  # Its own span, or else the first one in it.
    graph: Operation | None = None  # Its own span.
    parent: "Invocation | None" = None
    host: Operation | None = None  # The tool that it runs inside.
    namespace: str = ""  # What the namespaces of its nodes begin with.
    work: list[Operation] = field(default_factory=list)  # Model calls and tools.
    chains: list[Operation] = field(default_factory=list)
    children: list["Invocation"] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        """The id of its own span, as far as that is known."""
        return self.graph.id if self.graph else self.first.parent or self.first.id

    @property
    def name(self) -> str | None:
        """The name of its agent, or else of the node that runs it, since few graphs are given a name of their own."""
        node = self.namespace.rpartition("|")[2].partition(":")[0]
        is_in_node = node and not node.isdigit() and self.host is None
        return self.agent or (node if is_in_node else None) or (self.graph.name if self.graph else node or None)

    @property
    def agent(self) -> str | None:
        return next((operation.agent for operation in (*self.work, self.first) if operation.agent), None)

    @property
    def call(self) -> str | None:
        """The tool call that started it. Spans inherit that id, so one that its parent has too is not its own."""
        inherited = self._inherited_call()
        return inherited if self.parent and inherited != self.parent._inherited_call() else None

    def _inherited_call(self) -> str | None:
        own = [self.graph] if self.graph else chain(self.chains, self.work)
        return next((operation.call for operation in own if operation.role is not Role.TOOL), None)


class _Place(NamedTuple):
    """What a span runs inside."""

    invocation: Invocation | None = None
    tool: Operation | None = None
    model: Operation | None = None


class Layout:
    def __init__(self, tree: SpanTree) -> None:
        self.tree = tree
        self.outermost: list[Invocation] = []
        self.enclosing_tool: dict[str, Operation] = {}
        self.echoes: dict[str, Operation] = {}
        """For a model call, a span inside it that describes the same call."""
        self.embeddings: list[Operation] = []
        self._graphs = {each.id: found for each in tree.top_down if (found := self._graph_namespace(each)) is not None}
        self._above_graphs = tree.above_any(each for each in tree.top_down if each.id in self._graphs)
        self._above_work = tree.above_any(each for each in tree.top_down if each.role in _WORK)
        self._turn: Invocation | None = None
        self._nested: dict[tuple[Invocation, str], Invocation] = {}
        places: dict[str, _Place] = {}
        for operation in tree.top_down:
            parent = tree.parent(operation)
            place = places[parent.id] if parent else _Place()
            if place.invocation is None:
                is_orphan = parent is None and operation.parent is not None
                place = _Place(self._adopt(operation, is_orphan), model=place.model)
            places[operation.id] = self._enter(operation, place)
        self.outermost.sort(key=lambda invocation: position(invocation.first))

    def _graph_namespace(self, operation: Operation) -> str | None:
        """Returns the prefix of its nodes' namespaces, if the span is a graph's own."""
        children = self.tree.children(operation)
        if operation.role in _RUNS:
            # A chain that the application wraps round its graph lacks the thread.
            inner = [child for child in children if child.role in _RUNS and child.thread and not operation.thread]
            same_framework = all(child.instrumentation is operation.instrumentation for child in inner)
            is_own = operation.role is Role.WORKFLOW and same_framework
            return None if inner and not is_own else ""
        if operation.role is Role.CHAIN and operation.instrumentation and operation.instrumentation.has_run_spans:
            above = self.tree.parent(operation)
            is_grouped = above is not None and above.role is Role.AGENT and above.agent is None
            return "" if is_grouped and any(child.role is Role.AGENT for child in children) else None
        if operation.role is Role.CHAIN:
            for child in children:
                if child.role is Role.CHAIN and child.namespace and child.namespace != operation.namespace:
                    namespace = _outer(child.namespace)
                    # The tasks of the functional API hang under a node, but belong to the same graph.
                    is_task = operation.name == operation.node and namespace == _outer(operation.namespace)
                    return None if is_task else namespace
        return None

    def _adopt(self, operation: Operation, orphan: bool) -> Invocation | None:
        """Finds the invocation of a span that has no ancestor in one, if it has any."""
        turn = self._turn
        is_agent = orphan and operation.role is Role.AGENT
        if is_agent and turn and (turn.first.role, turn.first.parent) == (Role.AGENT, operation.parent):
            return turn  # After a hand-off, while the span that holds both agents has not ended.
        if turn and turn.graph and not turn.graph.start_ns <= operation.start_ns <= turn.graph.end_ns:
            turn = None
        if operation.namespace:
            turn = turn or self._open(StreamKind.MAIN, operation)
            return self._by_namespace(turn, _outer(operation.namespace), operation)
        if not orphan:
            return turn if turn and not turn.graph and operation.role in _WORK and not self._graphs else None
        if turn is None:
            return self._open(StreamKind.MAIN, operation) if operation.role in _WORK else None
        # Without spans for nodes, calls hang right under their graph, so another parent means another graph.
        flat = operation.instrumentation is not None and operation.instrumentation.calls_hang_under_agent
        if operation.role in _WORK and flat and operation.parent != turn.anchor:
            key = (turn, operation.parent or "")
            if key not in self._nested:
                self._nested[key] = self._open(StreamKind.CHILD, operation, parent=turn)
            return self._nested[key]
        if operation.id in self._graphs or operation.id in self._above_graphs:
            return turn if flat and not (turn.graph and turn.graph.parent == operation.parent) else None
        return turn

    def _by_namespace(self, turn: Invocation, namespace: str, first: Operation) -> Invocation:
        missing = []
        while namespace and (turn, namespace) not in self._nested:
            missing.append(namespace)
            # A second graph under one node has a number after the node's namespace.
            head, _, last = namespace.rpartition("|")
            namespace = _outer(head) if last.isdigit() else head
        invocation = self._nested.get((turn, namespace), turn)
        for namespace in reversed(missing):
            invocation = self._nested[turn, namespace] = self._open(StreamKind.CHILD, first, parent=invocation)
            invocation.namespace = namespace
        return invocation

    def _enter(self, operation: Operation, place: _Place) -> _Place:
        """Files a span, and returns the place of its children."""
        if operation.role is Role.FOREIGN:
            return place
        if operation.role is Role.EMBEDDING:
            if not (place.model and place.model.role is Role.EMBEDDING):
                self.embeddings.append(operation)
            return place._replace(model=operation)
        invocation = place.invocation
        takes_turn = invocation and invocation.graph and invocation.graph.role is Role.WORKFLOW and not place.tool
        if operation.id in self._graphs and not takes_turn:
            return _Place(self._open_graph(operation, place))
        if invocation is None:
            return self._enter_outside(operation)
        if operation.role is Role.AGENT:
            return self._enter_agent(operation, invocation, place)
        if operation.role is Role.ASIDE and operation.id in self._above_work:
            aside = self._open(StreamKind.AUXILIARY, operation, parent=invocation)
            aside.graph = operation
            return _Place(aside)
        if operation.role is Role.MODEL:
            return self._enter_model(operation, invocation, place)
        if operation.role is Role.TOOL:
            return self._enter_tool(operation, invocation, place)
        invocation.chains.append(operation)
        return place

    def _enter_outside(self, operation: Operation) -> _Place:
        """Places work outside any graph, which is a turn of its own unless it only accompanies a graph."""
        kind = StreamKind.AUXILIARY if self._graphs else StreamKind.MAIN
        if operation.role in _WORK:
            return self._enter(operation, _Place(self._open(kind, operation)))
        is_turn = operation.id in self._above_work or (operation.thread and not self._graphs)
        if operation.id in self._above_graphs or not is_turn:
            return _Place()
        invocation = self._open(kind, operation)
        invocation.graph = operation
        return _Place(invocation)

    def _enter_agent(self, operation: Operation, invocation: Invocation, place: _Place) -> _Place:
        if place.tool:
            key = (invocation, f"agents under {operation.parent}")
            if key not in self._nested:
                child = self._nested[key] = self._open(StreamKind.CHILD, operation, parent=invocation)
                child.graph, child.host = operation, place.tool
            invocation = self._nested[key]
        invocation.chains.append(operation)
        return _Place(invocation)

    def _enter_model(self, operation: Operation, invocation: Invocation, place: _Place) -> _Place:
        if (original := place.model) and not _is_next_call(original, operation):
            if operation.usage or operation.reply:
                self.echoes.setdefault(original.id, operation)
            return place._replace(model=original)
        if place.tool:
            invocation = self._inside(place.tool, invocation, operation)
        invocation.work.append(operation)
        return place._replace(model=operation)

    def _enter_tool(self, operation: Operation, invocation: Invocation, place: _Place) -> _Place:
        if place.tool and operation.call and operation.call != place.tool.call:
            # A model inside the tool asked for it, so that is an agent whose graph left no span.
            invocation = self._inside(place.tool, invocation, operation)
            invocation.kind = StreamKind.CHILD
        elif place.tool:
            self.enclosing_tool[operation.id] = place.tool
        invocation.work.append(operation)
        return _Place(invocation, operation)

    def _inside(self, tool: Operation, parent: Invocation, first: Operation) -> Invocation:
        """Returns the invocation for a tool's own model calls, which are outside the caller's dialogue."""
        key = (parent, tool.id)
        if key not in self._nested:
            self._nested[key] = self._open(StreamKind.AUXILIARY, first, parent=parent)
            self._nested[key].host = tool
        return self._nested[key]

    def _open_graph(self, operation: Operation, place: _Place) -> Invocation:
        kind = StreamKind.CHILD if place.invocation else StreamKind.MAIN
        invocation = self._open(kind, operation, parent=place.invocation)
        invocation.graph, invocation.host, invocation.namespace = operation, place.tool, self._graphs[operation.id]
        if self._turn and invocation.namespace:
            self._nested[self._turn, invocation.namespace] = invocation
        return invocation

    def _open(self, kind: StreamKind, first: Operation, parent: Invocation | None = None) -> Invocation:
        invocation = Invocation(kind, first, parent=parent)
        (parent.children if parent else self.outermost).append(invocation)
        if kind is StreamKind.MAIN:
            self._turn = invocation
        return invocation


def _is_next_call(outer: Operation, inner: Operation) -> bool:
    """Says whether the inner span is another call. A streaming loop can start one while the last span is still open."""
    has_ids = outer.response_id is not None and inner.response_id is not None
    return has_ids and outer.scope == inner.scope and outer.response_id != inner.response_id


def _outer(namespace: str) -> str:
    """Returns the namespace of the graph that a node belongs to."""
    return namespace.rpartition("|")[0]
