"""Named, revocable tokens. Only their digests are stored."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, or_, select

from asz_collector.access import audit, teams
from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.errors import BadRequest, NotFound
from asz_collector.core.scopes import Scope as Scope
from asz_collector.core.scopes import Token
from asz_collector.store.base import Store
from asz_collector.store.schema.access import identities, tokens
from asz_collector.store.sql import AnyRow, select_in

# No owner has this name, so it serves as the lock of tokens, people and enrolments.
LOCK = "\x01tokens"
# The scope of a token from `asz login`, which has the rights of whoever approved it.
LOGIN = "login"
# A colon would make a qualified session id ambiguous.
_NAME = re.compile(r"\w[\w.@+'-]{0,99}")
_ALL = select(tokens)
_ANY = select(select(tokens.c.name).exists() | select(identities.c.id).exists())


# What a token of each scope may do.
GRANTS = {
    Scope.INGEST: frozenset({Scope.INGEST}),
    Scope.METRICS: frozenset({Scope.METRICS}),
    Scope.READ: frozenset({Scope.READ, Scope.METRICS}),
    Scope.ANNOTATE: frozenset({Scope.READ, Scope.METRICS, Scope.ANNOTATE}),
    Scope.ADMIN: frozenset(Scope) - {Scope.INGEST},
}


def check_name(what: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadRequest(f"{what}: use up to 100 letters, digits and . _ @ + ' -, beginning with a letter or digit")
    return name


def create(
    store: Store,
    name: str,
    scope: Scope,
    owner: str | None = None,
    *,
    sees_all: bool = True,
    lifetime_ms: int | None = None,
    actor: str = audit.COMMAND_LINE,
    holder: str | None = None,
    team: str | None = None,
    omits_text: bool = False,
) -> str:
    """Creates a token and returns its secret. With `team`, the token's owner becomes an app of that team."""
    check_name("name", name)
    if team and scope != Scope.INGEST:
        raise BadRequest("only a token of scope ingest can belong to a team")
    if omits_text and scope != Scope.INGEST:
        raise BadRequest("only a token of scope ingest can be limited to figures without text")
    with store.write([LOCK]) as connection:
        if connection.scalar(select(tokens.c.name).where(tokens.c.name == name, _is_valid())):
            raise BadRequest(f"a token named {name} exists; `asz token rotate {name}` replaces it, and keeps its owner")
        revoke_where(connection, tokens.c.name == name)  # An expired token frees its name.
        owner = check_name("owner", owner or name)
        audit.record(connection, actor, "token.create", owner, detail=f"{name}, scope {scope}")
        if team:
            teams.assign_app(connection, owner, team, actor)
        return issue(
            connection, name, scope, owner, lifetime_ms, sees_all=sees_all, holder=holder, omits_text=omits_text
        )


def issue(connection: Connection, name: str, scope: str, owner: str, lifetime_ms: int | None, **columns: Any) -> str:
    token, now = f"asz_{secrets.token_urlsafe(32)}", now_ms()
    row = {"digest": digest(token), "name": name, "scope": str(scope), "owner": owner, "created": now}
    connection.execute(tokens.insert().values(**row, expires=lifetime_ms and now + lifetime_ms, **columns))
    return token


def rotate(
    store: Store, name: str, *, grace_ms: int = 0, actor: str = audit.COMMAND_LINE, holder: str | None = None
) -> str:
    """Returns a new secret with the same name, owner, rights and lifetime. The old one works for `grace_ms` more."""
    with store.write([LOCK]) as connection:
        old = newest(connection, name)
        if old.scope == LOGIN:
            raise BadRequest("a login cannot be rotated; run `asz login` again")
        if grace_ms:
            ends = now_ms() + grace_ms
            lasts_longer = or_(tokens.c.expires.is_(None), tokens.c.expires > ends)
            connection.execute(tokens.update().where(tokens.c.name == name, lasts_longer).values(expires=ends))
        else:
            revoke_where(connection, tokens.c.name == name)
        audit.record(connection, actor, "token.rotate", old.owner, detail=name)
        lifetime_ms = old.expires and old.expires - old.created
        kept = {"sees_all": old.sees_all, "host": old.host, "omits_text": old.omits_text}
        return issue(connection, name, old.scope, old.owner, lifetime_ms, holder=holder, **kept)


def revoke(store: Store, name: str, *, actor: str = audit.COMMAND_LINE) -> None:
    with store.write([LOCK]) as connection:
        audit.record(connection, actor, "token.revoke", newest(connection, name).owner, detail=name)
        revoke_where(connection, tokens.c.name == name)


def revoke_where(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    """Revokes the matching tokens and the logins that were approved with them, and returns how many it revoked."""
    unrevoked = tokens.c.revoked.is_(None)
    digests = connection.scalars(select(tokens.c.digest).where(unrevoked, *conditions)).all()
    ending = tokens.update().where(unrevoked, tokens.c.digest.in_(digests) | tokens.c.parent.in_(digests))
    return connection.execute(ending.values(revoked=now_ms())).rowcount


def newest(connection: Connection, name: str) -> AnyRow:
    """Returns the newest unrevoked token with this name, which may have expired."""
    named = _ALL.where(tokens.c.name == check_name("name", name), tokens.c.revoked.is_(None))
    if not (row := connection.execute(named.order_by(tokens.c.created.desc())).first()):
        raise NotFound(f"no valid token is named {name}")
    return row


def own_name(owner: str, label: str) -> str:
    """Prefixes a name that a person chose with their owner, so that it cannot pass for another's in the audit log."""
    return owner[:60] + "+" + re.sub(r"[^\w.-]+", "-", label)[:39]


def unused_name(connection: Connection, owner: str, label: str) -> str:
    name = own_name(owner, label)
    is_taken = connection.scalar(select(tokens.c.name).filter_by(name=name, revoked=None))
    return f"{name[:93]}.{secrets.token_hex(3)}" if is_taken else name


def describe_all(connection: Connection, owner: str | None = None) -> list[Token]:
    """Lists one owner's tokens, or with None everyone's."""
    chosen = select(tokens) if owner is None else select(tokens).where(tokens.c.owner == owner)
    apps = teams.apps(connection)
    rows = connection.execute(chosen.order_by(tokens.c.name, tokens.c.created))
    return [_describe(row, apps.get(row.owner)) for row in rows]


def _describe(row: AnyRow, team: str | None) -> Token:
    reads = Scope.READ in GRANTS.get(row.scope, ())
    return Token(
        name=row.name,
        scope=row.scope,
        owner=row.owner,
        team=team,
        sees="person" if row.scope == LOGIN else None if not reads else "all" if row.sees_all else "own",
        content="none" if row.omits_text else "all",
        host=row.host,
        state=state_of(row),
        created_at=rfc3339(row.created),
        last_used_at=rfc3339(row.last_used),
        expires_at=rfc3339(row.expires),
        revoked_at=rfc3339(row.revoked),
    )


def state_of(row: AnyRow) -> Literal["valid", "expired", "revoked"]:
    return "revoked" if row.revoked else "expired" if row.expires and row.expires <= now_ms() else "valid"


def find(connection: Connection, given: Iterable[str]) -> dict[str, AnyRow]:
    """Looks secrets up. It also finds revoked and expired tokens, so that a refusal can give the reason."""
    by_digest = {digest(token): token for token in given}
    rows = select_in(connection, lambda some: _ALL.where(tokens.c.digest.in_(some)), by_digest)
    return {by_digest[row.digest]: row for row in rows}


def any_exists(connection: Connection) -> bool:
    """Says whether any token was ever created, or anyone has signed in through a provider."""
    return bool(connection.scalar(_ANY))


def digest(secret: str) -> bytes:
    """Returns the SHA-256 of a secret. A secret has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _is_valid() -> ColumnElement[bool]:
    return tokens.c.revoked.is_(None) & or_(tokens.c.expires.is_(None), tokens.c.expires > now_ms())
