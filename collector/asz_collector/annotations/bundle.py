"""Annotations in a bundle: one JSON message for each session that has any."""

from collections import defaultdict

import msgspec
from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.annotations import storage
from asz_collector.annotations.drafts import MAX_NAME_LENGTH, MAX_NOTE_LENGTH, MAX_SCORE
from asz_collector.annotations.storage import Annotation
from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.store.base import Store
from asz_collector.store.schema.annotations import annotations
from asz_collector.store.schema.base import of_session, same_session
from asz_collector.store.schema.structure import routes

# These exceed what a person may write: a mask has a character for each byte, and a judge's name includes its model's.
_MAX_KEY_LENGTH = 4 * MAX_NAME_LENGTH
_MAX_TEXT_LENGTH = 4 * MAX_NOTE_LENGTH


class _Packed(msgspec.Struct):
    runtime: str
    session: str
    annotations: list[Annotation]


def pack(connection: Connection, session: SessionKey | None) -> list[bytes]:
    query = select(routes.c.runtime, routes.c.native_id, *annotations.c[Annotation._fields]).distinct()
    query = query.join_from(annotations, routes, same_session(annotations, routes)).order_by(annotations.c.id)
    found = defaultdict(list)
    for runtime, name, *row in connection.execute(query.where(of_session(routes, session)) if session else query):
        found[runtime, name].append(Annotation(*row))
    return [msgspec.json.encode(_Packed(*name, rows)) for name, rows in found.items()]


def unpack(message: bytes, masker: Masker) -> tuple[SessionName, list[Annotation]]:
    packed = msgspec.json.decode(message, type=_Packed)
    if not all(map(_is_within_limits, packed.annotations)):
        raise msgspec.ValidationError("an annotation is past the limits")
    # An annotation dated in the future would win over every later change.
    found = [storage.masked(it, masker)._replace(time=min(max(it.time, 0), now_ms())) for it in packed.annotations]
    return SessionName(packed.runtime, packed.session), found


def _is_within_limits(annotation: Annotation) -> bool:
    return (
        max(map(len, (annotation.id, annotation.step, annotation.name, annotation.author))) <= _MAX_KEY_LENGTH
        and len(annotation.text) <= _MAX_TEXT_LENGTH
        and abs(annotation.number or 0) <= MAX_SCORE
    )


def land(store: Store, connection: Connection, session: SessionKey, found: list[Annotation]) -> None:
    """Stores a bundle's annotations. A session that was not imported, such as a forgotten one, gets none."""
    if connection.scalar(select(routes.c.source).where(of_session(routes, session)).limit(1)) is not None:
        storage.put(store, connection, session, found)
