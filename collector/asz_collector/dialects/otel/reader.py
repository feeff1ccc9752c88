"""Reads the traces of one thread. Each trace is one section, written anew whenever more of it arrives."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Score, Section
from asz_collector.core.otlp_rules import OtlpRules
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.kit.sections import GrowingSection
from asz_collector.dialects.otel import labels
from asz_collector.dialects.otel.conventions import OTEL, Role
from asz_collector.dialects.otel.evaluations import Evaluation
from asz_collector.dialects.otel.frameworks import RUNTIMES
from asz_collector.dialects.otel.listing import listed_log
from asz_collector.dialects.otel.logs import Logged, completed, logged
from asz_collector.dialects.otel.operations import Operation
from asz_collector.dialects.otel.reducing import operation_of
from asz_collector.dialects.otel.routing import with_service
from asz_collector.dialects.otel.span_tree import SpanTree
from asz_collector.dialects.otel.transcript import transcribe
from asz_collector.dialects.telemetry import LOGS, log_record_of, span_of

_NEVER = 1 << 64


class _Trace:
    def __init__(self) -> None:
        self.operations: dict[str, Operation] = {}
        self.logs: list[tuple[Logged, Record]] = []  # Each with how it is listed while no span takes it.
        self.unreadable: list[Record] = []
        self.section = GrowingSection()
        self.order: tuple[int, ...] = ()


class ThreadReader:
    def __init__(self, thread: str, rules: OtlpRules) -> None:
        self._thread, self._label_keys = thread, (*labels.KEYS, *rules.attributes)
        self._traces: defaultdict[str, _Trace] = defaultdict(_Trace)
        self._changed: set[str] = set()
        self._first_prompt = (_NEVER, "")  # When the first span with a recorded input began, and in which trace.
        self._trace_of_response: dict[str, str] = {}
        self._by_response: defaultdict[str, list[Evaluation]] = defaultdict(list)  # Those that name no span.

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        trace = self._traces[source.name]
        self._changed.add(source.name)
        for unit in units:
            if source.kind == LOGS and (record := log_record_of(unit)):
                self._add_log(source.name, logged(unit, record, self._label_keys), listed_log(unit, record))
            elif source.kind == LOGS or (span := span_of(unit)) is None:
                trace.unreadable.append(Record(Kind.UNREADABLE, unit.location))
            elif span.id not in trace.operations:
                operation = trace.operations[span.id] = operation_of(unit, span, self._label_keys)
                self._note(source.name, operation)

    def _add_log(self, name: str, log: Logged, listing: Record) -> None:
        for evaluation in log.operation.evaluations:
            if evaluation.response_id and not evaluation.span:
                self._by_response[evaluation.response_id].append(evaluation)
                self._changed.add(self._trace_of_response.get(evaluation.response_id, name))
                return
        self._traces[name].logs.append((log, listing))
        self._note(name, log.operation)

    def _note(self, name: str, operation: Operation) -> None:
        if operation.response_id:
            self._trace_of_response[operation.response_id] = name
        if operation.prompt and (operation.start_ns, name) < self._first_prompt:
            # Only the traces between the new first one and the old are read otherwise now.
            until = self._first_prompt[0]
            self._changed.update(key for key, it in self._traces.items() if it.order and it.order[0] <= until)
            self._first_prompt = (operation.start_ns, name)

    def sections(self) -> Iterable[Section]:
        changed, self._changed = self._changed, set()
        return [section for name in sorted(changed) for section in self._sections_of(name)]

    def _sections_of(self, name: str) -> list[Section]:
        trace = self._traces[name]
        trace.logs.sort(key=lambda it: (it[0].operation.start_ns, it[1].location))
        taken: defaultdict[str, list[Logged]] = defaultdict(list)
        listed = []
        for log, listing in trace.logs:
            if log.is_understood and log.operation.id in trace.operations:
                taken[log.operation.id].append(log)
            else:
                listed.append(listing)
        tree = self._own_part(SpanTree(_with_logs(it, taken.get(it.id)) for it in trace.operations.values()))
        order = (min((operation.start_ns for operation in tree.top_down), default=0),)
        if order != trace.order:
            trace.order, trace.section = order, GrowingSection()
        follows_content = self._first_prompt[0] < order[0] and self._first_prompt[1] != name
        records = transcribe(name, tree, dict(self._scores(tree)), follows_content)
        trace.section.reset([*records, *listed, *trace.unreadable])
        return trace.section.take(name, order)

    def _scores(self, tree: SpanTree) -> Iterator[tuple[str, tuple[Score, ...]]]:
        """An evaluation that names a response of this trace is of that, whichever span carries it."""
        models = {it.response_id: it.id for it in tree.top_down if it.response_id}
        found = [evaluation for it in tree.top_down for evaluation in it.evaluations]
        found += [evaluation for response in models for evaluation in self._by_response.get(response, ())]
        scores: defaultdict[str, list[Score]] = defaultdict(list)
        for evaluation in sorted(found, key=lambda it: (it.time_ns, it.score.name)):
            scores[models.get(evaluation.response_id or "") or evaluation.span or ""].append(evaluation.score)
        return ((span, tuple(some)) for span, some in scores.items())

    def _own_part(self, tree: SpanTree) -> SpanTree:
        """One request of an application can run several threads, and so one trace can hold them."""
        naming = list(_naming_threads(tree))
        stated = {it.id: it.thread or "" for it in naming}
        if self._thread not in stated.values():
            stated = {it.id: with_service(it.service, it.thread or "") for it in naming}
        if set(stated.values()) <= {self._thread}:
            return tree
        threads = tree.threads(stated)
        return SpanTree(operation for operation in tree.top_down if threads[operation.id] in (None, self._thread))


def _with_logs(operation: Operation, logs: list[Logged] | None) -> Operation:
    if not logs:
        return operation
    more = tuple(pair for it in logs for pair in it.operation.labels)
    evaluations = tuple(evaluation for it in logs for evaluation in it.operation.evaluations)
    operation = replace(operation, labels=operation.labels + more, evaluations=operation.evaluations + evaluations)
    return completed(operation, logs) if operation.role is Role.MODEL else operation


def _naming_threads(tree: SpanTree) -> Iterator[Operation]:
    """The spans whose thread is a session, by the rules of `routing`."""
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
