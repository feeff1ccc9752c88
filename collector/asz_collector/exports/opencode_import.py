"""Builds the documents that `opencode import` reads. From version 1.2 on, OpenCode finds a session in no other way."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection

from asz_collector.dialects.kit.decoding import epoch_ms
from asz_collector.dialects.kit.loose import Object, as_text, at
from asz_collector.dialects.opencode.objects import Stored, object_in
from asz_collector.evidence import reading
from asz_collector.evidence.heads import Head

_PLAIN_ID = re.compile(r"\w{1,200}", re.ASCII)  # It becomes part of a file name.


def import_documents(connection: Connection, held: Iterable[Head]) -> dict[str, bytes]:
    """Returns a document for the session and one for each of its sub-agents, by session id, with parents first."""
    objects: defaultdict[str | None, dict[str, Stored]] = defaultdict(dict)
    # An upgraded installation holds an object as a file and as a row, and only the row goes on changing.
    for head in sorted(held, key=lambda it: (it.kind == "rows", it.modified)):
        blocks = reading.blocks_of_generation(connection, head.key, head.generation)
        for unit in reading.units_of(head.source, reading.chunks_of(blocks)):
            stored = object_in(head.source, unit)
            objects[stored.table][stored.id] = stored
    parts: defaultdict[str, list[Object]] = defaultdict(list)
    for _, part in sorted(objects["part"].items()):
        if not part.removed:
            parts[as_text(part.fields.get("messageID"))].append(_with_ids(part))
    messages: defaultdict[str | None, list[Object]] = defaultdict(list)
    for message in sorted(objects["message"].values(), key=_age):
        if not message.removed:
            messages[message.session].append({"info": _with_ids(message), "parts": parts[message.id]})
    return {
        session.id: msgspec.json.encode({"info": _session_info(session), "messages": messages[session.id]})
        for session in sorted(objects["session"].values(), key=_age)
        if messages[session.id] and _PLAIN_ID.fullmatch(session.id)
    }


def _age(stored: Stored) -> tuple[int, str]:
    return epoch_ms(at(stored.fields, "time", "created")) or 0, stored.id


def _with_ids(stored: Stored) -> Object:
    """Returns the object with its ids, which a database row keeps in separate columns."""
    return _without_none(stored.fields) | {"id": stored.id, "sessionID": stored.session}


def _session_info(session: Stored) -> Object:
    fields = session.fields
    if "project_id" in fields:  # A row, whose columns have other names than a file's fields.
        time = _without_none({"created": fields.get("time_created"), "updated": fields.get("time_updated")})
        kept = {key: fields.get(key) for key in ("parentID", "directory", "title", "version", "revert")}
        fields = kept | {"projectID": fields["project_id"], "time": time}
    # OpenCode requires a slug, which early versions lack and asz does not collect from the database.
    return {"id": session.id, "slug": session.id} | _without_none(fields)


def _without_none(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}
