"""Writes and reads annotations, within the caller's transaction."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.annotations.types import Kind
from asz_collector.core.keys import SessionKey, digest
from asz_collector.store import erasure
from asz_collector.store.base import Store
from asz_collector.store.schema.annotations import all_annotations, annotations
from asz_collector.store.schema.base import of_session
from asz_collector.store.sql import AnyRow

Origin = Literal["person", "judge", "app"]

_IF_NEWER = (
    ", ".join(f'"{name}" = excluded."{name}"' for name in ("text", "number", "author", "origin", "time", "details"))
    + " WHERE excluded.time >= annotations.time"
)


class Annotation(NamedTuple):
    """A row of `annotations` or `evaluations`, after the session's key."""

    id: str
    step: str
    kind: Kind
    name: str
    text: str
    number: float | None
    author: str
    origin: Origin
    time: int
    details: str | None = None

    @classmethod
    def in_row(cls, row: AnyRow) -> "Annotation":
        return cls(*(getattr(row, name) for name in cls._fields))


def id_of(step: str, kind: Kind, name: str, text: str, author: str) -> str:
    """Returns an annotation's id.

    Equal ids replace each other. So a session or step has one title, one star and each tag once, and each author can
    give it one score of each name.
    """
    own = {"score": (author,), "note": (author, text)}.get(kind, ())
    return f"{digest(step, kind, name, *own):016x}"


def put(store: Store, connection: Connection, session: SessionKey, new: Iterable[Annotation]) -> None:
    """Stores annotations. Of two with the same id the later one wins, whichever arrives first."""
    latest = {it.id: (*session, *it) for it in sorted(new, key=lambda it: it.time)}
    store.put(connection, annotations, list(latest.values()), update=_IF_NEWER)


def of(connection: Connection, session: SessionKey, *, with_derived: bool = True) -> list[Annotation]:
    table = all_annotations if with_derived else annotations
    own = select(*table.c[Annotation._fields]).where(of_session(table, session))
    return [Annotation(*row) for row in connection.execute(own.order_by(table.c.time, table.c.id))]


def remove(connection: Connection, session: SessionKey, ids: Iterable[str] | None = None) -> int:
    """Removes these annotations, or without `ids` all of the session's, and returns how many it removed."""
    chosen = [] if ids is None else [annotations.c.id.in_(list(ids))]
    return connection.execute(annotations.delete().where(of_session(annotations, session), *chosen)).rowcount


def move(store: Store, connection: Connection, old: SessionKey, new: SessionKey) -> None:
    """Moves the annotations of a session that gets another owner or id."""
    if old != new and (held := of(connection, old, with_derived=False)):
        put(store, connection, new, held)
        remove(connection, old)


def masked(annotation: Annotation, masker: Masker) -> Annotation:
    """Masks an annotation.

    Its id is made from the masked text, so masking on arrival and masking later give the same result.
    """

    def mask(text: str) -> str:
        return masker.mask(text.encode(errors="replace"))[0].decode(errors="replace")

    name, text = mask(annotation.name), mask(annotation.text)
    if (name, text) != (annotation.name, annotation.text):
        identity = id_of(annotation.step, annotation.kind, name, text, annotation.author)
        annotation = annotation._replace(id=identity, name=name, text=text)
    return annotation._replace(details=annotation.details and mask(annotation.details))


def annotated(connection: Connection) -> list[SessionKey]:
    return [SessionKey(*row) for row in connection.execute(select(*annotations.c["owner", "session"]).distinct())]


def remask(store: Store, connection: Connection, session: SessionKey, masker: Masker) -> int:
    """Masks a session's annotations again, and returns how many of them held a secret."""
    held = of(connection, session, with_derived=False)
    if changed := {it.id: new for it in held if (new := masked(it, masker)) != it}:
        remove(connection, session, changed)
        put(store, connection, session, changed.values())
        erasure.schedule(connection)
    return len(changed)
