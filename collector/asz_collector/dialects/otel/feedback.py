"""Evaluations that name only a trace or a thread, such as an end user's feedback, and the trace that each is about."""

from bisect import bisect_right
from collections import defaultdict

from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.otel.evaluations import Evaluation

FEEDBACK_SCOPE = "asz.feedback"

_THREAD = "thread/"


def thread_name(thread: object) -> str | None:
    """Returns the name of the source that holds a thread's feedback. The thread's session has it as an alias."""
    name = label(thread)
    return name and _THREAD + name


class Feedback:
    """Assigns a thread's feedback to the last trace with an input that had begun by then, or else to the first one."""

    def __init__(self) -> None:
        self._on_traces: defaultdict[str, list[Evaluation]] = defaultdict(list)
        self._on_thread: list[Evaluation] = []
        self._starts: dict[str, int] = {}
        self._assigned: dict[str, list[Evaluation]] = {}

    def add(self, source_name: str, evaluation: Evaluation) -> None:
        (self._on_thread if source_name.startswith(_THREAD) else self._on_traces[source_name]).append(evaluation)

    def note_trace(self, trace: str, start_ns: int, has_input: bool) -> None:
        self._starts.pop(trace, None)
        if has_input:
            self._starts[trace] = start_ns

    def about(self, trace: str) -> list[Evaluation]:
        return [*self._on_traces.get(trace, ()), *self._assigned.get(trace, ())]

    def reassign(self) -> set[str]:
        """Returns the traces whose feedback has changed."""
        if not self._on_thread:
            return set()
        traces = sorted((start, name) for name, start in self._starts.items())
        before, self._assigned = self._assigned, {}
        for evaluation in self._on_thread if traces else ():
            _, name = traces[max(bisect_right(traces, evaluation.time_ns, key=lambda it: it[0]) - 1, 0)]
            self._assigned.setdefault(name, []).append(evaluation)
        return {name for name in before.keys() | self._assigned.keys() if before.get(name) != self._assigned.get(name)}
