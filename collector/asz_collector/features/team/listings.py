"""Lists people, shares, forks and the audit log."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs
from sqlalchemy import Connection, literal, select, tuple_

from asz_collector.access import teams
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.features.team.types import AuditEvent, AuditEvents, EventListing, Fork, Person, Share
from asz_collector.queries.lookup import link_ids
from asz_collector.queries.parameters import Paging
from asz_collector.queries.view import View
from asz_collector.store.schema.access import audit, identities, memberships, shares, tokens
from asz_collector.store.schema.base import of_session
from asz_collector.store.sql import AnyRow


def list_people(connection: Connection) -> list[Person]:
    """Lists the identities, and then the owners that only have tokens, which include the apps of teams."""
    teams_of: dict[str | None, dict[str, bool]] = defaultdict(dict)
    for row in connection.execute(select(memberships).order_by(memberships.c.team)):
        teams_of[row.owner][row.team] = row.leads
    people = [
        Person(
            owner=row.owner,
            identity=row.id,
            claimed=row.claimed,
            issuer=row.issuer,
            subject=row.subject,
            role=row.role,
            teams=list(teams_of[row.owner]),
            leads=[team for team, leads in teams_of[row.owner].items() if leads],
            state="removed" if row.removed else "active" if row.owner else "waiting",
            last_signin=rfc3339(row.last_signin),
        )
        for row in connection.execute(select(identities).order_by(identities.c.claimed, identities.c.id))
    ]
    apps = teams.apps(connection)
    with_tokens = set(connection.scalars(select(tokens.c.owner).where(tokens.c.revoked.is_(None))))
    others = sorted(with_tokens.union(apps) - {it["owner"] for it in people})
    return people + [_token_holder(owner, apps.get(owner)) for owner in others]


def _token_holder(owner: str, team: str | None) -> Person:
    return Person(
        owner=owner,
        identity=None,
        claimed=None,
        issuer=None,
        subject=None,
        role=None,
        teams=[team] if team else [],
        leads=[],
        state="active",
        last_signin=None,
    )


def list_shares(connection: Connection, key: SessionKey) -> list[Share]:
    rows = connection.execute(select(shares).where(of_session(shares, key)).order_by(shares.c.kind, shares.c.name))
    return [Share(kind=row.kind, name=row.name, shared_at=rfc3339(row.created)) for row in rows]


def describe_forks(view: View, forks: Sequence[AnyRow]) -> list[Fork]:
    links = link_ids(view, forks)
    return [Fork(session_id=it.native_id, link_id=links[SessionKey.in_row(it)], title=it.title) for it in forks]


def list_events(connection: Connection, about: str | None, listing: EventListing, paging: Paging) -> AuditEvents:
    """Lists the events about one owner, or all events if `about` is None.

    It goes by owner and not by visibility, since seeing a session gives no right to know who else read it.
    """
    wanted = [audit.c[name] == value for name, value in structs.asdict(listing).items() if value]
    if about is not None:
        wanted.append(audit.c.owner == about)
    if before := paging.position(tuple[int, int]):
        position = (literal(min(max(it, 0), 1 << 62), audit.c.id.type) for it in before)
        wanted.append(tuple_(audit.c.time, audit.c.id) < tuple_(*position))
    newest = select(audit).where(*wanted).order_by(audit.c.time.desc(), audit.c.id.desc())
    rows = connection.execute(newest.limit(paging.size + 1)).all()
    page, following = paging.page(rows, lambda last: [last.time, last.id])
    events = [
        AuditEvent(
            time=rfc3339(row.time),
            actor=row.actor,
            action=row.action,
            session_id=row.session_id,
            owner=row.owner or None,
            detail=row.detail,
        )
        for row in page
    ]
    return {"events": events, "next": following}
