"""The agents that ship to this collector."""

from collections.abc import Iterator

from sqlalchemy import select

from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.features.team.types import Machines, MachineStatus
from asz_collector.queries.parameters import Paging
from asz_collector.queries.view import View
from asz_collector.store.schema.access import agents, enrolments, refusals, tokens
from asz_collector.store.sql import AnyRow

# An agent reports every 30 seconds, even when it has nothing to send.
SILENT_MS = 90_000


def list_agents(view: View, paging: Paging) -> Machines:
    """Lists the machines, including those that have only been enrolled or only been refused."""
    reports, refused = (
        {(row.owner, row.host): row for row in view.connection.execute(select(table).where(view.visible(table)))}
        for table in (agents, refusals)
    )
    # A refusal for an unknown token has no owner. It is dropped once a machine of that name has reported since.
    for row in reports.values():
        if (stranger := refused.get(("", row.host))) and stranger.time < row.last_contact:
            del refused["", row.host]
    known = {*reports, *refused, *_enrolled(view)}
    after = paging.position(tuple[str, str])
    machines = sorted(it for it in known if not after or it > after)
    page, following = paging.page(machines, tuple)
    described = [_describe(*it, reports.get(it), refused.get(it)) for it in page]
    return {"agents": described, "next": following}


def _enrolled(view: View) -> Iterator[tuple[str, str]]:
    """Yields the enrolled machines.

    A machine counts from its approval, which is a moment before it fetches its token.
    """
    has_token = tokens.c.host.is_not(None) & tokens.c.revoked.is_(None)
    is_approved = enrolments.c.owner.is_not(None) & ~enrolments.c.is_login & (enrolments.c.expires > now_ms())
    for table, condition in ((enrolments, is_approved), (tokens, has_token)):
        rows = view.connection.execute(select(table.c.owner, table.c.host).where(condition, view.visible(table)))
        yield from ((row.owner, row.host) for row in rows)


def _describe(owner: str, host: str, report: AnyRow | None, refusal: AnyRow | None) -> MachineStatus:
    if report and refusal and refusal.time < report.last_contact:
        refusal = None
    return {
        "host": host,
        "owner": owner or None,
        "version": (report.version or None) if report else None,
        "last_contact": rfc3339(report.last_contact) if report else None,
        "in_contact": bool(report and not refusal and report.last_contact >= now_ms() - SILENT_MS),
        "sources": report.sources if report else None,
        "lag_bytes": report.lag_bytes if report else None,
        "spool_bytes": report.spool_bytes if report else None,
        "last_error": (report.last_error or None) if report else None,
        "refused": {"at": rfc3339(refusal.time), "reason": refusal.reason} if refusal else None,
    }
