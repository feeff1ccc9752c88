"""The questions on tokens, people, machines, shares and the audit log."""

from typing import TYPE_CHECKING

from asz_collector.core.errors import Forbidden
from asz_collector.core.scopes import Scope
from asz_collector.features.team import text
from asz_collector.features.team.types import (
    Approval,
    EventListing,
    IdentityLink,
    Machine,
    NewToken,
    Owner,
    Recipient,
    TokenName,
)
from asz_collector.queries.declarations import Command, question
from asz_collector.queries.parameters import Paging
from asz_collector.queries.types import Json

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question("/api/me")
def get_me(request: "Request") -> Json:
    """Who the caller is, and what it may do."""
    caller, owners = request.caller, request.caller.sight.owners
    sees = "all" if owners is None else sorted(owners)
    return {"name": caller.name or None, "owner": caller.owner or None, "scopes": sorted(caller.scopes), "sees": sees}


@question("/api/audit", command=Command("audit", text.print_events, flags={"session_id": "--session"}))
def get_audit(request: "Request", listing: EventListing, paging: Paging) -> Json:
    """Shows who signed in, read, shared or forgot what. An admin sees all events, and others those about themselves."""
    from asz_collector.features.team import audit, rights

    return audit.list_events(request.view, rights.own_unless_admin(request), listing, paging)


@question("/api/sessions/{id}", method="DELETE", scope=Scope.FORGET)
def delete_session(request: "Request") -> Json:
    """Forgets a session: its evidence, structure and search entries."""
    from asz_collector.features.team import rights
    from asz_collector.upkeep import erasure, removal

    row = rights.controlled_session(request)
    request.renew_view()  # An open snapshot would keep the space from being given back.
    shared = removal.forget(request.store, [row], actor=request.caller.actor)
    return {"forgotten": row.native_id, "shared_sources_kept": shared, "erasure_owed": erasure.pay(request.store)}


@question("/api/sessions/{id}/shares", scope=Scope.MANAGE)
def get_shares(request: "Request") -> Json:
    """The people and teams that a session is shared with."""
    from asz_collector.access import sharing
    from asz_collector.features.team import rights

    rights.controlled_session(request)
    return {"shares": sharing.describe(request.view.connection, request.session.key)}


@question("/api/sessions/{id}/shares", method="POST", scope=Scope.MANAGE)
def post_share(request: "Request", to: Recipient) -> Json:
    """Shares a session with a person or a team."""
    from asz_collector.access import sharing
    from asz_collector.features.team import rights

    session = rights.controlled_session(request)
    sharing.share(request.store, request.settings, session, to.kind, to.name.strip(), actor=request.caller.name)
    return {"shared": session.native_id}


@question("/api/sessions/{id}/shares", method="DELETE", scope=Scope.MANAGE)
def delete_share(request: "Request", to: Recipient) -> Json:
    """Takes a share back."""
    from asz_collector.access import sharing
    from asz_collector.features.team import rights

    session = rights.controlled_session(request)
    sharing.take_back(request.store, session, to.kind, to.name, actor=request.caller.name)
    return {"unshared": session.native_id}


@question("/api/tokens", scope=Scope.MANAGE, command=Command("token list", text.print_tokens))
def get_tokens(request: "Request") -> Json:
    """Lists tokens, revoked ones too. An admin sees all of them, and others their own."""
    from asz_collector.access import tokens
    from asz_collector.features.team import rights

    return {"tokens": tokens.describe_all(request.view.connection, rights.own_unless_admin(request))}


@question("/api/tokens", method="POST", scope=Scope.MANAGE)
def post_token(request: "Request", wanted: NewToken) -> Json:
    """Makes a token for the caller's own sessions."""
    from asz_collector.access import tokens

    caller = request.caller
    name = tokens.own_name(caller.owner, wanted.name.strip())
    lifetime_ms = wanted.days and wanted.days * 86_400_000
    secret = tokens.create(
        request.store,
        name,
        Scope(wanted.scope),
        caller.owner,
        sees_all=False,
        lifetime_ms=lifetime_ms,
        actor=caller.name,
    )
    return {"name": name, "token": secret}


@question("/api/tokens/{name}/rotate", method="POST", scope=Scope.MANAGE)
def rotate_token(request: "Request", named: TokenName) -> Json:
    """Gives a token a new secret, and ends the old one."""
    from asz_collector.access import tokens
    from asz_collector.features.team import rights

    caller, token = request.caller, rights.controlled_token(request, named.name)
    if token.sees_all and token.scope != Scope.INGEST and not caller.is_admin:
        raise Forbidden("only an admin may rotate a token that sees every owner")
    secret = tokens.rotate(request.store, token.name, actor=caller.name, holder=caller.owner)
    return {"name": token.name, "token": secret}


@question("/api/tokens/{name}", method="DELETE", scope=Scope.MANAGE)
def delete_token(request: "Request", named: TokenName) -> Json:
    """Revokes a token."""
    from asz_collector.access import tokens
    from asz_collector.features.team import rights

    tokens.revoke(request.store, rights.controlled_token(request, named.name).name, actor=request.caller.name)
    return {"revoked": named.name}


@question("/api/enrolments", method="POST", scope=Scope.MANAGE)
def answer_enrolment(request: "Request", answer: Approval) -> Json:
    """Approves or refuses the machine on which `asz-agent login` shows a code."""
    from asz_collector.access import enrolment
    from asz_collector.features.team import rights

    caller = request.caller
    if not caller.controls(owner := answer.owner or caller.owner):
        raise Forbidden("only an admin may enrol a machine for another owner")
    host = rights.waiting_machine(request, answer.code).host
    enrolment.answer(request.store, answer.code, owner if answer.approve else None, actor=caller.name)
    return {"host": host, "owner": owner if answer.approve else None}


@question("/api/agents")
def get_agents(request: "Request", paging: Paging) -> Json:
    """The machines that ship to this collector, with their last contact and lag."""
    from asz_collector.features.team.machines import list_agents

    return list_agents(request.view, paging)


@question("/api/agents", method="DELETE", scope=Scope.FORGET)
def delete_agent(request: "Request", machine: Machine) -> Json:
    """Removes a retired machine, and revokes the token that it was enrolled with. Its sessions stay."""
    from asz_collector.access import enrolment

    if not request.caller.controls(machine.owner):
        raise Forbidden("only its owner or an admin may remove a machine")
    enrolment.retire(request.store, machine.owner, machine.host, actor=request.caller.actor)
    return {"removed": machine.host}


@question("/api/people", scope=Scope.ADMIN, command=Command("people list", text.print_people))
def get_people(request: "Request") -> Json:
    """Lists people, and the identities that wait to be linked."""
    from asz_collector.access import people
    from asz_collector.features.team import rights

    rights.require_admin(request)
    return {"people": people.describe_all(request.view.connection)}


@question("/api/identities/{identity}", method="POST", scope=Scope.ADMIN)
def link_identity(request: "Request", link: IdentityLink) -> Json:
    """Lets an identity sign in as an owner, with all of that owner's sessions."""
    from asz_collector.access import people
    from asz_collector.features.team import rights

    rights.require_admin(request)
    people.link(request.store, link.identity, owner := link.owner.strip(), actor=request.caller.actor)
    return {"linked": owner}


@question("/api/people/{owner}", method="DELETE", scope=Scope.ADMIN)
def delete_person(request: "Request", person: Owner) -> Json:
    """Ends all of a person's access at once. Their sessions stay."""
    from asz_collector.access import people
    from asz_collector.features.team import rights

    rights.require_admin(request)
    revoked = people.remove(request.store, person.owner, actor=request.caller.actor)
    return {"removed": person.owner, "tokens_revoked": revoked}
