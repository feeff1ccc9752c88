"""Part of stage 7: how a Talk ended, where the evidence states it."""

from msgspec.structs import replace

from asz_assembler.model import Ending
from asz_assembler.records import Outcome, Record
from asz_assembler.state import StreamState

_ENDINGS = {Outcome.OK: Ending.FINISHED, Outcome.ERROR: Ending.FAILED, Outcome.PAUSED: Ending.WAITING}


def end(state: StreamState, record: Record, run: int) -> None:
    talk = state.talks[state.runs[run].talk]
    ending = _ENDINGS.get(record.outcome) if record.outcome else None
    state.talks.put(talk.ordinal, replace(talk, ending=ending, reply=record.content))


def reopen(state: StreamState, run: int) -> None:
    """Reopens the Talk of a new Run, and marks the Talk before it as unanswered if that was waiting."""
    talk = state.talks[state.runs[run].talk]
    if talk.ending:
        state.talks.put(talk.ordinal, replace(talk, ending=None))
    if (before := state.talks.get(talk.ordinal - 1)) and before.ending is Ending.WAITING:
        state.talks.put(before.ordinal, replace(before, ending=Ending.UNANSWERED))
