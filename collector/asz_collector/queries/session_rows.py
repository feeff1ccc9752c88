"""Describes a session as one row of a list."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import BigInteger, cast, func, select

from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.counters import COUNTERS
from asz_collector.core.keys import SessionKey
from asz_collector.projections import totals
from asz_collector.queries import attributes, session_labels, test_runs
from asz_collector.queries.lookup import link_ids
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.base import of_session, same_session
from asz_collector.store.schema.findings import findings
from asz_collector.store.schema.kinship import conversations
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

# No runtime says that it is running, so a session counts as running while its records are this recent.
RUNNING_MS = 120_000

WITH_CONVERSATION = select(sessions, conversations.c.id.label("conversation")).outerjoin(
    conversations, same_session(conversations, sessions)
)


def running_since_ms() -> int:
    return now_ms() - RUNNING_MS


def rows_of(view: View, keys: Sequence[SessionKey]) -> list[AnyRow]:
    """Returns rows of WITH_CONVERSATION, in the order of `keys`."""
    wanted = sessions.c.owner.in_({it.owner for it in keys}), sessions.c.session.in_({it.session for it in keys})
    found = {(row.owner, row.session): row for row in view.connection.execute(WITH_CONVERSATION.where(*wanted))}
    return [found[key] for key in keys]


def describe_sessions(view: View, rows: Sequence[AnyRow]) -> list[Json]:
    """Describes rows of WITH_CONVERSATION. `link_id` is the id to use in a route."""
    links, wholes, running_since = link_ids(view, rows), _conversations(view, rows), running_since_ms()
    given = session_labels.of_rows(view, rows)
    return [
        {
            "id": row.native_id,
            "link_id": links[SessionKey.in_row(row)],
            "runtime": row.runtime,
            "owner": row.owner or None,
            **given[SessionKey.in_row(row)],
            "project": row.project,
            "host": row.host,
            "conversation": row.conversation or row.native_id,
            "conversation_size": 1,
            "started_at": rfc3339(row.started),
            "updated_at": rfc3339(row.last_activity),
            "running": row.last_activity >= running_since,
            "stream_count": row.streams,
            "segment_count": row.segments,
            "open_reference_count": row.open_references,
            "finding_count": _settled_findings(view, row)
            if row.findings and row.last_activity >= running_since
            else row.findings,
            "unknown_records": row.unknown_records,
            "error": row.error,
            "attributes": attributes.described(row),
            "tests": test_runs.of_session(row),
            "revision": f"{row.revision:x}",
            **(sums := totals.as_json(row._mapping)),
            "totals": sums,
            **wholes[row.owner, row.conversation],
        }
        for row in rows
    ]


def _conversations(view: View, rows: Iterable[AnyRow]) -> dict[tuple[str, str], Json]:
    """Returns the sums of each conversation that has several sessions."""
    found: dict[tuple[str, str], Json] = defaultdict(dict)
    if named := [row for row in rows if row.conversation]:
        key = conversations.c["owner", "id"]
        sums = (cast(func.sum(sessions.c[name]), BigInteger).label(name) for name in (*COUNTERS, "findings"))
        query = select(*key, func.count().label("size"), *sums).join(sessions, same_session(conversations, sessions))
        wanted = key.owner.in_({it.owner for it in named}), key.id.in_({it.conversation for it in named})
        query = query.where(view.visible(sessions), *wanted).group_by(*key).having(func.count() > 1)
        for row in view.connection.execute(query):
            found[row.owner, row.id] = {
                "conversation_size": row.size,
                "conversation_totals": totals.as_json(row._mapping),
                "conversation_finding_count": row.findings,
            }
    return found


def _settled_findings(view: View, row: AnyRow) -> int:
    settled = select(func.count()).where(of_session(findings, SessionKey.in_row(row)), ~findings.c.provisional)
    return view.connection.scalar(settled) or 0
