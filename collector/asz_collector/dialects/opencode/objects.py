"""A session, message or part in one shape, whether it was a row or a file."""

import contextlib
import re

from msgspec import Struct

from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.kit.decoding import label, loads
from asz_collector.dialects.kit.loose import Object, as_object, embedded_json
from asz_collector.dialects.kit.rows import row_of

_SESSION_ID = re.compile(rb'"sessionID"\s*:\s*"(\w{1,200})"')


class Stored(Struct, gc=False):
    table: str | None  # None for what could not be read.
    id: str
    session: str | None
    fields: Object  # With the names that a file has.
    removed: bool = False


def object_in(source: Source, unit: Unit) -> Stored:
    return _row(source, unit) if source.kind == "rows" else _file(source, unit)


def _file(source: Source, unit: Unit) -> Stored:
    fields: Object = {}
    with contextlib.suppress(ValueError):
        fields = as_object(loads(unit.data))
    # The pattern finds the session even in a file that was read while it was being rewritten.
    named = _SESSION_ID.search(unit.data)
    stated = fields.get("sessionID") or (named and named[1].decode())
    session = source.name if source.kind == "session" else label(stated)
    return Stored(source.kind if fields else None, source.name, session, fields)


def _row(source: Source, unit: Unit) -> Stored:
    row = row_of(unit)
    columns = row.columns
    if row.table == "session":
        times = {"created": columns.get("time_created"), "archived": columns.get("time_archived")}
        renamed = {"parentID": columns.get("parent_id"), "time": times, "revert": embedded_json(columns.get("revert"))}
        return Stored("session", source.name, source.name, columns | renamed)
    fields = as_object(embedded_json(columns.get("data")))
    name = label(columns.get("id")) or row.key or str(unit.location.offset)
    ids = {"messageID": columns.get("message_id"), "type": columns.get("type"), "seq": columns.get("seq")}
    return Stored(row.table if fields else None, name, source.name, ids | fields, columns.get("removed") is True)
