"""The questions on tokens, people, machines, shares and the audit log."""

from typing import TYPE_CHECKING

from asz_collector.core.errors import Forbidden
from asz_collector.core.scopes import Scope
from asz_collector.features.team import text, types
from asz_collector.features.team.types import (
    Approval,
    EventListing,
    ForgetOptions,
    IdentityLink,
    Machine,
    NewToken,
    Owner,
    Recipient,
    TokenName,
)
from asz_collector.queries.declarations import Command, question
from asz_collector.queries.parameters import Paging

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question("/api/me")
def get_me(request: "Request") -> types.Me:
    """Says who the caller is, and what it may do."""
    caller, owners = request.caller, request.caller.visibility.owners
    return {
        "name": caller.name or None,
        "owner": caller.owner or None,
        "scopes": sorted(caller.scopes),
        "sees": "all" if owners is None else sorted(owners),
    }


@question("/api/audit", command=Command("audit", text.print_events, flags={"session_id": "--session"}))
def get_audit(request: "Request", listing: EventListing, paging: Paging) -> types.AuditEvents:
    """Shows who signed in, read, shared or forgot what. An admin sees all events, and others those about themselves."""
    from asz_collector.features.team import listings, rights

    return listings.list_events(request.view.connection, rights.own_unless_admin(request), listing, paging)


@question("/api/sessions/{id}", method="DELETE", scope=Scope.FORGET)
def delete_session(request: "Request", options: ForgetOptions) -> types.SessionForgotten:
    """Forgets a session: its evidence, structure and search entries. It names the forks that still hold its text."""
    from asz_collector.features.team import listings, rights
    from asz_collector.upkeep import erasure, removal

    row = rights.controlled_session(request)
    forks = removal.forks_of(request.view.connection, [row])
    forgotten, kept = (forks, []) if options.with_forks else ([], listings.describe_forks(request.view, forks))
    request.renew_view()  # An open snapshot would keep the deleted text from being erased.
    shared = removal.forget(request.store, [row, *forgotten], actor=request.caller.actor)
    return {
        "forgotten": row.native_id,
        "forks_forgotten": [it.native_id for it in forgotten],
        "forks_kept": kept,
        "shared_sources_kept": shared,
        "erasure_owed": erasure.erase_if_due(request.store),
    }


@question("/api/sessions/{id}/shares", scope=Scope.MANAGE)
def get_shares(request: "Request") -> types.Shares:
    """Lists the people and teams that a session is shared with."""
    from asz_collector.features.team import listings, rights

    rights.controlled_session(request)
    return {"shares": listings.list_shares(request.view.connection, request.session.key)}


@question("/api/sessions/{id}/shares", method="POST", scope=Scope.MANAGE)
def post_share(request: "Request", to: Recipient) -> types.Shared:
    """Shares a session with a person or a team."""
    from asz_collector.access import sharing
    from asz_collector.features.team import rights

    session = rights.controlled_session(request)
    sharing.share(request.store, request.settings, session, to.kind, to.name.strip(), actor=request.caller.name)
    return {"shared": session.native_id}


@question("/api/sessions/{id}/shares", method="DELETE", scope=Scope.MANAGE)
def delete_share(request: "Request", to: Recipient) -> types.Unshared:
    """Stops sharing a session with a person or a team."""
    from asz_collector.access import sharing
    from asz_collector.features.team import rights

    session = rights.controlled_session(request)
    sharing.take_back(request.store, session, to.kind, to.name, actor=request.caller.name)
    return {"unshared": session.native_id}


@question("/api/tokens", scope=Scope.MANAGE, command=Command("token list", text.print_tokens))
def get_tokens(request: "Request") -> types.TokenList:
    """Lists tokens, revoked ones too. An admin sees all of them, and others their own."""
    from asz_collector.access import tokens
    from asz_collector.features.team import rights

    return {"tokens": tokens.describe_all(request.view.connection, rights.own_unless_admin(request))}


@question("/api/tokens", method="POST", scope=Scope.MANAGE)
def post_token(request: "Request", wanted: NewToken) -> types.IssuedToken:
    """Makes a token for the caller's own sessions. An admin can make one for a named person, or for a team's app."""
    from asz_collector.access import people, teams, tokens

    caller, label = request.caller, wanted.name.strip()
    named = (wanted.owner or "").strip() or (label if wanted.team else caller.owner)
    owner = people.owner_named(request.view.connection, named)
    if (owner != caller.owner or wanted.team) and not caller.is_admin:
        raise Forbidden("only an admin may make a token for another owner or for a team")
    name = label if wanted.team else tokens.own_name(owner, label)
    secret = tokens.create(
        request.store,
        name,
        Scope(wanted.scope),
        owner,
        sees_all=False,
        lifetime_ms=wanted.days and wanted.days * 86_400_000,
        actor=caller.name,
        holder=caller.owner,
        team=wanted.team and teams.check_name(request.settings, wanted.team),
        omits_text=wanted.content == "none",
    )
    return {"name": name, "owner": owner, "token": secret}


@question("/api/tokens/{name}/rotate", method="POST", scope=Scope.MANAGE)
def rotate_token(request: "Request", named: TokenName) -> types.IssuedToken:
    """Gives a token a new secret, and revokes the old one."""
    from asz_collector.access import tokens
    from asz_collector.features.team import rights

    caller, token = request.caller, rights.controlled_token(request, named.name)
    if token.sees_all and token.scope != Scope.INGEST and not caller.is_admin:
        raise Forbidden("only an admin may rotate a token that sees every owner")
    secret = tokens.rotate(request.store, token.name, actor=caller.name, holder=caller.owner)
    return {"name": token.name, "owner": token.owner, "token": secret}


@question("/api/tokens/{name}", method="DELETE", scope=Scope.MANAGE)
def delete_token(request: "Request", named: TokenName) -> types.TokenRevoked:
    """Revokes a token."""
    from asz_collector.access import tokens
    from asz_collector.features.team import rights

    tokens.revoke(request.store, rights.controlled_token(request, named.name).name, actor=request.caller.name)
    return {"revoked": named.name}


@question("/api/enrolments", method="POST", audit=None)
def answer_enrolment(request: "Request", answer: Approval) -> types.EnrolmentAnswered:
    """Approves or refuses the code that `asz login` or `asz-agent login` shows."""
    from asz_collector.access import enrolment
    from asz_collector.features.team import rights

    host, owner = rights.waiting_machine(request, answer.code).host, answer.owner or request.caller.owner
    if answer.approve:
        enrolment.approve(request.store, answer.code, request.caller, owner)
    else:
        enrolment.refuse(request.store, answer.code)
    return {"host": host, "owner": owner if answer.approve else None}


@question("/api/agents")
def get_agents(request: "Request", paging: Paging) -> types.Machines:
    """Lists the machines that send to this collector, with their last contact and lag."""
    from asz_collector.features.team.machines import list_agents

    return list_agents(request.view, paging)


@question("/api/agents", method="DELETE", scope=Scope.FORGET)
def delete_agent(request: "Request", machine: Machine) -> types.MachineRemoved:
    """Removes a retired machine, and revokes the token that it was enrolled with. Its sessions stay."""
    from asz_collector.access import enrolment

    if not request.caller.controls(machine.owner):
        raise Forbidden("only its owner or an admin may remove a machine")
    enrolment.retire(request.store, machine.owner, machine.host, actor=request.caller.actor)
    return {"removed": machine.host}


@question("/api/people", scope=Scope.ADMIN, command=Command("people list", text.print_people))
def get_people(request: "Request") -> types.People:
    """Lists people, and the identities that wait to be linked."""
    from asz_collector.features.team import listings, rights

    rights.require_admin(request)
    return {"people": listings.list_people(request.view.connection)}


@question("/api/identities/{identity}", method="POST", scope=Scope.ADMIN)
def link_identity(request: "Request", link: IdentityLink) -> types.IdentityLinked:
    """Lets an identity sign in as an owner, with all of that owner's sessions."""
    from asz_collector.access import people
    from asz_collector.features.team import rights

    rights.require_admin(request)
    people.link(request.store, link.identity, owner := link.owner.strip(), actor=request.caller.actor)
    return {"linked": owner}


@question("/api/people/{owner}", method="DELETE", scope=Scope.ADMIN)
def delete_person(request: "Request", person: Owner) -> types.PersonRemoved:
    """Ends all of a person's access at once. Their sessions stay."""
    from asz_collector.access import people
    from asz_collector.features.team import rights

    rights.require_admin(request)
    revoked = people.remove(request.store, person.owner, actor=request.caller.actor)
    return {"removed": person.owner, "tokens_revoked": revoked}
