"""Shares one session with a person or a team."""

from typing import Literal

from sqlalchemy import Connection

from asz_collector.access import audit, people
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest, NotFound
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.store.base import Store
from asz_collector.store.schema.access import shares
from asz_collector.store.schema.base import delete_session, of_session
from asz_collector.store.sql import AnyRow

Kind = Literal["person", "team"]


def share(store: Store, settings: Settings, session: AnyRow, kind: Kind, name: str, *, actor: str) -> None:
    with store.write() as connection:
        name = people.owner_named(connection, name) if kind == "person" else name
        # Otherwise a mistyped name would share the session with whoever gets that name one day.
        if kind == "person" and not people.is_owner(connection, name):
            raise BadRequest(f"there is no person named {name}; they have to sign in once first")
        if kind == "team" and name not in settings.sso_teams:
            raise BadRequest(f"there is no team {name}")
        store.put(connection, shares, [(session.owner, session.session, kind, name, now_ms())])
        audit.record(connection, actor, "share", session.owner, session.native_id, f"{kind} {name}")


def take_back(store: Store, session: AnyRow, kind: str, name: str, *, actor: str) -> None:
    with store.write() as connection:
        name = people.owner_named(connection, name) if kind == "person" else name
        this = of_session(shares, SessionKey.in_row(session)), shares.c.kind == kind, shares.c.name == name
        if not connection.execute(shares.delete().where(*this)).rowcount:
            raise NotFound("the session is not shared with them")
        audit.record(connection, actor, "unshare", session.owner, session.native_id, f"{kind} {name}")


def note_removal(connection: Connection, session: AnyRow, action: str, actor: str) -> None:
    """Deletes a session's shares and records the event. Call it in the transaction that removes the session."""
    delete_session(connection, [shares], SessionKey.in_row(session))
    audit.record(connection, actor, action, session.owner, session.native_id, session.runtime)
