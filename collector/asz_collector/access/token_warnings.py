"""Warns when a new token is probably not what its creator wants."""

import difflib

from sqlalchemy import Connection, select

from asz_collector.access import people
from asz_collector.access.tokens import GRANTS, Scope
from asz_collector.store.schema.access import tokens
from asz_collector.store.schema.structure import routes


def before_creating(
    connection: Connection, name: str, scope: Scope, owner: str | None, *, sees_all: bool
) -> str | None:
    senders = select(tokens.c.name, tokens.c.owner).where(tokens.c.scope == Scope.INGEST.value)
    owners = {row.name: row.owner for row in connection.execute(senders.order_by(tokens.c.created))}
    chosen = owner or name
    if scope is Scope.INGEST and owners and owners.get(name) != chosen:
        if name not in owners and people.is_owner(connection, chosen):
            return None
        similar = owners.get(name) or _closest(chosen, set(owners.values()))
        if similar or not owner:
            return (
                f"this token writes as {chosen}, a new owner. A machine that has sent as another owner would store its "
                f"history again, forgotten sessions too. To replace a token, "
                f"use `asz token rotate` or `--owner {similar or 'OWNER'}`."
            )
    if Scope.READ in GRANTS[scope] and not sees_all and chosen not in owners.values():
        has_sessions = connection.scalar(select(routes.c.owner).where(routes.c.owner == chosen).limit(1))
        if not has_sessions:
            similar = _closest(chosen, set(owners.values()))
            hint = f" Did you mean `--owner {similar}`?" if similar else ""
            return f"this token sees nothing: the owner {chosen} has no session, and no token that sends any.{hint}"
    return None


def _closest(name: str, owners: set[str]) -> str | None:
    for owner in sorted(owners):
        if name.lower().startswith(owner.lower()) or owner.lower().startswith(name.lower()):
            return owner
    return next(iter(difflib.get_close_matches(name, owners, n=1)), None)
