"""Which owners belong to each team: people through the provider's groups, and apps because an admin said so."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from asz_collector.access import audit
from asz_collector.core.errors import BadRequest
from asz_collector.core.settings import Settings
from asz_collector.store.schema.access import identities, memberships, team_apps

_MAX_NAME_LENGTH = 100


def check_name(settings: Settings, team: str) -> str:
    """Checks a team's name. Without `sso_teams` nobody is in a team, and any name can be used to group apps."""
    if settings.sso_teams and team not in settings.sso_teams:
        raise BadRequest(f"there is no team {team}; sso_teams has {', '.join(sorted(settings.sso_teams))}")
    if not team.isprintable() or not 0 < len(team) <= _MAX_NAME_LENGTH:
        raise BadRequest(f"team: use up to {_MAX_NAME_LENGTH} printable characters")
    return team


def owners_by_team(connection: Connection) -> dict[str, set[str]]:
    """Returns each team's members, leads and apps. A person can be in several teams, and an app in one."""
    found = defaultdict(set)
    for table in (memberships, team_apps):
        for row in connection.execute(select(table.c.team, table.c.owner)):
            found[row.team].add(row.owner)
    return dict(sorted(found.items()))


def owners_in(connection: Connection, teams: Collection[str]) -> set[str]:
    """Returns the members, leads and apps of these teams."""
    return {owner for team, owners in owners_by_team(connection).items() if team in teams for owner in owners}


def teams_of(connection: Connection, person: str) -> dict[str, bool]:
    """Returns the person's teams, with whether they lead each."""
    rows = connection.execute(select(memberships).where(memberships.c.owner == person).order_by(memberships.c.team))
    return {row.team: row.leads for row in rows}


def set_teams(connection: Connection, person: str, teams: Mapping[str, bool]) -> None:
    connection.execute(memberships.delete().where(memberships.c.owner == person))
    for team, leads in teams.items():
        connection.execute(memberships.insert().values(owner=person, team=team, leads=leads))


def apps(connection: Connection) -> dict[str, str]:
    """Returns the team of each owner that is an app."""
    return {row.owner: row.team for row in connection.execute(select(team_apps))}


def assign_app(connection: Connection, owner: str, team: str | None, actor: str) -> None:
    """Lets all members of the team see that owner's sessions. With no team, it removes the app from its team."""
    if team and connection.scalar(select(identities.c.id).where(identities.c.owner == owner).limit(1)):
        raise BadRequest(f"{owner} is a person, and only an app can belong to a team; give the app its own owner")
    if apps(connection).get(owner) != team:
        connection.execute(team_apps.delete().where(team_apps.c.owner == owner))
        if team:
            connection.execute(team_apps.insert().values(owner=owner, team=team))
        audit.record(connection, actor, "app.team", owner, detail=f"team {team}" if team else "no team")
