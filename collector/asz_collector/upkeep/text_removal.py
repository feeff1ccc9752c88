"""Removes the text of a stored session and keeps its metadata, as if it had been collected with `content: none`."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans
from sqlalchemy import ColumnElement, Connection, exists

from asz_agent.privacy.stripping import Stripper
from asz_agent.runtimes import fields_of
from asz_collector.core import units
from asz_collector.core.keys import SessionKey
from asz_collector.dialects import without_text
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import heads, reading, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest import filing, masking, otlp_text
from asz_collector.store.base import Store
from asz_collector.store.schema.attributes import attributes
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.upkeep import foreign_titles, remasking
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_TELEMETRY


def has_no_text() -> ColumnElement[bool]:
    """Returns the condition on `sessions` that a session has no text."""
    label = attributes.c.name == without_text.ATTRIBUTE, attributes.c.value == without_text.NONE
    return exists().where(same_session(attributes, sessions), *label)


def drop_text(
    store: Store,
    connection: Connection,
    key: SessionKey,
    stripper: Stripper,
    is_due: Callable[[SessionKey], bool] = lambda _: False,
) -> bool:
    """Removes a session's text, and returns whether there was any. Call it with the owner's lock held.

    A source that other sessions share is skipped, unless `is_due` says that their text may go as well. The session is
    derived again, and the old text is erased later. Its sender does not send those bytes again.
    """
    foreign_titles.remove(store, connection, key)
    removed = False
    for head in heads.of_session(connection, key):
        if all(other == key or is_due(other) for other in filing.sessions_of(store, connection, [head.key])):
            strip = _strip_telemetry if head.shape == SHAPE_TELEMETRY else _strip_file
            removed |= strip(store, connection, head, stripper)
    return removed


def _strip_file(store: Store, connection: Connection, head: Head, stripper: Stripper) -> bool:
    changed, fields = [], fields_of(head.runtime, head.kind)
    for pieces, before in _readable(connection, head):
        after = stripper.records(before, fields, is_document=head.shape == SHAPE_DOCUMENT)
        if after != before:
            changed += masking.overwritten([it._replace(masked=None) for it in pieces], after, [])
    remasking.overwrite(store, connection, head, changed)
    return bool(changed)


def _strip_telemetry(store: Store, connection: Connection, head: Head, stripper: Stripper) -> bool:
    """Strips spans or log records. No sender tracks offsets in these bytes, so the blocks can shrink and move up."""
    stripped = {}
    for [block], before in _readable(connection, head):
        messages = []
        for unit in units.split(head.source, 0, 0, before):
            message = (ResourceLogs if head.kind == LOGS else ResourceSpans).FromString(unit.data)
            otlp_text.strip(message, stripper)
            messages.append(message.SerializeToString())
        if (after := units.frame(messages)) != before:
            stripped[block.start] = block._replace(length=len(after), masked=None, data=reading.compress(after))
    if not stripped:
        return False
    blocks, size = [], 0
    for block in reading.blocks_from(connection, *head.key):
        blocks.append(stripped.get(block.start, block)._replace(start=size))
        size = blocks[-1].end
    # Derived rows are dropped while the old blocks still exist, because clearing the index needs their text.
    remasking.derive_again(store, connection, head)
    writing.delete(connection, head.key)
    writing.put(store, connection, blocks)
    heads.put(store, connection, [replace(head, size=size, readable=size)])
    return True


def _readable(connection: Connection, head: Head) -> Iterator[tuple[list[Block], bytes]]:
    for pieces in reading.in_records(reading.blocks_from(connection, *head.key)):
        if not pieces[0].gap:
            with suppress(reading.Damaged):
                yield pieces, b"".join(map(reading.block_bytes, pieces))
