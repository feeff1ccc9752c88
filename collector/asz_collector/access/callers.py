"""Who a caller is, and which sessions and actions it has a right to."""

from enum import StrEnum, auto
from typing import NamedTuple

from sqlalchemy import Connection, and_, or_, select

from asz_collector.access import teams
from asz_collector.access.tokens import GRANTS, LOGIN, Scope, state_of
from asz_collector.access.visibility import EVERYTHING, Visibility
from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.store.schema.access import identities, shares, tokens
from asz_collector.store.sql import AnyRow


class Role(StrEnum):
    """A person's role. The strongest comes first."""

    ADMIN = auto()
    READER = auto()  # Sees everyone's sessions.
    MEMBER = auto()


class Caller(NamedTuple):
    """The sender of a request. The defaults describe the user of a collector that asks for no token."""

    owner: str = NO_OWNER  # The owner of what it writes.
    visibility: Visibility = EVERYTHING
    token: str | None = None
    name: str = ""  # The token's name, or the owner of a signed-in person. Empty if nobody has to sign in.
    scopes: frozenset[Scope] = frozenset(Scope) - {Scope.MANAGE}
    signin: str | None = None  # A browser's cookie.
    omits_text: bool = False  # Its token may send metadata and counts, but no text.
    # The source of its rights: an identity of the provider, or the token with this digest.
    identity: str | None = None
    token_digest: bytes | None = None
    is_login: bool = False  # It came with a token from `asz login`.

    def may(self, scope: Scope | str) -> bool:
        return scope in self.scopes

    @property
    def actor(self) -> str:
        """The caller's name in the audit log."""
        return self.name or "(not signed in)"

    @property
    def is_admin(self) -> bool:
        """Says whether the caller is an admin. An admin token that is limited to one owner does not count."""
        return self.may(Scope.ADMIN) and self.visibility.is_everything

    def controls(self, owner: str | None) -> bool:
        """Says whether the caller may forget and share that owner's sessions, and revoke that owner's tokens."""
        return self.is_admin or (self.may(Scope.MANAGE) and owner == self.owner)

    @property
    def sees(self) -> str | None:
        """The caller's own owner, or None if it sees everyone's sessions."""
        return None if self.visibility.is_everything else self.owner


def of_token(connection: Connection, row: AnyRow) -> Caller | None:
    """Returns the caller who holds this token, or None if the token is no longer valid."""
    if state_of(row) != "valid":
        return None
    if row.scope == LOGIN:
        approver = _approver(connection, row)
        return approver._replace(is_login=True) if approver else None
    scopes = GRANTS[Scope(row.scope)]
    if Scope.READ in scopes:
        visibility = visibility_of(connection, row.owner, sees_all=row.sees_all, with_teams=False)
    else:
        # This needs no query, so ingest does not wait.
        visibility = Visibility.of(None if row.sees_all else row.owner)
    return Caller(
        row.owner, visibility, name=row.name, scopes=scopes, omits_text=row.omits_text, token_digest=row.digest
    )


def _approver(connection: Connection, login: AnyRow) -> Caller | None:
    """Looks up today's rights of whoever approved the login."""
    if login.identity:
        row = connection.execute(select(identities).where(identities.c.id == login.identity)).first()
        return of_identity(connection, row) if row else None
    row = connection.execute(select(tokens).where(tokens.c.digest == login.parent)).first()
    return of_token(connection, row) if row else None


def of_identity(connection: Connection, row: AnyRow) -> Caller | None:
    """Returns the caller with this identity, or None if the identity has no owner yet or its person was removed."""
    if row.removed or not row.owner:
        return None
    visibility = visibility_of(connection, row.owner, sees_all=row.role != Role.MEMBER, with_teams=True)
    scopes = GRANTS[Scope.ADMIN] - (set() if row.role == Role.ADMIN else {Scope.ADMIN})
    return Caller(row.owner, visibility, name=row.owner, scopes=scopes, identity=row.id)


def visibility_of(connection: Connection, owner: str, *, sees_all: bool, with_teams: bool) -> Visibility:
    """Returns what a person sees: their own sessions, their teams' apps, the teams that they lead, and shared sessions.

    Only a sign-in through the provider confirms a membership, so a token, which could last for years, has no teams.
    """
    if sees_all:
        return EVERYTHING
    owners, own_teams = {owner}, teams.teams_of(connection, owner) if with_teams else {}
    if own_teams:
        owners.update(app for app, team in teams.apps(connection).items() if team in own_teams)
    if led := [team for team, leads in own_teams.items() if leads]:
        owners.update(teams.owners_in(connection, led))
    with_me = and_(shares.c.kind == "person", shares.c.name == owner)
    with_team = and_(shares.c.kind == "team", shares.c.name.in_(own_teams))
    shared = connection.execute(select(shares.c.owner, shares.c.session).where(or_(with_me, with_team)))
    return Visibility(frozenset(owners), frozenset(SessionKey(*row) for row in shared if row.owner not in owners))
