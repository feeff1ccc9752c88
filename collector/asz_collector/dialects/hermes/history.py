"""Recovers what was said, once, from rows that Hermes archives or deletes and then inserts again.

A rewrite inserts one block of rows: the beginning of the context, and in a compaction also a summary and the end of the
context. Nothing marks the copies or the end of the block, so the block is aligned with the context that it replaced.
"""

from collections.abc import Sequence

from msgspec import Struct

from asz_assembler.records import Kind
from asz_collector.dialects.hermes.messages import Message, State

# Rows of one block keep their old times or get times a microsecond apart. Rows appended one by one lie further apart.
_BLOCK_SECONDS = 0.0005
# How far a summary is looked for behind the beginning of a context. Hermes keeps three messages by default.
_MAX_HEAD = 64


class Entry(Struct, gc=False):
    first: Message  # Its content is the fullest: copies may be shortened.
    latest: Message
    summarised: bool = False
    after_reset: bool = False  # The context was compacted just before it, and no summary tells so.

    def taken_back(self, generation: int) -> bool:
        if self.latest.state is State.LIVE:
            return self.latest.last_generation < generation and not self.summarised
        return self.latest.state is State.REWOUND


class History:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.entries: list[Entry] = []
        self._messages = messages
        self._context: list[Entry] = []
        self._clock = 0.0
        self._in_block = False  # The last rows may be only the first part of a block.
        position = 0
        while position < len(messages):
            position = self._read_from(position)

    def append(self, message: Message) -> Entry | None:
        """Appends a row, unless it may change the meaning of those before it."""
        previous = self._context[-1].latest if self._context else message
        plain = message.kind is not Kind.SUMMARY and message.state is previous.state is State.LIVE
        same_generation = previous.last_generation == message.last_generation
        return self._add(message) if plain and same_generation and not self._in_block else None

    def _read_from(self, position: int) -> int:
        message = self._messages[position]
        replaced = self._replaced_at(position)
        if not replaced:
            self._add(message)
            return position + 1
        del self._context[-len(replaced) :]
        known = len(self.entries)
        end, compacted = self._read_block(position, replaced)
        newest = replaced[-1].latest
        archived = newest.state is State.COMPACTED and newest.last_generation >= message.first_generation
        if archived and not compacted and known < len(self.entries):
            self.entries[known].after_reset = True
        return end

    def _replaced_at(self, position: int) -> list[Entry]:
        """Returns the entries that a block at `position` replaces, or none if no block begins there."""
        context, message = self._context, self._messages[position]
        if not context or (message.state is State.REWOUND and not self._summary_follows(position)):
            return []
        kept = len(context)
        while kept and context[kept - 1].latest.last_generation < message.first_generation:
            kept -= 1
        if kept < len(context):
            return context[kept:]
        archived = context[-1].latest.state is State.COMPACTED
        return context[:] if archived and (message.state is State.LIVE or self._summary_follows(position)) else []

    def _summary_follows(self, position: int) -> bool:
        """Says whether a summary comes next, or after a copy of the context's beginning."""
        for offset, message in enumerate(self._messages[position : position + _MAX_HEAD]):
            if offset >= len(self._context) or self._context[offset].first.identity != message.identity:
                return message.kind is Kind.SUMMARY
        return False

    def _read_block(self, position: int, replaced: list[Entry]) -> tuple[int, bool]:
        """Returns where the block ends, and whether it held a new summary."""
        places: dict[str, list[int]] = {}
        for place, entry in enumerate(replaced):
            places.setdefault(entry.first.identity, []).append(place)
        expected, in_order, compacted, start = 0, True, False, position
        while position < len(self._messages):
            message = self._messages[position]
            together = message.time is not None and message.time <= self._clock + _BLOCK_SECONDS
            candidates = [place for place in places.get(message.identity, ()) if place >= expected]
            after_summary = compacted and self._messages[position - 1].kind is Kind.SUMMARY
            if in_order and expected in candidates[:1]:
                found: int | None = expected
            elif together or after_summary:
                found = self._best_place(position, replaced, candidates, together)
            else:
                found = None
            if found is not None:
                self._copy(replaced[found], message)
                expected, in_order = found + 1, True
            elif message.kind is Kind.SUMMARY and not compacted:
                self._add(message)
                compacted, in_order = True, False
                for entry in replaced:
                    entry.summarised = True
            elif together or position == start:
                self._add(message)
                in_order = False
            else:
                return position, compacted
            position += 1
        self._in_block = True
        return position, compacted

    def _best_place(self, position: int, replaced: list[Entry], candidates: list[int], together: bool) -> int | None:
        """Finds where the copies continue after a gap.

        Unless their times show it, they must run to the end of the context.
        """
        runs = {place: self._run(position, replaced, place) for place in candidates[-_MAX_HEAD:]}
        fitting = [place for place, run in runs.items() if together or place + run == len(replaced)]
        return max(fitting, key=lambda place: (runs[place], place), default=None)

    def _run(self, position: int, replaced: list[Entry], place: int) -> int:
        """Counts how many rows from `position` equal the entries from `place`."""
        for length in range(len(replaced) - place):
            if position + length == len(self._messages):
                self._in_block = True
                return length
            if self._messages[position + length].identity != replaced[place + length].first.identity:
                return length
        return len(replaced) - place

    def _add(self, message: Message) -> Entry:
        entry = Entry(message, message)
        self.entries.append(entry)
        self._copy(entry, message)
        return entry

    def _copy(self, entry: Entry, message: Message) -> None:
        entry.latest, entry.summarised = message, False
        self._clock = max(self._clock, message.time or 0)
        if message.state is not State.REWOUND:
            self._context.append(entry)
