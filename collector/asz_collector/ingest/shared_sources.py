"""Tells apart the records of sessions that share a source.

One trace can hold several threads, and Claude Code writes the titles of earlier sessions into a new session's file.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from asz_assembler.records import Location
from asz_collector.core import units
from asz_collector.core.keys import Owned, SessionKey, source_id
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.claude_code.sources import RUNTIME as CLAUDE_CODE
from asz_collector.dialects.otel.reader import threads_of_spans
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE, LOGS, TRACE, log_record_of, span_of
from asz_collector.evidence import heads, reading, tombstones, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest.otlp_rules import stored_otlp_rules
from asz_collector.store import erasure
from asz_collector.store.base import Store
from asz_proto.session_data_pb2 import GAP_PRUNED, SHAPE_LINES, SHAPE_TELEMETRY

_IS_SUMMARY = re.compile(rb'"type"\s*:\s*"summary"')
_RECORD_ID = re.compile(rb'"uuid"\s*:\s*"([^"]+)"')
LEAF_ID = re.compile(rb'"leafUuid"\s*:\s*"([^"]+)"')


class _Trace(NamedTuple):
    sessions: frozenset[SessionName]  # This includes forgotten sessions.
    span_sessions: dict[str, frozenset[str]]  # By span id, the ids of the sessions that show the span.
    removed: frozenset[str]  # The ids of the spans that went with a forgotten session.


def foreign_records(connection: Connection, held: Sequence[Head], session_ids: Collection[str]) -> set[Location]:
    """Returns the records in one session's sources that belong to none of the sessions with these ids."""
    return foreign_telemetry(connection, held, session_ids) | _foreign_titles(connection, held)


def foreign_telemetry(connection: Connection, held: Iterable[Head], session_ids: Collection[str]) -> set[Location]:
    """Like `foreign_records`, for spans and log records only."""
    found = set()
    for head in (it for it in held if it.shape == SHAPE_TELEMETRY):
        trace = _read_trace(connection, head)
        if len(trace.sessions) > 1 or trace.removed:
            # A log record whose span has not arrived could belong to any session of the trace.
            unsure = {it.id for it in trace.sessions}.difference(session_ids)
            for unit in _units(connection, head):
                span = _span_id(head.source, unit)
                ids = trace.span_sessions.get(span)
                is_foreign = ids.isdisjoint(session_ids) if ids else bool(unsure) or span in trace.removed
                if is_foreign:
                    found.add(unit.location)
    return found


def is_own_record(connection: Connection, session: SessionKey, session_id: str, location: Location) -> bool:
    """Says whether the location is exactly one record of the session.

    Any other range could reach into a foreign record.
    """
    held = heads.of_session(connection, session)
    head = next((it for it in held if it.id == location.source), None)
    if head is None or not (unit := reading.unit_at(connection, head.key, head.source, location)):
        return False
    if head.shape == SHAPE_TELEMETRY:
        return location not in foreign_telemetry(connection, [head], [session_id])
    return not _leaf_of_title(unit) or location not in _foreign_titles(connection, held)


def without(source: Source, pieces: Sequence[Block], unwanted: Collection[Location]) -> list[Block]:
    """Returns the blocks of one chunk without those records. All others keep their offsets.

    A span becomes a gap. A line becomes spaces, since a sender's digest is known only where its batch ended.
    """
    chunk = next(reading.chunks_of(pieces), None) if unwanted else None
    places = [it.location for it in reading.units_of(source, [chunk] if chunk else []) if it.location in unwanted]
    if not chunk or not places:
        return list(pieces)
    if source.shape != SHAPE_TELEMETRY:
        data = bytearray(chunk.data)
        for place in places:
            data[place.offset - chunk.start : place.offset - chunk.start + place.length] = b" " * place.length
        return [
            it._replace(data=reading.compress(bytes(data[it.start - chunk.start : it.end - chunk.start])))
            for it in pieces
        ]
    (block,), blocks, start = pieces, [], chunk.start
    for gap_start, gap_end in [*map(_framed, places), (chunk.end, chunk.end)]:
        if start < gap_start:
            masked = reading.encode_ranges(it for it in reading.masked_ranges(block) if start <= it[0] < gap_start)
            kept = reading.compress(chunk.data[start - chunk.start : gap_start - chunk.start])
            blocks.append(block._replace(start=start, length=gap_start - start, masked=masked, data=kept))
        if blocks and blocks[-1].gap:
            gap_start = blocks.pop().start
        if gap_start < gap_end:
            gap = block._replace(start=gap_start, length=gap_end - gap_start, gap=GAP_PRUNED, masked=None, data=None)
            blocks.append(gap)
        start = gap_end
    return blocks


def remove_forgotten(store: Store, connection: Connection, head: Head) -> list[Head]:
    """Removes the spans and log records of forgotten sessions from a trace. Returns the sources that changed."""
    trace = _read_trace(connection, head)
    keys = {SessionKey.of(head.owner, *name): name.id for name in trace.sessions}
    forgotten = {keys[it] for it in tombstones.among(store, connection, keys)}
    to_remove = trace.removed | {span for span, ids in trace.span_sessions.items() if ids <= forgotten}
    if not to_remove:
        return []
    changed = []
    for part in heads.load(store, connection, [_sibling(head, TRACE), _sibling(head, LOGS)]).values():
        if unwanted := {it.location for it in _units(connection, part) if _span_id(part.source, it) in to_remove}:
            stored = list(reading.in_records(reading.blocks_from(connection, *part.key)))
            writing.delete(connection, part.key)
            writing.put(store, connection, (it for pieces in stored for it in without(part.source, pieces, unwanted)))
            erasure.schedule(connection)
            changed.append(part)
    return changed


def logs_of_cut_traces(connection: Connection, logs: Sequence[Head]) -> list[Head]:
    """Returns those sources of log records whose trace has had spans removed."""
    found = []
    for owner in {it.owner for it in logs}:
        by_trace = {_sibling(it, TRACE)[1]: it for it in logs if it.owner == owner}
        found += [by_trace[it] for it in {gap.source for gap in reading.recorded_gaps(connection, owner, by_trace)}]
    return found


def _read_trace(connection: Connection, head: Head) -> _Trace:
    """Reads which sessions a trace's spans belong to. `head` is the source of its spans or of its log records."""
    key = _sibling(head, TRACE)
    source = Source(key[1], head.host, head.runtime, TRACE, head.name, head.copy, head.shape)
    chunks = list(reading.chunks(connection, *key))
    found = list(reading.units_of(source, chunks))
    if not found:
        return _Trace(frozenset(), {}, frozenset())
    rules = stored_otlp_rules(connection)
    sessions = dialect_for(source.runtime, rules).route(source, frozenset(), found).sessions
    every_id = frozenset(it.id for it in sessions)
    common = frozenset(it.id for it in sessions if it.runtime != CLAUDE_CODE) or every_id
    threads = threads_of_spans(found, rules) if len(sessions) > 1 else {}
    span_sessions = {}
    for span in filter(None, map(span_of, found)):
        is_claude_code = span.scope.startswith(CLAUDE_CODE_SCOPE)
        named = str(span.attributes.get("session.id") if is_claude_code else threads.get(span.id))
        span_sessions[span.id] = every_id.intersection([named]) or common
    ever_held = writing.ids_of(connection, key) if any(it.gap == GAP_PRUNED for it in chunks) else ()
    return _Trace(sessions, span_sessions, frozenset(it.hex() for it in ever_held).difference(span_sessions))


def _foreign_titles(connection: Connection, held: Sequence[Head]) -> set[Location]:
    """Finds the titles of other sessions. A title names the last record of its session, which these files then lack."""
    files = [it for it in held if it.runtime == CLAUDE_CODE and it.shape == SHAPE_LINES]
    leaves = {it.location: leaf for head in files for it in _units(connection, head) if (leaf := _leaf_of_title(it))}
    if not leaves:
        return set()
    foreign = set(leaves.values())
    for head in files:
        for chunk in reading.chunks(connection, *head.key):
            foreign.difference_update(_RECORD_ID.findall(chunk.data))
    return {location for location, leaf in leaves.items() if leaf in foreign}


def _leaf_of_title(unit: Unit) -> bytes | None:
    leaf = LEAF_ID.search(unit.data)
    return leaf[1] if leaf and _IS_SUMMARY.search(unit.data) and not _RECORD_ID.search(unit.data) else None


def _units(connection: Connection, head: Head) -> Iterator[Unit]:
    return reading.units_of(head.source, reading.chunks(connection, *head.key))


def _span_id(source: Source, unit: Unit) -> str:
    """Returns the id of the span, or of the span in which the log record was written."""
    if source.kind == LOGS:
        return (record.span_id or "") if (record := log_record_of(unit)) else ""
    return span.id if (span := span_of(unit)) else ""


def _sibling(head: Head, kind: str) -> Owned:
    """Returns the key of the trace's source of that kind.

    Its spans and its log records are two sources with one name.
    """
    return head.owner, source_id(head.host, head.runtime, kind, head.name, head.copy)


def _framed(location: Location) -> tuple[int, int]:
    return location.offset - units.LENGTH_PREFIX, location.offset + location.length
