"""A line on its way to becoming Records."""

import zlib

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Ref
from asz_collector.dialects.base import Unit
from asz_collector.dialects.claude_code.lines import Line, decode
from asz_collector.dialects.decoding import label, time_ms

# The `part` of a Ref is one of these or the index of a block. "2/" before it means the third record of a joined line.
WHOLE = ""
SPOKEN = "spoken"  # A line's text and images, without the context that the client put ahead of them.
CONTEXT = "context"
RAW = "raw"  # The bytes of the unit, as text.

MIN_UNIQUE_LENGTH = 20
MIN_UNIQUE_CHARACTERS = 9


class Draft(Struct, gc=False):
    line: Line
    record: Record  # What every line has. It stays BOOKKEEPING unless a reader finds more in it.
    prefix: str = ""

    def ref(self, part: str | int = WHOLE) -> Ref:
        return Ref(self.record.location, f"{self.prefix}{part}")

    def become(self, kind: Kind, part: str | int = WHOLE, name: str | None = None, leading: bool = False) -> Record:
        record = self.record
        record.kind, record.content, record.name, record.leading = kind, self.ref(part), name, leading
        return record

    def sibling(self, suffix: str | int) -> "Draft":
        """For a line that holds several things. Its own id stays with the last, which the next line points at."""
        own = self.record
        return Draft(self.line, replace(own, id=own.id and f"{own.id}#{suffix}"), self.prefix)


def drafts_of(unit: Unit, stream: str) -> list[Draft]:
    drafts = []
    for index, line in enumerate(decode(unit).lines):
        own, parent, time = label(line.uuid), label(line.parent_uuid), time_ms(line.timestamp)
        record = Record(Kind.BOOKKEEPING, unit.location, own, parent, stream, time)
        if own is None:
            record.fingerprint = zlib.crc32(unit.data)
        drafts.append(Draft(line, record, f"{index}/" if index else ""))
    return drafts


def unreadable(unit: Unit, stream: str) -> list[Record]:
    """The Record for whatever a line holds besides whole records."""
    if not decode(unit).damaged:
        return []
    content = Ref(unit.location, RAW)
    return [Record(Kind.UNREADABLE, unit.location, stream=stream, content=content, fingerprint=zlib.crc32(unit.data))]


def looks_unique(identifier: str) -> bool:
    """Whether it is random enough that no unrelated session has it. A gateway's `msg_1` is not."""
    return len(identifier) >= MIN_UNIQUE_LENGTH and len(set(identifier)) >= MIN_UNIQUE_CHARACTERS


def shared_key(draft: Draft, session: str) -> str | None:
    """A fork keeps the ids of lines. One that others might use too is qualified with the session that wrote it."""
    line = draft.line
    if not line.uuid or not draft.record.id or looks_unique(line.uuid):
        return draft.record.id
    writer = line.request_session_id or (line.forked_from and line.forked_from.session_id) or session
    return label(f"{writer}/{line.uuid}")
