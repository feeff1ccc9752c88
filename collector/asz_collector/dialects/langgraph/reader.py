"""Reads the traces of one thread. Each trace is one section, written anew whenever more of its spans arrive."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from asz_assembler.records import Kind, Record, Section
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.langgraph.operations import Operation, operation_of
from asz_collector.dialects.langgraph.span_tree import SpanTree
from asz_collector.dialects.langgraph.transcript import transcribe
from asz_collector.dialects.sections import GrowingSection
from asz_collector.dialects.telemetry import span_of


class _Trace:
    def __init__(self) -> None:
        self.operations: dict[str, Operation] = {}
        self.unreadable: list[Record] = []
        self.section = GrowingSection()
        self.order: tuple[int, ...] = ()


class ThreadReader:
    def __init__(self, thread: str) -> None:
        self._thread = thread
        self._traces: defaultdict[str, _Trace] = defaultdict(_Trace)
        self._changed: set[str] = set()

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        trace = self._traces[source.name]
        self._changed.add(source.name)
        for unit in units:
            span = span_of(unit)
            if span is None:
                trace.unreadable.append(Record(Kind.UNREADABLE, unit.location))
            elif span.id not in trace.operations:
                trace.operations[span.id] = operation_of(unit, span)

    def sections(self) -> Iterable[Section]:
        changed, self._changed = self._changed, set()
        return [section for name in sorted(changed) for section in self._sections_of(name)]

    def _sections_of(self, name: str) -> list[Section]:
        trace = self._traces[name]
        tree = self._own_part(SpanTree(trace.operations.values()))
        order = (min((operation.start_ns for operation in tree.top_down), default=0),)
        if order != trace.order:
            trace.order, trace.section = order, GrowingSection()
        trace.section.reset([*transcribe(name, tree), *trace.unreadable])
        return trace.section.take(name, order)

    def _own_part(self, tree: SpanTree) -> SpanTree:
        """One request of an application can run several threads, and so one trace can hold them."""
        threads = tree.threads()
        own = [operation for operation in tree.top_down if threads[operation.id] in (None, self._thread)]
        return tree if len(own) == len(tree.top_down) else SpanTree(own)
