"""The people who sign in through the provider. Who they are is its issuer and subject; a claim only names the owner."""

import hashlib
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, func, or_, select

from asz_collector.access import audit, tokens
from asz_collector.access.callers import Role
from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.errors import BadRequest, Forbidden, NotFound
from asz_collector.core.settings import Settings
from asz_collector.store.base import Store
from asz_collector.store.schema import access
from asz_collector.store.schema.access import enrolments, identities, memberships, shares, signins
from asz_collector.store.schema.structure import routes


def welcome(store: Store, settings: Settings, claims: Mapping[str, Any]) -> str:
    """Takes verified claims, and returns the identity. Its role and teams are now those that the claims give."""
    issuer, subject = str(claims["iss"]), str(claims["sub"])
    identity = hashlib.sha256(f"{issuer}\0{subject}".encode(errors="replace")).hexdigest()[:20]
    groups = _groups(claims, settings.sso_groups_claim)
    role = _role(groups, settings)
    with store.write([tokens.LOCK]) as connection:
        known = connection.execute(select(identities).where(identities.c.id == identity)).first()
        owner, removed = (known.owner, known.removed) if known else (None, None)
        claimed = known.claimed if known and owner else _claimed_owner(claims, settings.sso_owner_claim)
        if not known and role and not is_owner(connection, claimed, any_case=True):
            owner = claimed
        if known or role:
            row = (identity, issuer, subject, claimed, owner, role or Role.MEMBER, now_ms(), removed)
            store.put(connection, identities, [row])
        if owner and not removed:
            _set_rights(store, connection, owner, known.role if known else None, role, _teams(groups, settings))
        if not role:
            connection.execute(signins.delete().where(signins.c.identity == identity))
        if refusal := _refusal(identity, claimed, owner, role, removed):
            audit.record(connection, f"(identity {identity})", "signin.refused", detail=refusal)
    if refusal:
        raise Forbidden(refusal)
    return identity


def _refusal(identity: str, claimed: str, owner: str | None, role: Role | None, removed: int | None) -> str | None:
    if removed:
        return f"the access of {owner} has been removed"
    if not role:
        return f"{claimed} is in no group that may use this collector"
    if not owner:
        return f"the owner {claimed} already exists, so an admin has to link the identity {identity} to an owner"
    return None


def _claimed_owner(claims: Mapping[str, Any], claim: str) -> str:
    if not isinstance(name := claims.get(claim), str):
        raise Forbidden(f"the provider gave no claim `{claim}`; see the settings sso_owner_claim and sso_scopes")
    if claim == "email" and claims.get("email_verified") not in (True, "true"):
        raise Forbidden("the provider has not verified your address, so it cannot name you here")
    return tokens.check_name(f"the claim `{claim}`", name.lower() if claim == "email" else name)


def _groups(claims: Mapping[str, Any], claim: str) -> set[str]:
    """A dot leads into an object, as in realm_access.roles, unless a claim has that very name."""
    value: Any = claims
    for part in [claim] if claim in claims else claim.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return {it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)}


def _role(groups: set[str], settings: Settings) -> Role | None:
    roles = {Role(name): named for name, named in settings.sso_roles.items()}
    otherwise = None if Role.MEMBER in roles else Role.MEMBER
    return next((role for role in Role if groups.intersection(roles.get(role, ()))), otherwise)


def _teams(groups: set[str], settings: Settings) -> dict[str, bool]:
    """With whether the person leads each."""
    teams = settings.sso_teams.items()
    return {name: bool(groups & {*team.leads}) for name, team in teams if groups & {*team.members, *team.leads}}


def _set_rights(
    store: Store, connection: Connection, owner: str, before: str | None, role: Role | None, teams: dict[str, bool]
) -> None:
    own, teams = memberships.c.owner == owner, teams if role else {}
    if before == role and teams == {it.team: it.leads for it in connection.execute(select(memberships).where(own))}:
        return
    connection.execute(memberships.delete().where(own))
    store.put(connection, memberships, [(owner, team, leads) for team, leads in teams.items()])
    rights = [role or "no role", *(f"{'leads' if leads else 'in'} {team}" for team, leads in sorted(teams.items()))]
    audit.record(connection, owner, "rights.change", owner, detail=", ".join(rights))


def is_owner(connection: Connection, name: str, *, any_case: bool = False) -> bool:
    """Whether a token, a person or a session has ever had this owner."""
    for column in (access.tokens.c.owner, identities.c.owner, routes.c.owner):
        same = func.lower(column) == name.lower() if any_case else column == name
        if connection.scalar(select(column).where(or_(same, column == name)).limit(1)) is not None:
            return True
    return False


def link(store: Store, identity: str, owner: str, *, actor: str = audit.COMMAND_LINE) -> None:
    """It also lets a removed person back in. Their role and teams follow at the next sign-in."""
    tokens.check_name("owner", owner)
    with store.write([tokens.LOCK]) as connection:
        this = identities.update().where(identities.c.id == tokens.check_name("identity", identity))
        if not connection.execute(this.values(owner=owner, removed=None)).rowcount:
            raise NotFound("no such identity has tried to sign in; `asz people list` shows those that have")
        connection.execute(signins.delete().where(signins.c.identity == identity))
        audit.record(connection, actor, "person.link", owner, detail=f"identity {identity}")


def remove(store: Store, owner: str, *, actor: str = audit.COMMAND_LINE) -> int:
    """Ends every way in, and returns how many tokens that took. The person's sessions stay."""
    with store.write([tokens.LOCK]) as connection:
        if not is_owner(connection, tokens.check_name("owner", owner)):
            raise NotFound(f"nobody is the owner {owner}")
        if actor == owner:
            raise BadRequest("you would lock yourself out; have another admin remove you")
        held = (access.tokens.c.holder == owner) & (access.tokens.c.scope != tokens.Scope.INGEST.value)
        revoked = tokens.revoke_where(connection, or_(access.tokens.c.owner == owner, held))
        theirs = identities.c.owner == owner
        connection.execute(signins.delete().where(signins.c.identity.in_(select(identities.c.id).where(theirs))))
        connection.execute(identities.update().where(theirs).values(removed=now_ms()))
        connection.execute(enrolments.delete().where(enrolments.c.owner == owner))
        # Their teams' leads go on seeing their work.
        connection.execute(memberships.update().where(memberships.c.owner == owner).values(leads=False))
        connection.execute(shares.delete().where(shares.c.kind == "person", shares.c.name == owner))
        audit.record(connection, actor, "person.remove", owner, detail=f"tokens revoked: {revoked}")
    return revoked


def describe_all(connection: Connection) -> list[dict[str, Any]]:
    """Identities, and then the owners that only have tokens."""
    teams: dict[str | None, dict[str, bool]] = {}
    for row in connection.execute(select(memberships).order_by(memberships.c.team)):
        teams.setdefault(row.owner, {})[row.team] = row.leads
    people = [
        {
            "owner": row.owner,
            "identity": row.id,
            "claimed": row.claimed,
            "issuer": row.issuer,
            "subject": row.subject,
            "role": row.role,
            "teams": list(teams.get(row.owner, {})),
            "leads": [team for team, leads in teams.get(row.owner, {}).items() if leads],
            "state": "removed" if row.removed else "active" if row.owner else "waiting",
            "last_signin": rfc3339(row.last_signin),
        }
        for row in connection.execute(select(identities).order_by(identities.c.claimed, identities.c.id))
    ]
    with_tokens = set(connection.scalars(select(access.tokens.c.owner).where(access.tokens.c.revoked.is_(None))))
    nothing = dict.fromkeys(("identity", "claimed", "issuer", "subject", "role", "last_signin"))
    others = sorted(with_tokens - {it["owner"] for it in people})
    return people + [{"owner": it, **nothing, "teams": [], "leads": [], "state": "active"} for it in others]


def members_of(connection: Connection, team: str) -> set[str]:
    """Leads too, as of each one's last sign-in."""
    return set(connection.scalars(select(memberships.c.owner).where(memberships.c.team == team)))


def team_names(connection: Connection) -> Collection[str]:
    return connection.scalars(select(memberships.c.team).distinct().order_by(memberships.c.team)).all()
