"""Reads the traces of one thread. Each part of a trace is one section, written anew whenever more of it arrives."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Score, Section
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.kit.sections import GrowingSection
from asz_collector.dialects.otel import labels
from asz_collector.dialects.otel.conventions import OTEL, Role
from asz_collector.dialects.otel.echoes import Echoes
from asz_collector.dialects.otel.evaluations import Evaluation
from asz_collector.dialects.otel.feedback import Feedback
from asz_collector.dialects.otel.frameworks import RUNTIMES
from asz_collector.dialects.otel.logs import Logged, completed, logged
from asz_collector.dialects.otel.operations import Operation
from asz_collector.dialects.otel.reduction import operation_of
from asz_collector.dialects.otel.routing import with_service
from asz_collector.dialects.otel.span_tree import SpanTree
from asz_collector.dialects.otel.summed_usage import with_summed_calls
from asz_collector.dialects.otel.trace_parts import TraceParts
from asz_collector.dialects.otel.transcript import transcribe
from asz_collector.dialects.otel.unrecognised import listed_log
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.dialects.telemetry import LOGS, log_record_of, span_of

_NEVER = 1 << 64


class _SpanStart(NamedTuple):
    time_ns: int
    trace: str


class _Trace:
    def __init__(self) -> None:
        self.operations: dict[str, Operation] = {}
        self.parts = TraceParts()
        self.logs: defaultdict[str, list[Logged]] = defaultdict(list)  # By the span that they belong to.
        # The log records that no span takes, under the id of the span that may still come.
        self.listed: defaultdict[str | None, list[Record]] = defaultdict(list)
        self.unreadable: list[Record] = []
        self.sections: list[GrowingSection] = []  # One for each part.
        self.start: int | None = None


class ThreadReader:
    def __init__(self, thread: str, rules: OtlpRules) -> None:
        self._thread, self._label_keys = thread, (*labels.KEYS, *rules.attributes)
        self._traces: defaultdict[str, _Trace] = defaultdict(_Trace)
        self._changed: set[str] = set()
        self._first_prompt = _SpanStart(_NEVER, "")  # Of the first span with a recorded input.
        self._echoes = Echoes()
        self._trace_of_response: dict[str, str] = {}
        self._by_response: defaultdict[str, list[Evaluation]] = defaultdict(list)  # Those that name no span.
        self._feedback = Feedback()

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        trace = self._traces[source.name]
        self._changed.add(source.name)
        for unit in units:
            if source.kind == LOGS and (record := log_record_of(unit)):
                self._add_log(source.name, logged(unit, record, self._label_keys), listed_log(unit, record))
            elif source.kind == LOGS or (span := span_of(unit)) is None:
                trace.unreadable.append(Record(Kind.UNREADABLE, unit.location))
            elif span.id not in trace.operations:
                self._add_span(source.name, operation_of(unit, span, self._label_keys))

    def _add_span(self, name: str, operation: Operation) -> None:
        trace = self._traces[name]
        trace.operations[operation.id] = operation
        trace.parts.add(operation)
        trace.listed.pop(operation.id, None)
        self._note(name, operation)
        if operation.role in (Role.MODEL, Role.EMBEDDING):
            for other_trace, other in self._echoes.add(name, operation):
                self._touch(other_trace, other)

    def _add_log(self, name: str, log: Logged, listing: Record) -> None:
        for evaluation in log.operation.evaluations:
            if evaluation.response_id and not evaluation.span:
                self._by_response[evaluation.response_id].append(evaluation)
                self._touch(self._trace_of_response.get(evaluation.response_id, name))
                return
            if not evaluation.span:
                self._feedback.add(name, evaluation)
                self._touch(name)
                return
        trace, span_id = self._traces[name], log.operation.id
        if log.is_understood:
            insort(trace.logs[span_id], log, key=lambda it: (it.operation.start_ns, it.operation.location))
        if log.is_understood and span_id in trace.operations:
            trace.parts.touch(trace.operations[span_id])
        else:
            trace.listed[span_id if log.is_understood else None].append(listing)
        self._note(name, log.operation)

    def _touch(self, name: str, operation: Operation | None = None) -> None:
        self._changed.add(name)
        self._traces[name].parts.touch(operation)

    def _note(self, name: str, operation: Operation) -> None:
        if operation.response_id:
            self._trace_of_response[operation.response_id] = name
        if operation.prompt and (operation.start_ns, name) < self._first_prompt:
            # Only the traces between the new first one and the old are read differently now.
            for key, trace in self._traces.items():
                if trace.start is not None and trace.start <= self._first_prompt.time_ns:
                    self._touch(key)
            self._first_prompt = _SpanStart(operation.start_ns, name)

    def sections(self) -> Iterable[Section]:
        sections = self._changed_sections()
        for name in self._feedback.reassign():
            self._touch(name)
        return sections + self._changed_sections()

    def _changed_sections(self) -> list[Section]:
        changed, self._changed = self._changed, set()
        return [section for name in sorted(changed) for section in self._sections_of(name)]

    def _sections_of(self, name: str) -> Iterator[Section]:
        trace = self._traces[name]
        first, parts = trace.parts.split(), trace.parts.parts
        for number in range(len(parts), len(trace.sections)):
            yield Section(f"{name}/{number}", (), [], replaces=True)
        del trace.sections[len(parts) :]
        trace.sections += [GrowingSection() for _ in parts[len(trace.sections) :]]
        for number, part in enumerate(parts[first:], first):
            operations = (self._echoes.resolved(_with_logs(it, trace.logs.get(it.id))) for it in part.operations)
            tree = with_summed_calls(self._own_part(SpanTree(operations)))
            if number == 0 and trace.start != (start := min((it.start_ns for it in tree.top_down), default=0)):
                trace.start, trace.sections = start, [GrowingSection() for _ in parts]
            start = trace.start or 0
            follows_content = self._first_prompt.time_ns < start and self._first_prompt.trace != name
            part.progress = dict(parts[number - 1].progress) if number else {}
            scores = dict(self._scores(tree, () if number else self._feedback.about(name)))
            records = transcribe(name, tree, scores, follows_content, part.progress)
            if number == 0:
                self._feedback.note_trace(name, start, any(it.kind in (Kind.INPUT, Kind.RESUME) for it in records))
            if part is parts[-1]:
                listed = (record for records in trace.listed.values() for record in records)
                records += *sorted(listed, key=lambda it: (it.time or 0, it.location)), *trace.unreadable
            trace.sections[number].reset(records)
            yield from trace.sections[number].take(f"{name}/{number}", (start, name, number))

    def _scores(self, tree: SpanTree, feedback: Sequence[Evaluation]) -> Iterator[tuple[str, tuple[Score, ...]]]:
        """Yields the scores by span.

        An evaluation that names a response of this trace applies to it, whichever span carries it.
        """
        models = {it.response_id: it.id for it in tree.top_down if it.response_id}
        found = [evaluation for it in tree.top_down for evaluation in it.evaluations]
        found += [evaluation for response in models for evaluation in self._by_response.get(response, ())]
        scores: defaultdict[str, list[Score]] = defaultdict(list)
        for evaluation in sorted([*found, *feedback], key=lambda it: (it.time_ns, it.score.name)):
            scores[models.get(evaluation.response_id or "") or evaluation.span or ""].append(evaluation.score)
        return ((span, tuple(some)) for span, some in scores.items())

    def _own_part(self, tree: SpanTree) -> SpanTree:
        """Returns this thread's part of a trace. One request of an application can run several threads in one trace."""
        naming = list(_naming_threads(tree))
        stated = {it.id: it.thread or "" for it in naming}
        if self._thread not in stated.values():
            stated = {it.id: with_service(it.service, it.thread or "") for it in naming}
        if set(stated.values()) <= {self._thread}:
            return tree
        threads = tree.threads(stated)
        return SpanTree(operation for operation in tree.top_down if threads[operation.id] in (None, self._thread))


def threads_of_spans(units: Iterable[Unit], rules: OtlpRules) -> dict[str, str | None]:
    """Maps each span id of one trace to the thread whose session shows it, or to None if the trace names no thread."""
    spans = {span.id: operation_of(unit, span, labels.KEYS) for unit in units if (span := span_of(unit))}
    tree = SpanTree(spans.values())
    stated = {
        it.id: with_service(it.service if rules.separate_services else None, it.thread or "")
        for it in _naming_threads(tree)
    }
    return tree.threads(stated)


def _with_logs(operation: Operation, logs: list[Logged] | None) -> Operation:
    if not logs:
        return operation
    more = tuple(pair for it in logs for pair in it.operation.labels)
    evaluations = tuple(evaluation for it in logs for evaluation in it.operation.evaluations)
    operation = replace(operation, labels=operation.labels + more, evaluations=operation.evaluations + evaluations)
    return completed(operation, logs) if operation.role is Role.MODEL else operation


def _naming_threads(tree: SpanTree) -> Iterator[Operation]:
    """Yields the spans whose thread is a session, by the rules of `routing`."""
    runtimes = {it.instrumentation.runtime for it in tree.top_down if it.instrumentation}
    takes_app_session = min(runtimes, key=RUNTIMES.index, default=OTEL).takes_app_session
    for operation in tree.top_down:
        instrumentation = operation.instrumentation
        if not operation.thread:
            continue
        if instrumentation is None or instrumentation.runtime is OTEL:
            counts = takes_app_session
        else:
            above = tree.ancestors(operation) if instrumentation.children_have_own_threads else ()
            counts = not any(it.role is Role.TOOL for it in above)
        if counts:
            yield operation
