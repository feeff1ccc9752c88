"""Handles the records that need no join: each becomes one step, or stays outside every Talk."""

from asz_assembler.model import StepKind, Unplaced, stable_id
from asz_assembler.records import Kind, Record
from asz_assembler.state import StreamState, name_of

_STEP_KINDS = {
    Kind.INPUT: StepKind.INPUT,
    Kind.QUEUED_INPUT: StepKind.INPUT,
    Kind.COMMAND: StepKind.COMMAND,
    Kind.DELEGATION: StepKind.AGENT_CALL,
    Kind.AGENT_OUTPUT: StepKind.AGENT_OUTPUT,
    Kind.NOTIFICATION: StepKind.NOTIFICATION,
    Kind.RESUME: StepKind.INPUT,
    Kind.INJECTED: StepKind.INJECTED,
    Kind.BOUNDARY: StepKind.BOUNDARY,
    Kind.SUMMARY: StepKind.SUMMARY,
    Kind.SYNTHETIC: StepKind.SYNTHETIC,
    Kind.API_ERROR: StepKind.API_ERROR,
    Kind.INTERRUPT: StepKind.INTERRUPT,
    Kind.NODE: StepKind.NODE,
}
_UNPLACED = frozenset({Kind.UNKNOWN, Kind.UNREADABLE, Kind.SPAN})


def add(state: StreamState, record: Record) -> int | None:
    """Returns the `seq` of the step that the record became."""
    if kind := _STEP_KINDS.get(record.kind):
        seq = state.add_step(
            kind,
            record,
            name_of(record),
            _STEP_KINDS.get(record.former_kind) if record.former_kind else None,
            content=record.content,
            name=record.name or ("resume" if record.kind is Kind.RESUME else None),
            branch=record.branch,
            shared_key=None if record.replayed else record.shared_key,
            outcome=record.outcome,
            duration_ms=record.duration_ms,
            sent=record.sent,
            visit=record.visit,
            note=record.note,
            rethrown=record.rethrown,
            model=record.model if kind is StepKind.API_ERROR else None,
        )
        if kind is StepKind.COMMAND:
            state.cursors.put("command", seq)
        elif kind is StepKind.AGENT_OUTPUT:
            state.cursors.put("output", seq)
        return seq
    if record.kind is Kind.COMMAND_OUTPUT:
        _command_output(state, record)
    elif record.kind in _UNPLACED:
        _unplaced(state, record)
    return None


def _command_output(state: StreamState, record: Record) -> None:
    command = state.cursors.get("command")
    if command is None:
        state.add_step(StepKind.COMMAND, record, name_of(record), result=record.content, outcome=record.outcome)
    else:
        state.amend_step(command, record, result=record.content, outcome=record.outcome, result_time=record.time)
        state.cursors.drop("command")


def _unplaced(state: StreamState, record: Record) -> None:
    unplaced = Unplaced(
        stable_id(f"{state.id}/{record.kind}/{name_of(record)}"),
        record.kind,
        state.id,
        record.location,
        record.name,
        record.time,
        record.content,
        record.id,
        record.parent,
        record.group,
        record.duration_ms,
        record.note,
    )
    state.unplaced.put(len(state.unplaced), unplaced)
