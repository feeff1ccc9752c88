"""Named, revocable tokens. Only their digests are stored."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any

from sqlalchemy import Connection, select

from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.errors import BadRequest, NotFound
from asz_collector.store.base import Store
from asz_collector.store.schema.access import tokens
from asz_collector.store.sql import AnyRow, select_in

# No owner has this name, so it serves as the lock of the tokens.
_LOCK = "\x01tokens"
# A colon would make a qualified session id ambiguous.
_NAME = re.compile(r"\w[\w.@+-]{0,99}")
_VALID = select(tokens).where(tokens.c.revoked.is_(None))


class Scope(StrEnum):
    INGEST = auto()
    READ = auto()
    ANNOTATE = auto()
    ADMIN = auto()
    METRICS = auto()


# What a token of each scope may do.
GRANTS = {
    Scope.INGEST: frozenset({Scope.INGEST}),
    Scope.METRICS: frozenset({Scope.METRICS}),
    Scope.READ: frozenset({Scope.READ, Scope.METRICS}),
    Scope.ANNOTATE: frozenset({Scope.READ, Scope.METRICS, Scope.ANNOTATE}),
    Scope.ADMIN: frozenset({Scope.READ, Scope.METRICS, Scope.ANNOTATE, Scope.ADMIN}),
}


def check_name(what: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadRequest(f"{what}: use up to 100 letters, digits and . _ @ + -, beginning with a letter or digit")
    return name


def create(store: Store, name: str, scope: Scope, owner: str | None = None, *, sees_all: bool = True) -> str:
    token = f"asz_{secrets.token_urlsafe(32)}"
    row = (_digest(token), check_name("name", name), scope.value, check_name("owner", owner or name), sees_all)
    with store.write([_LOCK]) as connection:
        if connection.scalar(select(tokens.c.name).where(tokens.c.name == name, tokens.c.revoked.is_(None))):
            raise BadRequest(f"a token named {name} exists; revoke it first, or choose another name")
        store.put(connection, tokens, [(*row, now_ms(), None)])
    return token


def revoke(store: Store, name: str) -> None:
    valid = tokens.update().where(tokens.c.name == check_name("name", name), tokens.c.revoked.is_(None))
    with store.write([_LOCK]) as connection:
        if not connection.execute(valid.values(revoked=now_ms())).rowcount:
            raise NotFound(f"no valid token is named {name}")


def describe_all(connection: Connection) -> list[dict[str, Any]]:
    return [
        {
            "name": row.name,
            "scope": row.scope,
            "owner": row.owner,
            "sees": None if Scope.READ not in GRANTS[row.scope] else "all" if row.sees_all else "own",
            "created_at": rfc3339(row.created),
            "revoked_at": rfc3339(row.revoked),
        }
        for row in connection.execute(select(tokens).order_by(tokens.c.name, tokens.c.created))
    ]


def find_valid(connection: Connection, given: Iterable[str]) -> dict[str, AnyRow]:
    by_digest = {_digest(token): token for token in given}
    rows = select_in(connection, lambda some: _VALID.where(tokens.c.digest.in_(some)), by_digest)
    return {by_digest[row.digest]: row for row in rows}


def any_exists(connection: Connection) -> bool:
    return connection.scalar(select(tokens.c.name).limit(1)) is not None


def _digest(token: str) -> bytes:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
