"""Adds to a step what other sources hold about it: attachments, and independent measurements."""

from operator import attrgetter

from msgspec.structs import replace

from asz_assembler.lanes import LaneSection
from asz_assembler.model import OpenReference, Step, StepKind, stable_id
from asz_assembler.records import MAIN, Kind, Outcome, Record, Resolution, Usage
from asz_assembler.stages import repeats
from asz_assembler.state import StreamState
from asz_assembler.tables import Journal, Table

Subject = tuple[bool, str]
"""What a record amends: True for a model call or False for a tool call, and the runtime's id of that call."""

_counts = attrgetter("input", "output", "cache_read", "cache_write", "cache_write_1h", "reasoning")


class Amendments:
    def __init__(self) -> None:
        self.journal = Journal()
        self.records: Table[Subject, tuple[Record, ...]] = Table(self.journal)
        self._seen: Table[object, int] = Table(self.journal)

    def feed(self, section: LaneSection, record: Record) -> None:
        if not repeats.is_repeat(self._seen, section, record):
            subject = (record.tool is None, record.tool or record.call or "")
            self.records.put(subject, (*self.records.get(subject, ()), record))

    def apply(self, state: StreamState, step: Step) -> Step:
        subject = subject_of(step)
        if subject is not None and subject in self.records and find(state, subject) == step.seq:
            for record in self.records[subject]:
                step = _amend(step, record)
        return step

    def open_reference(self, subject: Subject) -> OpenReference:
        is_call, name = subject
        wants = "model call" if is_call else "tool request"
        return OpenReference(stable_id(f"amends/{subject}"), wants, name, MAIN, None, self.records[subject][0].location)


def subject_of(step: Step) -> Subject | None:
    return None if step.key is None else (step.kind is StepKind.MODEL_CALL, step.key)


def find(state: StreamState, subject: Subject) -> int | None:
    is_model_call, key = subject
    return (state.calls if is_model_call else state.requests).get(key)


def _amend(step: Step, record: Record) -> Step:
    if record.location not in step.evidence:
        step = replace(step, evidence=(*step.evidence, record.location))
    if record.kind is Kind.ATTACHMENT:
        return replace(step, attachments=(*step.attachments, record.content)) if record.content else step
    if record.duration_ms is not None:
        step = replace(step, duration_ms=record.duration_ms)
    if step.usage and record.usage and _usage_differs(step.usage, record.usage):
        return replace(step, resolution=Resolution.CONFLICT, note="Another source gives a different usage.")
    if step.outcome and record.outcome and (step.outcome is Outcome.ERROR) != (record.outcome is Outcome.ERROR):
        return replace(step, resolution=Resolution.CONFLICT, note="Another source gives a different outcome.")
    return step


def _usage_differs(one: Usage, other: Usage) -> bool:
    pairs = zip(_counts(one), _counts(other), strict=True)
    return any(first is not None and second is not None and first != second for first, second in pairs)
