"""A transcript line together with the Record that is being built from it."""

import zlib

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Ref
from asz_collector.core.sources import Unit
from asz_collector.dialects.claude_code.lines import Line, decode
from asz_collector.dialects.kit.decoding import label, looks_unique, time_ms

# The `part` of a Ref is one of these or the index of a block. "2/" before it means the third record of a joined line.
WHOLE = ""
SPOKEN = "spoken"  # A line's text and images, without the context that the client put ahead of them.
CONTEXT = "context"
REASON = "reason"  # What a person said when they refused a tool. The index of the result follows it.
RAW = "raw"  # The bytes of the unit, as text.
EMBEDDED = ">"  # Before any of these: in the sub-agent's line that a progress line holds.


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
        """Returns another draft for a line that holds several things.

        The copy's id gets the suffix. The original keeps the line's id, which the next line names as its parent.
        """
        own = self.record
        return Draft(self.line, replace(own, id=own.id and f"{own.id}#{suffix}"), self.prefix)


def drafts_of(unit: Unit, stream: str) -> list[Draft]:
    """Returns a draft for each record in a line, after an UNREADABLE one if the line holds anything else."""
    decoded, at = decode(unit), unit.location
    drafts = []
    if decoded.damaged:
        rest = Record(Kind.UNREADABLE, at, stream=stream, content=Ref(at, RAW), fingerprint=zlib.crc32(unit.data))
        drafts.append(Draft(Line(), rest))
    for index, line in enumerate(decoded.lines):
        record = Record(
            Kind.BOOKKEEPING, at, label(line.uuid), label(line.parent_uuid), stream, time_ms(line.timestamp)
        )
        if record.id is None:
            record.fingerprint = zlib.crc32(unit.data)
        drafts.append(Draft(line, record, f"{index}/" if index else ""))
    return drafts


def shared_key(draft: Draft, session: str) -> str | None:
    """Returns the line's id, which a fork keeps.

    An id that may not be unique is qualified with the session that wrote it.
    """
    line = draft.line
    if not line.uuid or not draft.record.id or looks_unique(line.uuid):
        return draft.record.id
    writer = line.request_session_id or (line.forked_from and line.forked_from.session_id) or session
    return label(f"{writer}/{line.uuid}")
