"""Decides whether the work after a local command belongs to the prompt before it or to the command itself."""

from asz_assembler.records import Kind, Record

_FROM_MODEL = (Kind.RESPONSE, Kind.API_ERROR)
_WORK = frozenset({*_FROM_MODEL, Kind.TOOL_RESULT, Kind.QUEUED_INPUT, Kind.NOTIFICATION, Kind.INTERRUPT})


class LocalCommands:
    """Reassigns the records that follow a local command.

    The client chains each line to the one before, so they all seem to belong to the command.
    A person can run a command while the agent works. Other commands, such as `/goal all tests pass`, start the agent.
    """

    def __init__(self) -> None:
        self._last_work: str | None = None  # The id of the latest record of a prompt's Run.
        self._last_call: str | None = None
        self._is_working = False  # That Run has not answered yet.
        self._follows_command = False
        self._has_arguments = False

    def note_command(self, has_arguments: bool) -> None:
        self._follows_command, self._has_arguments = True, has_arguments

    def place(self, record: Record) -> None:
        kind = record.kind
        if kind is Kind.INPUT or (kind is Kind.NOTIFICATION and record.opens_run):
            self._follows_command, self._is_working, self._last_work = False, True, record.id
        elif kind is Kind.SYNTHETIC:  # The client closes a Run that was cut off when it resumes the session.
            self._is_working = False
        elif kind in _WORK and (not self._follows_command or self._place_after_command(record)):
            self._last_work = record.id or self._last_work
            if kind is Kind.RESPONSE:
                self._is_working, self._last_call = any(part.request for part in record.parts), record.call
            elif kind in (Kind.INTERRUPT, Kind.API_ERROR):
                self._is_working = False
            elif kind is Kind.TOOL_RESULT:
                self._is_working = True

    def _place_after_command(self, record: Record) -> bool:
        """Returns whether the record is part of the agent's work."""
        goes_on = self._is_working or record.kind is Kind.TOOL_RESULT
        if record.kind in _FROM_MODEL:
            self._follows_command = False
            is_fragment = record.call is not None and record.call == self._last_call
            if self._last_work is None or (self._has_arguments and not (goes_on or is_fragment)):
                record.opens_run = True
                return True
        elif not goes_on:
            return False
        record.parent = self._last_work or record.parent
        return True
