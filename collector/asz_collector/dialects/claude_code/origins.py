"""Finds where a session came from, and which of its lines are copies, from its own transcript alone."""

from asz_assembler.records import Kind, Kinship, Origin, Record
from asz_collector.dialects.claude_code.lines import Line
from asz_collector.dialects.kit.decoding import label

# From this patch release of 1.0 on, a resume appends to the same file.
RESUMES_IN_PLACE = 128
# History that 1.0 copied gets new timestamps all at once, faster than any model answers.
COPYING_MS = 50

_UNNAMED_CLEAR = Origin(Kinship.CLEARED_FROM, "it opens with the /clear command")


class Origins:
    def __init__(self, session: str) -> None:
        self.origin: Origin | None = None
        self._session = session.casefold()
        self._first: Record | None = None  # The first prompt or command.
        self._first_in_blocks = False
        self._called = False

    def is_copy(self, line: Line, time: int | None) -> bool:
        """Says whether a line was copied from another session.

        Of several ancestors, the last one named is the nearest.
        """
        if line.forked_from and self._is_other(line.forked_from.session_id):
            self._name_parent(line.forked_from.session_id, "its copied lines name the parent in forkedFrom")
        elif line.request_session_id and self._is_other(line.request_session_id):
            self._name_parent(line.request_session_id, "its copied calls name the parent in requestSessionId")
        elif line.type == "user" and self._is_other(line.session_id):
            self._name_parent(line.session_id, "its copied prompts keep the parent's sessionId")
        else:
            return line.type == "assistant" and self._is_restamped(line, time)
        return True

    def note(self, line: Line, record: Record) -> None:
        if self._first is None and record.kind in (Kind.INPUT, Kind.COMMAND):
            self._first = record
            self._first_in_blocks = line.message is not None and isinstance(line.message.content, list)
            if record.name == "/clear" and self.origin is None and not self._called:
                self.origin = _UNNAMED_CLEAR
        if self.origin is _UNNAMED_CLEAR and self._is_other(line.process_session_id):
            evidence = "it opens with /clear, and session_id names the first session of its process"
            self.origin = Origin(Kinship.CLEARED_FROM, evidence, label(line.process_session_id), names_chain=True)
        if record.kind is Kind.RESPONSE and not self._called:
            self._called = True
            self._note_first_call(line, record)

    def _note_first_call(self, line: Line, record: Record) -> None:
        patch = _patch_of_1_0(line.version)
        if patch is None or line.request_id or (self.origin and self.origin.parent):
            return
        if patch >= RESUMES_IN_PLACE:
            if record.copied:
                self.origin = Origin(Kinship.FORKED_FROM, "it opens with copied calls, as a fork did in 1.0")
        elif record.copied or self.origin is None:
            evidence = "it opens with calls that have no requestId, as a resume did in 1.0"
            self.origin = Origin(Kinship.CONTINUES, evidence)

    def _is_restamped(self, line: Line, time: int | None) -> bool:
        """Says whether 1.0 copied the line.

        A missing request id is not enough, as retried and gateway calls lack it too.
        """
        if line.request_id or not self._first_in_blocks or _patch_of_1_0(line.version) is None:
            return False
        first = self._first.time if self._first else None
        return time is not None and first is not None and abs(time - first) <= COPYING_MS

    def _is_other(self, session: str | None) -> bool:
        return session.casefold() != self._session if session else False

    def _name_parent(self, parent: str | None, evidence: str) -> None:
        self.origin = Origin(Kinship.FORKED_FROM, evidence, label(parent))


def _patch_of_1_0(version: str | None) -> int | None:
    patch = (version or "").removeprefix("1.0.")
    return int(patch) if patch.isdecimal() and len(patch) <= 3 else None
