"""Issues a token to `asz-agent login` or `asz login` once a person has approved its code in the browser.

The command shows a short code, and keeps a secret that it trades for the token.
"""

import re
import secrets

from sqlalchemy import Connection, select

from asz_collector.access import audit, tokens
from asz_collector.access.callers import Caller
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest, Forbidden, NotFound, Overloaded
from asz_collector.store.base import Store
from asz_collector.store.schema import access
from asz_collector.store.schema.access import agents, enrolments, refusals
from asz_collector.store.sql import AnyRow

LIFETIME_SECONDS = 600
# asz does not learn that the provider has closed an account, so a login has to be renewed there.
LOGIN_LIFETIME_MS = 30 * 86_400_000
MAX_WAITING = 1000
MAX_WAITING_PER_ADDRESS = 20
MAX_HOST_LENGTH = 255
# The code has no vowels, so it spells no word, and no letter that looks like a digit.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_GONE = "the code is wrong, used, refused or expired; run the login command again"


def start(store: Store, host: str, address: str, *, is_login: bool = False) -> tuple[str, str]:
    """Starts an enrolment, and returns the machine's secret and the code for its user."""
    if not 0 < len(host) <= MAX_HOST_LENGTH or not host.isprintable():
        raise BadRequest(f"host: expected 1 to {MAX_HOST_LENGTH} printable characters")
    secret, code = secrets.token_urlsafe(32), "".join(secrets.choice(_LETTERS) for _ in range(8))
    with store.write([tokens.LOCK]) as connection:
        waiting = connection.scalars(select(enrolments.c.address).where(enrolments.c.expires > now_ms())).all()
        if len(waiting) >= MAX_WAITING or waiting.count(address) >= MAX_WAITING_PER_ADDRESS:
            raise Overloaded("too many codes are waiting to be approved; try again in a few minutes")
        row = {"code": code, "host": host, "address": address, "expires": now_ms() + LIFETIME_SECONDS * 1000}
        connection.execute(enrolments.insert().values(digest=tokens.digest(secret), is_login=is_login, **row))
    return secret, f"{code[:4]}-{code[4:]}"


def waiting_with(connection: Connection, code: str) -> AnyRow:
    typed = enrolments.c.code == re.sub(r"[^A-Z]", "", code.upper())
    rows = connection.execute(select(enrolments).where(typed, enrolments.c.expires > now_ms())).all()
    if len(rows) != 1 or rows[0].owner:
        raise NotFound(_GONE)
    return rows[0]


def approve(store: Store, code: str, approver: Caller, owner: str) -> None:
    """Approves a code. An agent will then send as `owner`, and a login will have the approver's own rights."""
    with store.write([tokens.LOCK]) as connection:
        row = waiting_with(connection, code)
        if not row.is_login and not approver.controls(owner):
            raise Forbidden("only that owner or an admin may enrol a machine for them")
        if row.is_login and owner != approver.owner:
            raise Forbidden("a login has your own rights, so you cannot approve it for another owner")
        if row.is_login and approver.is_login:  # It could otherwise renew itself for ever.
            raise Forbidden("one login cannot approve another; sign in with the browser")
        rights = {"identity": approver.identity, "parent": approver.token_digest} if row.is_login else {}
        approval = enrolments.update().values(owner=tokens.check_name("owner", owner), approver=approver.name, **rights)
        connection.execute(approval.where(enrolments.c.digest == row.digest))


def refuse(store: Store, code: str) -> None:
    with store.write([tokens.LOCK]) as connection:
        connection.execute(enrolments.delete().where(enrolments.c.digest == waiting_with(connection, code).digest))


def finish(store: Store, secret: str) -> tuple[str, str] | None:
    """Returns the token and its owner, once only. Returns None while the code waits for approval."""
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
        return (_issue_login if row.is_login else _issue_machine_token)(connection, row), row.owner


def _issue_machine_token(connection: Connection, row: AnyRow) -> str:
    tokens.revoke_where(connection, access.tokens.c.owner == row.owner, access.tokens.c.host == row.host)
    name = tokens.unused_name(connection, row.owner, row.host)
    audit.record(connection, row.approver, "machine.enrol", row.owner, detail=f"{row.host}, token {name}")
    return tokens.issue(connection, name, tokens.Scope.INGEST, row.owner, None, sees_all=False, host=row.host)


def _issue_login(connection: Connection, row: AnyRow) -> str:
    name = tokens.unused_name(connection, row.owner, f"login-{row.host}")
    audit.record(connection, row.approver, "login", row.owner, detail=f"{row.host}, token {name}")
    rights = {"identity": row.identity, "parent": row.parent, "sees_all": False}
    return tokens.issue(connection, name, tokens.LOGIN, row.owner, LOGIN_LIFETIME_MS, **rights)


def end_login(store: Store, caller: Caller) -> None:
    """Revokes the login token that the caller used."""
    if not (caller.is_login and caller.token):
        raise BadRequest("this request did not use a token from `asz login`")
    with store.write([tokens.LOCK]) as connection:
        tokens.revoke_where(connection, access.tokens.c.digest == tokens.digest(caller.token))
        audit.record(connection, caller.name, "logout", caller.owner)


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
