"""Adds, changes and removes the annotations of a session that the caller may see."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.access.callers import Caller
from asz_collector.access.tokens import check_name
from asz_collector.annotations import drafts, storage
from asz_collector.annotations.storage import Annotation
from asz_collector.annotations.types import Draft, Value
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest, Forbidden, NotFound
from asz_collector.core.keys import SessionKey
from asz_collector.core.scopes import Scope
from asz_collector.queries.lookup import Session
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import routes, sessions

LOCAL_AUTHOR = "local"  # Where nobody has to sign in.
MAX_PER_SESSION = 5000


class Author(NamedTuple):
    name: str
    is_admin: bool = True


def author_of(caller: Caller, named: str | None = None) -> Author:
    """Returns the author of a request. It can name one itself only where nobody signs in."""
    if named and caller.name:
        raise BadRequest("author: on a collector, the author is whoever the token belongs to")
    return Author(check_name("author", named) if named else caller.name, caller.may(Scope.ADMIN))


def edit(
    session: Session, author: Author, wanted: Sequence[Draft] = (), removed: Sequence[str] = ()
) -> list[Annotation]:
    """Applies all edits or none. A title replaces the old one, and a score its author's earlier score of that name."""
    new = [_from_draft(session, author, it) for it in wanted]
    with changing(session.view.store, session.key) as connection:
        storage.remove(connection, session.key, [_editable(connection, session, author, it).id for it in removed])
        if new:
            stored = storage.of(connection, session.key, with_derived=False)
            if len({it.id for it in (*stored, *new)}) > MAX_PER_SESSION:
                raise BadRequest(f"a session holds {MAX_PER_SESSION} annotations at most")
        storage.remove(connection, session.key, (it.id for it in new))
        storage.put(session.view.store, connection, session.key, new)
    return new


def change(session: Session, author: Author, annotation_id: str, value: Value) -> Annotation:
    with changing(session.view.store, session.key) as connection:
        old = _editable(connection, session, author, annotation_id)
        if old.origin != "person":
            raise Forbidden("a judge's or an app's score cannot be changed; add your own score of the same name")
        name = old.name if old.kind == "score" else None
        new = _from_draft(session, author, Draft(kind=old.kind, name=name, value=value, step=old.step))
        new = new._replace(id=old.id) if old.kind == "note" else new
        storage.remove(connection, session.key, [old.id, new.id])
        storage.put(session.view.store, connection, session.key, [new])
    return new


@contextmanager
def changing(store: Store, key: SessionKey) -> Iterator[Connection]:
    """Opens a transaction after which the session's open pages are refreshed."""
    with store.write([key.owner]) as connection:
        check_filed(connection, key)
        yield connection
        connection.execute(sessions.update().where(of_session(sessions, key)).values(changed_at=now_ms()))


def check_filed(connection: Connection, key: SessionKey) -> None:
    """Raises NotFound if the session has been forgotten or moved since it was looked up."""
    if connection.scalar(select(routes.c.source).where(of_session(routes, key)).limit(1)) is None:
        raise NotFound("session not found")


def _from_draft(session: Session, author: Author, draft: Draft) -> Annotation:
    settings, step = session.view.settings, session.step(draft.step).id if draft.step else ""
    made = drafts.annotation_of(draft, step, author.name or LOCAL_AUTHOR)
    return storage.masked(made, Masker(settings.mask_patterns, enabled=settings.mask))


def _editable(connection: Connection, session: Session, author: Author, annotation_id: str) -> Annotation:
    """Returns an annotation that the author may edit. Only an admin may edit another person's note or score."""
    found = next((it for it in storage.of(connection, session.key) if it.id == annotation_id), None)
    if found is None:
        raise NotFound("annotation not found")
    if found.origin == "app" and found not in storage.of(connection, session.key, with_derived=False):
        raise Forbidden("that score came with the app's telemetry, and is removed only with its session")
    if found.kind in ("note", "score") and not author.is_admin and found.author != author.name:
        raise Forbidden(f"only its author or an admin can change that {found.kind}")
    return found
