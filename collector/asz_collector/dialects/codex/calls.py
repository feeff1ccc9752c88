"""Finds the model calls of a rollout, whose items do not say which call wrote them, and the usage of each."""

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import Kind, Part, Record, Usage
from asz_collector.dialects.codex.lines import Line
from asz_collector.dialects.codex.writer import Writer
from asz_collector.dialects.kit.decoding import count, label, signature
from asz_collector.dialects.kit.loose import Object, as_object
from asz_collector.dialects.kit.usage import served_by, usage_of

_COUNTS = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")


class _Call(Struct):
    key: str
    shared_key: str | None
    has_items: bool = False
    has_usage: bool = False
    searches: int = 0
    takes_items: bool = True


class Calls:
    """Groups items into calls. Usage follows a call's items, or up to about 0.47 precedes them, once for each call."""

    def __init__(self, writer: Writer) -> None:
        self.model: str | None = None
        self.tier: str | None = None
        self.provider: str | None = None
        self.leading = False  # The turn has no input yet, so a call is the compaction that makes room for it.
        self._writer = writer
        self._call: _Call | None = None
        self._has_turn_ids = False
        self._total: int | None = None
        self._turn_has_records = False
        self._counted: list[Record] = []  # What this turn took from `token_count` events.

    def begin_turn(self) -> None:
        self._has_turn_ids, self._turn_has_records, self._counted = True, False, []
        self.end_call()

    def end_call(self) -> None:
        self._call = None

    def tool_returned(self) -> None:
        """Ends the call's items.

        Before there were turn ids, each request of a call was written together with its output.
        """
        if self._call and self._has_turn_ids and not self._call.has_usage:
            self._call.takes_items = False

    def add_item(self, line: Line, *parts: Part) -> None:
        call = self._call if self._call and self._call.takes_items else self._open()
        call.has_items = True
        self._write(call, line, parts=parts)

    def note_search(self) -> None:
        """Counts a web search, which the provider ran and charges for, in the call whose item was just added."""
        if self._call:
            self._call.searches += 1

    def add_late_item(self, line: Line, part: Part) -> None:
        """Adds to the latest call, though its usage has been read."""
        self._write(self._call or self._open(), line, parts=(part,))

    def add_usage_record(self, line: Line) -> None:
        """Reads a usage record.

        A turn that has these needs no `token_count`, which omits some calls and repeats others.
        """
        self._turn_has_records = True
        if self._counted:
            self._retract_counts()
        self.model = label(line.payload.get("model")) or self.model
        self._add_usage(line, as_object(line.payload.get("usage")))
        self.end_call()

    def add_token_count(self, line: Line) -> None:
        info = as_object(line.payload.get("info"))
        if not info:
            return
        last, total = as_object(info.get("last_token_usage")), _fingerprint(info.get("total_token_usage"))
        repeated, self._total = total == self._total, total
        if not (repeated or self._turn_has_records) and count(last.get("input_tokens")):
            self._counted.append(self._add_usage(line, last))

    def _retract_counts(self) -> None:
        retracted = {record.id for record in self._counted}
        self._writer.section.remove(lambda record: record.id in retracted)
        if self._call and self._call.key == self._counted[-1].call:
            self._call.has_usage = False
        self._counted = []

    def _add_usage(self, line: Line, usage: Object) -> Record:
        call = self._call if self._call and not self._call.has_usage else self._open()
        call.has_usage, call.takes_items = True, not call.has_items
        # With no turn id, only what a call used tells it from one that a fork made for the same prompt.
        call.shared_key = call.shared_key or f"{call.key}/{_fingerprint(usage):x}"
        return self._write(call, line, "usage", usage=served_by(_usage(usage, self.tier, call.searches), self.provider))

    def _open(self) -> _Call:
        key = self._writer.next_id("call")
        self._call = _Call(key, key if self._writer.turn_is_unique else None)
        return self._call

    def _write(
        self, call: _Call, line: Line, series: str = "item", parts: tuple[Part, ...] = (), usage: Usage | None = None
    ) -> Record:
        return self._writer.add(
            Kind.RESPONSE,
            line,
            series,
            call=call.key,
            shared_key=call.shared_key,
            model=self.model,
            parts=parts,
            usage=usage,
            leading=self.leading and not parts,
        )


def _fingerprint(usage: object) -> int:
    """Returns a digest of the counts that every version has. A resumed or migrated file gains others."""
    counts = as_object(usage)
    return signature([count(counts.get(f"{name}_tokens")) for name in ("input", "cached_input", "output", "total")])


def _usage(counts: Object, tier: str | None, searches: int) -> Usage | None:
    usage = usage_of(*(counts.get(f"{name}_tokens") for name in _COUNTS), input_holds_cache=True)
    return replace(usage, tier=tier, web_searches=searches or None) if usage and (tier or searches) else usage
