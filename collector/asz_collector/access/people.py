"""The people who sign in through the provider. An identity is its issuer and subject; a claim only names the owner."""

import hashlib
import json

from sqlalchemy import Connection, func, or_, select

from asz_collector.access import audit, teams, tokens
from asz_collector.access.callers import Role
from asz_collector.access.claims import Claims, Rights, claimed_owner, lower_ascii, rights_of, verified_address
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest, Forbidden, NotFound
from asz_collector.core.settings import Settings
from asz_collector.store.base import Store
from asz_collector.store.schema import access
from asz_collector.store.schema.access import enrolments, identities, memberships, shares, signins
from asz_collector.store.schema.structure import routes


def admit_identity(store: Store, settings: Settings, claims: Claims) -> str:
    """Signs in the person with these verified claims. Returns the identity's id, or raises Forbidden with the cause."""
    identity = hashlib.sha256(f"{claims['iss']}\0{claims['sub']}".encode(errors="replace")).hexdigest()[:20]
    with store.write([tokens.LOCK]) as connection:
        try:
            refusal = _update_identity(store, connection, settings, identity, claims)
        except Forbidden as error:
            refusal = str(error)
        if refusal:
            audit.record(connection, f"(identity {identity})", "signin.refused", detail=refusal)
    if refusal:
        raise Forbidden(refusal)
    return identity


def _update_identity(
    store: Store, connection: Connection, settings: Settings, identity: str, claims: Claims
) -> str | None:
    """Stores the role and teams that the claims give. Returns why the identity may not sign in, if it may not."""
    rights = rights_of(claims, settings)
    known = connection.execute(select(identities).where(identities.c.id == identity)).first()
    owner, removed = (known.owner, known.removed) if known else (None, None)
    claimed = known.claimed if known and owner else claimed_owner(claims, settings)
    if rights.role and not owner:
        if owner := _provisioned_owner(connection, claimed, verified_address(claims)):
            audit.record(connection, owner, "person.link", owner, detail=f"identity {identity}, by its address")
        elif not known and not is_owner(connection, claimed, any_case=True):
            owner = claimed
    if known or rights.role:
        from_provider = (identity, str(claims["iss"]), str(claims["sub"]), claimed)
        row = (*from_provider, owner, rights.role or Role.MEMBER, now_ms(), removed, json.dumps(rights.teams))
        store.put(connection, identities, [row])
    if owner and not removed:
        _set_rights(connection, owner, known.role if known else None, rights)
    if not rights.role:
        _sign_out(connection, identity)
    return _refusal(identity, claimed, owner, rights.role, removed)


def _provisioned_owner(connection: Connection, claimed: str, address: str | None) -> str | None:
    """Returns the owner for whom an admin has issued a token under this verified address, unless it is taken."""
    if not address or claimed not in (address, lower_ascii(address)):
        return None
    named = access.tokens.c.owner.in_([address, claimed]), access.tokens.c.revoked.is_(None)
    owners = set(connection.scalars(select(access.tokens.c.owner).where(*named)))
    is_taken = connection.scalar(select(identities.c.id).where(identities.c.owner.in_([address, claimed])).limit(1))
    return None if is_taken else min(owners - teams.apps(connection).keys(), default=None)


def _sign_out(connection: Connection, identity: str) -> None:
    """Ends the identity's sign-ins in browsers and its logins on command lines."""
    connection.execute(signins.delete().where(signins.c.identity == identity))
    connection.execute(enrolments.delete().where(enrolments.c.identity == identity))
    tokens.revoke_where(connection, access.tokens.c.identity == identity)


def _refusal(identity: str, claimed: str, owner: str | None, role: Role | None, removed: int | None) -> str | None:
    if removed:
        return f"the access of {owner} has been removed"
    if not role:
        return f"{claimed} is in no group or domain that may use this collector (see the setting sso_roles)"
    if not owner:
        return f"the owner {claimed} already exists, so an admin has to link the identity {identity} to an owner"
    return None


def _set_rights(connection: Connection, owner: str, role_before: str | None, rights: Rights) -> None:
    if (role_before, teams.teams_of(connection, owner)) != rights:
        teams.set_teams(connection, owner, rights.teams)
        places = (f"{'leads' if leads else 'in'} {team}" for team, leads in sorted(rights.teams.items()))
        audit.record(connection, owner, "rights.change", owner, detail=", ".join([rights.role or "no role", *places]))


def is_owner(connection: Connection, name: str, *, any_case: bool = False) -> bool:
    """Says whether a token, a person or a session has ever had this owner."""
    for column in (access.tokens.c.owner, identities.c.owner, routes.c.owner):
        same = func.lower(column) == name.lower() if any_case else column == name
        if connection.scalar(select(column).where(or_(same, column == name)).limit(1)) is not None:
            return True
    return False


def owner_named(connection: Connection, name: str) -> str:
    """Returns the owner that a typed name means. Sign-in stores addresses in lower case, so capitals may be ignored."""
    lowered = lower_ascii(name)
    return lowered if not is_owner(connection, name) and is_owner(connection, lowered) else name


def link(store: Store, identity: str, owner: str, *, actor: str = audit.COMMAND_LINE) -> None:
    """Links an identity to an owner, with the teams of its last sign-in. This also lets a removed person back in."""
    tokens.check_name("owner", owner)
    with store.write([tokens.LOCK]) as connection:
        this = identities.c.id == tokens.check_name("identity", identity)
        if not (row := connection.execute(select(identities).where(this)).first()):
            raise NotFound("no such identity has tried to sign in; `asz people list` shows those that have")
        if team := teams.apps(connection).get(owner):
            raise BadRequest(f"{owner} is an app of the team {team}; run `asz token team {owner} --none` first")
        # An earlier release did not store an identity's teams, but only those of its owner.
        its_teams = json.loads(row.teams) if row.teams else teams.teams_of(connection, row.owner or owner)
        teams.set_teams(connection, owner, its_teams)
        connection.execute(identities.update().where(this).values(owner=owner, removed=None))
        _sign_out(connection, identity)
        audit.record(connection, actor, "person.link", owner, detail=f"identity {identity}")


def remove(store: Store, owner: str, *, actor: str = audit.COMMAND_LINE) -> int:
    """Ends a person's sign-ins, tokens and shares, and returns how many tokens it revoked. Their sessions stay."""
    with store.write([tokens.LOCK]) as connection:
        if not is_owner(connection, tokens.check_name("owner", owner)):
            raise NotFound(f"there is no owner named {owner}")
        if actor == owner:
            raise BadRequest("you would lock yourself out; have another admin remove you")
        held = (access.tokens.c.holder == owner) & (access.tokens.c.scope != tokens.Scope.INGEST.value)
        revoked = tokens.revoke_where(connection, or_(access.tokens.c.owner == owner, held))
        theirs = identities.c.owner == owner
        connection.execute(signins.delete().where(signins.c.identity.in_(select(identities.c.id).where(theirs))))
        connection.execute(identities.update().where(theirs).values(removed=now_ms()))
        connection.execute(enrolments.delete().where(enrolments.c.owner == owner))
        # The leads of their teams can still see their sessions.
        connection.execute(memberships.update().where(memberships.c.owner == owner).values(leads=False))
        connection.execute(shares.delete().where(shares.c.kind == "person", shares.c.name == owner))
        audit.record(connection, actor, "person.remove", owner, detail=f"tokens revoked: {revoked}")
    return revoked
