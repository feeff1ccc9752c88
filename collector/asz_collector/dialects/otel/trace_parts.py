"""Splits a long trace that is still running into parts, so that a new span costs the same however long the run is.

Only the last part is read again when a span is added. A part never ends while one of its spans goes on, so the trace
is one part again as soon as its outermost span arrives. The parts follow from the spans alone, in any order of arrival.
"""

from bisect import bisect
from dataclasses import dataclass, field

from asz_assembler.records import Part
from asz_collector.dialects.otel.operations import Operation, position

MIN_SPANS = 48


@dataclass(frozen=True)
class Progress:
    """How far a run had come at the end of a part."""

    stages: int
    is_chat: bool
    waiting: dict[str, tuple[Operation, Part]]  # The tool requests that nothing has answered.


@dataclass(eq=False)
class TracePart:
    operations: list[Operation]
    progress: dict[str, Progress] = field(default_factory=dict)  # By stream, of the runs that go on after it.


class TraceParts:
    def __init__(self) -> None:
        self.parts = [TracePart([])]
        self._first_changed = 0

    def add(self, operation: Operation) -> None:
        self.touch(operation)
        self.parts[-1].operations.append(operation)

    def touch(self, operation: Operation | None = None) -> None:
        """Notes that the records of a span will differ, or those of all spans."""
        after = bisect(self.parts, position(operation), lo=1, key=_start) if operation else 1
        self._first_changed = min(self._first_changed, after - 1)

    def split(self) -> int:
        """Brings the parts up to date, and returns the number of the first that has to be read again."""
        first = self._first_changed
        operations = sorted((operation for part in self.parts[first:] for operation in part.operations), key=position)
        self.parts[first:] = [TracePart(operations) for operations in _split(operations)]
        self._first_changed = len(self.parts) - 1
        return first


def _start(part: TracePart) -> tuple[int, str]:
    return position(part.operations[0])


def _split(operations: list[Operation]) -> list[list[Operation]]:
    """Cuts between two spans that follow each other under one parent, which has not ended yet."""
    parts: list[list[Operation]] = [[]]
    ended, last_parent = 0, None
    for operation in operations:
        if operation.start_ns >= ended:
            part = parts[-1]
            is_next = len(part) >= MIN_SPANS and last_parent is not None and operation.parent == last_parent
            # Without a namespace, only its parent tells which agent a span belongs to.
            if is_next and (operation.namespace or operation.parent == part[0].parent):
                parts.append([])
            last_parent = operation.parent
        parts[-1].append(operation)
        ended = max(ended, operation.end_ns, operation.start_ns + 1)
    return parts
