"""Marks the history that a session copied from another, so that it is shown but counted once."""

from collections.abc import Container

from msgspec.structs import replace

from asz_assembler.model import StepKind
from asz_assembler.records import MAIN, Record
from asz_assembler.state import StreamState


def mark(state: StreamState, record: Record, first_new: int, inherited_keys: Container[str]) -> None:
    """Marks the new steps that are inherited.

    `inherited_keys` are the shared keys that another session is credited with.
    """
    if not inherited_keys and not record.replayed:
        return
    for seq in range(first_new, len(state.steps)):
        step = state.steps[seq]
        if record.replayed:
            _inherit(state, seq, with_talk=state.id == MAIN)
        elif step.call is not None:
            if state.steps[step.call].inherited:
                _inherit(state, seq)
        elif step.shared_key in inherited_keys:
            # A prompt is inherited when the call that answered it is, whatever id the copy gave it.
            for earlier in range(state.cursors.get("undecided", 0), seq + 1):
                if state.steps[earlier].call is None:
                    _inherit(state, earlier)
            state.cursors.put("undecided", seq + 1)
        elif step.kind is StepKind.MODEL_CALL:
            state.cursors.put("undecided", seq + 1)
        elif step.copied and step.shared_key is None and seq > 0 and state.steps[seq - 1].inherited:
            _inherit(state, seq)


def _inherit(state: StreamState, seq: int, with_talk: bool = True) -> None:
    state.amend_step(seq, inherited=True)
    step = state.steps[seq]
    talk = state.talks[step.talk]
    if with_talk and talk.id[1:] == step.id:  # A Talk's id is "t" and the id of the step that opened it.
        state.talks.put(talk.ordinal, replace(talk, inherited=True))
