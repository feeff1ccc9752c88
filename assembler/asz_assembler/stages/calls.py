"""Stage 3: group the fragments of a response into one model call, with its text and thinking."""

from asz_assembler.model import Step, StepKind
from asz_assembler.records import Kind, PartKind, Qualification, Record, Usage
from asz_assembler.state import StreamState, name_of

_STEP_KINDS = {PartKind.TEXT: StepKind.TEXT, PartKind.THINKING: StepKind.THINKING}


def group(state: StreamState, record: Record) -> int | None:
    """Returns the `seq` of the model call that the record is a fragment of."""
    if record.kind is not Kind.RESPONSE:
        return None
    name = name_of(record)
    key = record.call or name
    call = state.calls.get(key)
    if call is None:
        call = _begin(state, record, key)
    else:
        _extend(state, record, call)
    for index, part in enumerate(record.parts):
        if kind := _STEP_KINDS.get(part.kind):
            seq = state.add_step(kind, record, f"{key}/{name}/{index}", content=part.content, call=call)
            if kind is StepKind.TEXT:
                state.cursors.put("output", seq)
    return call


def _begin(state: StreamState, record: Record, key: str) -> int:
    call = state.add_step(
        StepKind.MODEL_CALL,
        record,
        key,
        name=record.model,
        key=key,
        branch=record.branch,
        usage=record.usage,
        usage_qualification=record.usage_qualification or (None if record.usage else Qualification.UNAVAILABLE),
        shared_key=None if record.replayed else record.shared_key,
        duration_ms=record.duration_ms,
        sent=record.sent,
        note=record.note,
    )
    state.calls.put(key, call)
    state.cursors.drop("output")
    return call


def _extend(state: StreamState, record: Record, call: int) -> None:
    step = state.steps[call]
    # Early fragments carry a stub or a repeat of the usage, so the last one wins and none are added up.
    latest = record if record.usage else step
    state.amend_step(
        call,
        record,
        name=record.model or step.name,
        usage=latest.usage,
        usage_qualification=latest.usage_qualification,
        duration_ms=step.duration_ms if record.duration_ms is None else record.duration_ms,
        sent=record.sent or step.sent,
        note=record.note or (None if _is_completed(step, latest.usage) else step.note),
    )


def _is_completed(step: Step, usage: Usage | None) -> bool:
    """Says whether incomplete usage has now been completed, so that the note about it no longer applies."""
    return bool(step.usage and step.usage.incomplete and usage and not usage.incomplete)
