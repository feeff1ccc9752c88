"""One generation of one rollout file: its header, where its turns begin, and which of them are its parent's."""

import zlib
from collections.abc import Container

from asz_assembler.records import MAIN, Kind, Kinship, Origin, SessionFacts
from asz_collector.core.sources import Source
from asz_collector.dialects.codex.conversation import Conversation
from asz_collector.dialects.codex.lines import HEADER, MADE_UP, Line
from asz_collector.dialects.codex.thread import branch_of, session_facts, stream_facts, thread_of
from asz_collector.dialects.codex.writer import Writer
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import as_text


class Rollout:
    def __init__(self, source: Source, session: str, first: Line) -> None:
        self.thread = thread_of(source, first)
        self.turns: set[str] = set()
        stream = MAIN if self.thread.id == session else self.thread.id
        self.writer = Writer(stream, self.thread.forked_from or self.thread.id)
        self.conversation = Conversation(self.writer)
        self._is_child = self.writer.stream != MAIN
        if self._is_child:
            self.writer.leave_out_inherited()
        self._described = False
        self._forked = self.thread.forked_from is not None
        self._turn: str | None = None
        self._replaying = False
        self._reached_own_turn = False
        self._undecided: dict[str, str] = {}  # Turns that only the parent's rollout can tell about, with their digests.

    def read(self, line: Line, data: bytes) -> None:
        if line.subtype == MADE_UP:
            return
        self.conversation.settle_possible_prompt(line)
        if line.type == HEADER:
            self._header(line)
            return
        turn = label(line.payload.get("turn_id"))
        if line.subtype == "task_started" or (line.type == "turn_context" and turn and turn != self._turn):
            self._begin_turn(turn or "")
        self.writer.inherited = self._is_inherited(line)
        if not (line.type and self.conversation.read(line)):
            name = label("/".join(filter(None, (line.type, line.subtype))))
            kind = Kind.UNKNOWN if line.type else Kind.UNREADABLE
            self.writer.add_unnamed(kind, line, name=name, fingerprint=zlib.crc32(data))

    def leave_out(self, parent_turns: Container[str]) -> None:
        """Drops the turns at its beginning that the parent's rollout holds too."""
        while (turn := next(iter(self._undecided), None)) is not None and turn in parent_turns:
            self.writer.drop_turn(self._undecided.pop(turn))
            self._replaying = turn == self._turn

    def _header(self, line: Line) -> None:
        other = label(line.payload.get("id"))
        if other in (None, self.thread.id):
            self._describe(line)
        elif not self.turns:
            self._replayed_header(line, str(other))

    def _describe(self, line: Line) -> None:
        self.writer.branch = branch_of(line.payload) or self.writer.branch
        if self._described:
            return
        self._described = True
        self.conversation.work_in(as_text(line.payload.get("cwd")))
        self.conversation.use_provider(line.payload.get("model_provider"))
        if self._is_child:
            self.writer.add_unnamed(Kind.FACTS, line, stream_facts=stream_facts(line.payload))
        else:
            self.writer.add_unnamed(Kind.FACTS, line, session_facts=session_facts(self.thread, line.payload))

    def _replayed_header(self, line: Line, ancestor: str) -> None:
        if not (self._is_child or self._forked):
            origin = Origin(Kinship.FORKED_FROM, "a second session_meta", ancestor)
            self.writer.add_unnamed(Kind.FACTS, line, session_facts=SessionFacts(origin=origin))
        self.writer.descend_from(ancestor)
        self._forked, self._replaying = True, self._is_child

    def _begin_turn(self, turn: str) -> None:
        if self._is_child and not self.turns:
            # A thread does nothing before its first turn, so any usage so far was replayed.
            self.writer.section.remove(lambda record: record.kind is Kind.RESPONSE)
        self.writer.begin_turn(turn, unique=turn not in self.turns)
        self.conversation.begin_turn()
        self.turns.add(turn)
        self._turn = turn
        if (self._is_child or self._forked) and not self._reached_own_turn:
            own = self.thread.predates(turn)
            self._replaying, self._reached_own_turn = own is False, own is True
            if own is None and self._is_child and self._forked and self.thread.own_from is None:
                self._undecided[turn] = self.writer.turn

    def _is_inherited(self, line: Line) -> bool:
        if not self._forked or self.thread.own_from is None or line.ordinal is None:
            return self._replaying
        # A migration moves the boundary to the end of the file, so a turn that is known to be its own overrules it.
        return line.ordinal < self.thread.own_from and not self._reached_own_turn
