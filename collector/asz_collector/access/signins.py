"""A browser's sign-in, which is a random id. The store keeps its digest, so every collector accepts the same ones."""

import secrets

from sqlalchemy import Connection, select

from asz_collector.access import audit, callers, tokens
from asz_collector.access.callers import Caller
from asz_collector.core.clock import now_ms
from asz_collector.store.base import Store
from asz_collector.store.schema import access
from asz_collector.store.schema.access import identities, signins


def begin(store: Store, lifetime_ms: int, *, token: str | None = None, identity: str | None = None) -> str:
    signin = secrets.token_urlsafe(32)
    row = {"token": tokens.digest(token) if token else None, "identity": identity, "expires": now_ms() + lifetime_ms}
    with store.write([tokens.LOCK]) as connection:
        connection.execute(signins.insert().values(digest=tokens.digest(signin), **row))
        if caller := caller_of(connection, signin):
            audit.record(connection, caller.name, "signin", caller.owner, detail="token" if token else "provider")
    return signin


def end(store: Store, signin: str) -> None:
    with store.read_latest() as connection:
        caller = caller_of(connection, signin)
    if caller:
        with store.write([tokens.LOCK]) as connection:
            connection.execute(signins.delete().where(signins.c.digest == tokens.digest(signin)))
            audit.record(connection, caller.name, "signout", caller.owner)


def caller_of(connection: Connection, signin: str) -> Caller | None:
    """Returns the signed-in caller, or None once the sign-in, its token or its person's access has ended."""
    current = signins.c.digest == tokens.digest(signin), signins.c.expires > now_ms()
    by_identity = select(identities).join(signins, signins.c.identity == identities.c.id).where(*current)
    by_token = select(access.tokens).join(signins, signins.c.token == access.tokens.c.digest).where(*current)
    caller = None
    if row := connection.execute(by_identity).first():
        caller = callers.of_identity(connection, row)
    elif row := connection.execute(by_token).first():
        caller = callers.of_token(connection, row)
    return caller._replace(signin=signin) if caller else None
