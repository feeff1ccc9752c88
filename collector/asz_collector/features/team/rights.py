"""Checks that a caller may manage the session, token or machine that a request names."""

from asz_collector.access import enrolment, tokens
from asz_collector.core.errors import Forbidden, NotFound
from asz_collector.queries.arguments import check_text
from asz_collector.queries.request import Request
from asz_collector.store.sql import AnyRow


def controlled_session(request: Request) -> AnyRow:
    """Returns the session in the request's path, if the caller may manage it."""
    if not request.caller.controls((row := request.session.row).owner):
        raise Forbidden("only its owner or an admin may do that with a session")
    return row


def controlled_token(request: Request, name: str) -> AnyRow:
    token = tokens.newest(request.view.connection, name)
    if not request.caller.controls(token.owner):
        raise NotFound(f"no valid token is named {token.name}")
    return token


def waiting_machine(request: Request, code: str) -> AnyRow:
    """Returns the machine that shows this code. The gate limits how many wrong codes one person can try."""
    assert request.gate, "only a server enrols machines"
    check_text("code", code)
    request.gate.codes.spend(request.caller.owner)
    row = enrolment.waiting_with(request.view.connection, code)
    request.gate.codes.refund(request.caller.owner)
    return row


def require_admin(request: Request) -> None:
    if not request.caller.is_admin:
        raise Forbidden("this needs an admin who sees every owner")


def own_unless_admin(request: Request) -> str | None:
    return None if request.caller.is_admin else request.caller.owner
