"""Finds the sessions that older code or other rules derived, and queues them. They are served meanwhile."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, select

from asz_agent.logs import log
from asz_collector.core.keys import SessionKey
from asz_collector.core.portions import portions
from asz_collector.core.sources import SessionName
from asz_collector.evidence import filed
from asz_collector.ingest.filing import Router
from asz_collector.pipeline.rebuilding import arrival
from asz_collector.pipeline.versions import Derivation, derivation
from asz_collector.projections.rules import Rules, has_rules, store_rules, stored_rules
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import sessions

SESSIONS_PER_COMMIT = 2000


def apply_rules(store: Store, rules: Rules) -> None:
    """Stores the rules, and queues the sessions that are behind. Sessions whose last round failed get another try."""
    with store.read() as connection:
        is_stored = has_rules(connection) and stored_rules(connection, rules) is rules
    if not is_stored:
        with store.write() as connection:
            store_rules(store, connection, rules)
        for model in (name for name, it in rules.prices.items() if it.cache_read is None or it.cache_write is None):
            log.warning("a price leaves out cache_read or cache_write, so those are charged as input", model=model)
    current = derivation(rules)
    _enqueue(store, current, (sessions.c.derived_by != current.parts) | sessions.c.error.is_not(None))


def rules_in_force(store: Store, otherwise: Rules) -> Rules:
    """Returns the store's rules. A store that has none yet takes `otherwise`."""
    with store.read() as connection:
        if has_rules(connection):
            return stored_rules(connection, otherwise)
    apply_rules(store, otherwise)
    return otherwise


def catch_stragglers(store: Store, since: int) -> None:
    """Queues the sessions that were derived since that time by an older collector, or under earlier rules."""
    with store.read() as connection:
        current = derivation(stored_rules(connection))
    column = sessions.c
    _enqueue(
        store, current, (column.changed_at >= since) & (column.derived_by != current.parts) & column.error.is_(None)
    )


def _enqueue(store: Store, current: Derivation, is_behind: ColumnElement[bool]) -> None:
    behind = select(*sessions.c["owner", "runtime", "native_id", "last_activity"])
    with store.read() as connection:
        rows = connection.execute(behind.where(is_behind, sessions.c.version <= current.version)).all()
    for some in portions(rows, SESSIONS_PER_COMMIT):
        with store.write({row.owner for row in some}, durable=False) as connection:
            requests = (queue.Request(owner, SessionName(*name), time) for owner, *name, time in some)
            queue.enqueue_upgrades(store, connection, requests)


def file_again(store: Store, parts: Mapping[SessionKey, str]) -> None:
    """Files the sources of these sessions anew, and notes `parts` as what derived each."""
    with store.write({key.owner for key in parts}, durable=False) as connection:
        for key, noted in parts.items():
            _file_again(store, connection, key)
            connection.execute(sessions.update().where(of_session(sessions, key)).values(derived_by=noted))


def _file_again(store: Store, connection: Connection, key: SessionKey) -> None:
    arrivals = [arrival(connection, key.owner, it.source, it.modified) for it in filed.under(connection, key)]
    Router(store, connection).file(arrivals, afresh=True)
