"""The routes that share sessions, manage tokens, machines and people, and read the audit log."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from asz_collector.access import enrolment, people, sharing, tokens
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import Forbidden, NotFound
from asz_collector.features.team import audit
from asz_collector.queries.parameters import Paging, check_text
from asz_collector.queries.view import Json
from asz_collector.store.sql import AnyRow
from asz_collector.web.routing import JSON, Call, Routes

routes = Routes(JSON)


class Recipient(Struct, frozen=True, kw_only=True):
    kind: sharing.Kind = "person"
    name: str


class NewToken(Struct, frozen=True, kw_only=True):
    name: str
    scope: Literal["ingest", "read", "annotate"]
    days: Annotated[int, Meta(ge=1, le=3650)] | None = None


class Approval(Struct, frozen=True, kw_only=True):
    code: str
    approve: bool
    owner: str | None = None  # An admin may name another.


class Machine(Struct, frozen=True, kw_only=True):
    owner: str = ""
    host: str


class Link(Struct, frozen=True, kw_only=True):
    owner: str


@routes.on("/api/me")
def get_me(call: Call) -> Json:
    """Who the caller is, and what it may do."""
    caller, owners = call.caller, call.caller.sight.owners
    sees = "all" if owners is None else sorted(owners)
    return {"name": caller.name or None, "owner": caller.owner or None, "scopes": sorted(caller.scopes), "sees": sees}


@routes.on("/api/audit", audit.EventListing, Paging)
def get_audit(call: Call) -> Json:
    """Who did what, newest first. An admin gets all of it, and anyone else what is about their own."""
    return audit.list_events(call.view, _own_unless_admin(call), call.query(audit.EventListing), call.query(Paging))


@routes.on("/api/sessions/{id}/shares", scope=Scope.MANAGE)
def get_shares(call: Call) -> Json:
    """The people and teams that a session is shared with."""
    controlled(call)
    return {"shares": sharing.describe(call.view.connection, call.session.key)}


@routes.on("/api/sessions/{id}/shares", method="POST", scope=Scope.MANAGE)
def post_share(call: Call) -> Json:
    """Shares a session. The body has `kind` (person or team) and `name`."""
    session, to = controlled(call), call.body(Recipient)
    sharing.share(
        call.services.store, call.services.settings, session, to.kind, to.name.strip(), actor=call.caller.name
    )
    return {"shared": session.native_id}


@routes.on("/api/sessions/{id}/shares", Recipient, method="DELETE", scope=Scope.MANAGE)
def delete_share(call: Call) -> Json:
    """Takes a share back."""
    session, to = controlled(call), call.query(Recipient)
    sharing.take_back(call.services.store, session, to.kind, to.name, actor=call.caller.name)
    return {"unshared": session.native_id}


@routes.on("/api/tokens", scope=Scope.MANAGE)
def get_tokens(call: Call) -> Json:
    """The caller's own tokens, or for an admin all."""
    return {"tokens": tokens.describe_all(call.view.connection, _own_unless_admin(call))}


@routes.on("/api/tokens", method="POST", scope=Scope.MANAGE)
def post_token(call: Call) -> Json:
    """Makes a token for the caller's own sessions. The body has `name`, `scope`, and `days` until it expires."""
    caller, wanted = call.caller, call.body(NewToken)
    name = tokens.own_name(caller.owner, wanted.name.strip())
    lifetime_ms = wanted.days and wanted.days * 86_400_000
    secret = tokens.create(
        call.services.store,
        name,
        Scope(wanted.scope),
        caller.owner,
        sees_all=False,
        lifetime_ms=lifetime_ms,
        actor=caller.name,
    )
    return {"name": name, "token": secret}


@routes.on("/api/tokens/{name}/rotate", method="POST", scope=Scope.MANAGE)
def rotate_token(call: Call) -> Json:
    """Gives a token a new secret, and ends the old one."""
    caller, token = call.caller, _controlled_token(call)
    if token.sees_all and token.scope != Scope.INGEST and not caller.is_admin:
        raise Forbidden("only an admin may rotate a token that sees every owner")
    secret = tokens.rotate(call.services.store, token.name, actor=caller.name, holder=caller.owner)
    return {"name": token.name, "token": secret}


@routes.on("/api/tokens/{name}", method="DELETE", scope=Scope.MANAGE)
def delete_token(call: Call) -> Json:
    """Revokes a token."""
    tokens.revoke(call.services.store, _controlled_token(call).name, actor=call.caller.name)
    return {"revoked": call.path["name"]}


@routes.on("/api/enrolments", method="POST", scope=Scope.MANAGE)
def answer_enrolment(call: Call) -> Json:
    """Answers `asz-agent login`. The body has its `code`, and `approve`."""
    caller, answer = call.caller, call.body(Approval)
    if not caller.controls(owner := answer.owner or caller.owner):
        raise Forbidden("only an admin may enrol a machine for another owner")
    host = waiting_machine(call, answer.code).host
    enrolment.answer(call.services.store, answer.code, owner if answer.approve else None, actor=caller.name)
    return {"host": host, "owner": owner if answer.approve else None}


@routes.on("/api/agents", Machine, method="DELETE", scope=Scope.FORGET)
def delete_agent(call: Call) -> Json:
    """Removes a retired machine, and revokes the token that it was enrolled with. Its sessions stay."""
    machine = call.query(Machine)
    if not call.caller.controls(machine.owner):
        raise Forbidden("only its owner or an admin may remove a machine")
    enrolment.retire(call.services.store, machine.owner, machine.host, actor=call.caller.actor)
    return {"removed": machine.host}


@routes.on("/api/people", scope=Scope.ADMIN)
def get_people(call: Call) -> Json:
    """People, and the identities that wait to be linked."""
    _require_admin(call)
    return {"people": people.describe_all(call.view.connection)}


@routes.on("/api/identities/{identity}", method="POST", scope=Scope.ADMIN)
def link_identity(call: Call) -> Json:
    """Makes an identity the `owner` in the body, with all of that owner's sessions."""
    _require_admin(call)
    owner = call.body(Link).owner.strip()
    people.link(call.services.store, call.path["identity"], owner, actor=call.caller.actor)
    return {"linked": owner}


@routes.on("/api/people/{owner}", method="DELETE", scope=Scope.ADMIN)
def delete_person(call: Call) -> Json:
    """Ends all of a person's access at once. Their sessions stay."""
    _require_admin(call)
    revoked = people.remove(call.services.store, call.path["owner"], actor=call.caller.actor)
    return {"removed": call.path["owner"], "tokens_revoked": revoked}


def controlled(call: Call) -> AnyRow:
    """The session in the path, for a caller who may do more than read it."""
    if not call.caller.controls((row := call.session.row).owner):
        raise Forbidden("only its owner or an admin may do that with a session")
    return row


def waiting_machine(call: Call, code: str) -> AnyRow:
    check_text("code", code)
    call.services.gate.codes.spend(call.caller.owner)
    row = enrolment.waiting_with(call.view.connection, code)
    call.services.gate.codes.refund(call.caller.owner)
    return row


def _controlled_token(call: Call) -> AnyRow:
    token = tokens.newest(call.view.connection, call.path["name"])
    if not call.caller.controls(token.owner):
        raise NotFound(f"no valid token is named {token.name}")
    return token


def _require_admin(call: Call) -> None:
    if not call.caller.is_admin:
        raise Forbidden("this needs an admin who sees every owner")


def _own_unless_admin(call: Call) -> str | None:
    return None if call.caller.is_admin else call.caller.owner
