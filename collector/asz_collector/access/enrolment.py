"""A machine shows a short code, a person approves it, and the machine trades a secret of its own for a token."""

import re
import secrets

from sqlalchemy import Connection, select

from asz_collector.access import audit, tokens
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest, NotFound, Overloaded
from asz_collector.store.base import Store
from asz_collector.store.schema import access
from asz_collector.store.schema.access import agents, enrolments, refusals
from asz_collector.store.sql import AnyRow

LIFETIME_SECONDS = 600
MAX_WAITING = 1000
MAX_WAITING_PER_ADDRESS = 20
MAX_HOST_LENGTH = 255
# No vowels, so it spells no word, and nothing that looks like a digit.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_GONE = "the code is wrong, used, refused or too old; run `asz-agent login` again"


def start(store: Store, host: str, address: str) -> tuple[str, str]:
    """Returns the machine's secret, and the code for its user."""
    if not 0 < len(host) <= MAX_HOST_LENGTH or not host.isprintable():
        raise BadRequest(f"host: expected 1 to {MAX_HOST_LENGTH} printable characters")
    secret, code = secrets.token_urlsafe(32), "".join(secrets.choice(_LETTERS) for _ in range(8))
    with store.write([tokens.LOCK]) as connection:
        waiting = connection.scalars(select(enrolments.c.address).where(enrolments.c.expires > now_ms())).all()
        if len(waiting) >= MAX_WAITING or waiting.count(address) >= MAX_WAITING_PER_ADDRESS:
            raise Overloaded("too many codes are waiting to be approved; try again in a few minutes")
        row = {"code": code, "host": host, "address": address, "expires": now_ms() + LIFETIME_SECONDS * 1000}
        connection.execute(enrolments.insert().values(digest=tokens.digest(secret), **row))
    return secret, f"{code[:4]}-{code[4:]}"


def waiting_with(connection: Connection, code: str) -> AnyRow:
    typed = enrolments.c.code == re.sub(r"[^A-Z]", "", code.upper())
    rows = connection.execute(select(enrolments).where(typed, enrolments.c.expires > now_ms())).all()
    if len(rows) != 1 or rows[0].owner:
        raise NotFound(_GONE)
    return rows[0]


def answer(store: Store, code: str, owner: str | None, *, actor: str) -> None:
    """With no owner, the machine is refused."""
    with store.write([tokens.LOCK]) as connection:
        this = enrolments.c.digest == waiting_with(connection, code).digest
        if owner is None:
            connection.execute(enrolments.delete().where(this))
        else:
            tokens.check_name("owner", owner)
            connection.execute(enrolments.update().where(this).values(owner=owner, approver=actor))


def finish(store: Store, secret: str) -> tuple[str, str] | None:
    """The token and its owner, once. None while nobody has answered."""
    this = enrolments.c.digest == tokens.digest(secret), enrolments.c.expires > now_ms()
    with store.read_latest() as connection:
        row = connection.execute(select(enrolments).where(*this)).first()
    if not row:
        raise NotFound(_GONE)
    if not row.owner:
        return None
    with store.write([tokens.LOCK]) as connection:
        if not connection.execute(enrolments.delete().where(*this)).rowcount:
            raise NotFound(_GONE)
        tokens.revoke_where(connection, access.tokens.c.owner == row.owner, access.tokens.c.host == row.host)
        name = tokens.own_name(row.owner, row.host)
        if connection.scalar(select(access.tokens.c.name).filter_by(name=name, revoked=None)):
            name = f"{name[:93]}.{secrets.token_hex(3)}"
        audit.record(connection, row.approver, "machine.enrol", row.owner, detail=f"{row.host}, token {name}")
        token = tokens.issue(connection, name, tokens.Scope.INGEST, row.owner, None, sees_all=False, host=row.host)
    return token, row.owner


def owners_of(connection: Connection, host: str) -> set[str]:
    return set(connection.scalars(select(agents.c.owner).where(agents.c.host == host, agents.c.owner != "")))


def retire(store: Store, owner: str, host: str, *, actor: str = audit.COMMAND_LINE) -> None:
    """Takes a machine off the list, and revokes the token that it was enrolled with. Its sessions stay."""
    with store.write([tokens.LOCK]) as connection:
        found = tokens.revoke_where(connection, access.tokens.c.owner == owner, access.tokens.c.host == host)
        for table in (agents, refusals, enrolments):
            found += connection.execute(table.delete().where(table.c.owner == owner, table.c.host == host)).rowcount
        if not found:
            raise NotFound("that owner has no such machine")
        audit.record(connection, actor, "machine.remove", owner, detail=host)
