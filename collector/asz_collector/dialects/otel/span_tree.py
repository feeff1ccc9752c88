"""The spans of one trace as a tree, any of whose members may be missing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from asz_collector.dialects.otel.operations import Operation, position


class SpanTree:
    def __init__(self, operations: Iterable[Operation]) -> None:
        by_start = sorted(operations, key=position)
        self._by_id = {operation.id: operation for operation in by_start}
        self._children: defaultdict[str | None, list[Operation]] = defaultdict(list)
        for operation in by_start:
            self._children[operation.parent].append(operation)
        self._parents: dict[str, Operation | None] = {}
        self.top_down: list[Operation] = []
        """Every span before its children, and siblings by start time."""
        # Those that are left after the roots lie on or under a cycle, which is cut at the earliest.
        for root in [operation for operation in by_start if operation.parent not in self._by_id] + by_start:
            if root.id not in self._parents:
                self._descend(root)

    def _descend(self, root: Operation) -> None:
        self._parents[root.id] = None
        waiting = [root]
        while waiting:
            operation = waiting.pop()
            self.top_down.append(operation)
            for child in reversed(self.children(operation)):
                if child.id not in self._parents:
                    self._parents[child.id] = operation
                    waiting.append(child)

    def parent(self, operation: Operation) -> Operation | None:
        return self._parents[operation.id]

    def children(self, operation: Operation) -> list[Operation]:
        return self._children.get(operation.id, [])

    def ancestors(self, operation: Operation) -> Iterator[Operation]:
        above = self.parent(operation)
        while above:
            yield above
            above = self.parent(above)

    def above_any(self, operations: Iterable[Operation]) -> set[str]:
        """Returns the ids of all their ancestors."""
        found: set[str] = set()
        for operation in operations:
            for ancestor in self.ancestors(operation):
                if ancestor.id in found:
                    break
                found.add(ancestor.id)
        return found

    def threads(self, stated: Mapping[str, str]) -> dict[str, str | None]:
        """Returns each span's thread, given those that spans state. Any other span has that of its nearest relative."""
        below: dict[str | None, str] = {}
        for operation in reversed(self.top_down):
            if thread := stated.get(operation.id) or below.get(operation.id):
                below[operation.parent] = thread
        fallback = min(below.values(), default=None)
        named: dict[str | None, str | None] = {}
        threads: dict[str, str | None] = {}
        for operation in self.top_down:
            named[operation.id] = stated.get(operation.id) or named.get(operation.parent)
            nearest = below.get(operation.id) or threads.get(operation.parent or "") or below.get(operation.parent)
            threads[operation.id] = named[operation.id] or nearest or fallback
        return threads
