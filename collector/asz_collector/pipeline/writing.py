"""Commits rounds: the structure, its projections and the note of how far it got, all or nothing."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, Table, bindparam

from asz_assembler.records import SessionFacts
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import StoreUnavailable
from asz_collector.core.keys import SessionKey
from asz_collector.lineage import shared_history
from asz_collector.lineage.linking import Linker
from asz_collector.pipeline.dropping import drop_derived
from asz_collector.pipeline.rounds import STRUCTURE_TABLES, Round
from asz_collector.projections.base import Row, whole_rows
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.store import queue
from asz_collector.store.base import Lock, Store
from asz_collector.store.bodies import encode
from asz_collector.store.schema.base import delete_session
from asz_collector.store.schema.structure import routes, sessions

_PROGRESS = (
    routes.update()
    .where(routes.c.owner == bindparam("o"), routes.c.session == bindparam("s"), routes.c.source == bindparam("read"))
    .values(
        read_generation=bindparam("generation"),
        read_offset=bindparam("position"),
        behind=routes.c.behind - bindparam("landings"),
    )
)


def commit(store: Store, rounds: Sequence[Round], *, promptly: bool = False) -> list[Round]:
    """Commits rounds and returns those that were written.

    The others lost to another worker, or their session was removed.
    """
    owners = {it.job.key.owner for it in rounds}
    with (store.write_promptly if promptly else store.write)(
        owners, durable=False, locks=[Lock.STRUCTURE]
    ) as connection:
        due = queue.still_due(store, connection, [it.job for it in rounds])
        won = [it for it in rounds if it.job in due]
        for it in won:
            if it.error:
                _note_failure(store, connection, it)
            if it.reset:
                delete_session(connection, STRUCTURE_TABLES, it.job.key)
            for projection in it.redone:
                projection.drop(store, connection, it.job.key, it.job.name.runtime)
        assembled = [it for it in won if not it.error and not it.emptied]
        _write_rows(store, connection, assembled)
        for projection in PROJECTIONS:
            if items := [item for it in assembled for item in it.items[projection]]:
                projection.write(store, connection, items)
        unsettled = _note_shared_keys(store, connection, assembled)
        # Landing waits only from here on.
        store.lock(connection, owners, Lock.EVIDENCE)
        unchecked = {it.job for it in won if it.unchecked}
        if queue.finish(store, connection, {it.job: it.caught_up for it in won}, unchecked) != due:
            raise StoreUnavailable("an older version of asz has assembled the same session meanwhile")
        for it in won:
            if it.emptied:
                drop_derived(store, connection, it.job.key, it.job.name.runtime)
        _note_progress(connection, assembled)
        _note_kinship(store, connection, assembled, unsettled)
    return won


def _write_rows(store: Store, connection: Connection, rounds: Sequence[Round]) -> None:
    written: dict[Table, list[Row]] = defaultdict(list)
    deleted: dict[Table, list[Row]] = defaultdict(list)
    for it in rounds:
        for table, rows in it.rows.items():
            written[table] += (whole := whole_rows(it.job.key, rows))
            if len(whole) < len(rows):
                deleted[table] += (it.job.key + place for place, values in rows.items() if values is None)
    for table, keys in deleted.items():
        store.delete(connection, table, keys)
    for table, values in written.items():
        store.put(connection, table, values)


def _note_progress(connection: Connection, rounds: Sequence[Round]) -> None:
    moves = [
        {"o": owner, "s": session, "read": source, "generation": generation, "position": offset, "landings": landings}
        for it in rounds
        for owner, session in [it.job.key]
        for source, (generation, offset), landings in it.progress
    ]
    if moves:
        connection.execute(_PROGRESS, moves)


def _note_shared_keys(store: Store, connection: Connection, rounds: Sequence[Round]) -> set[SessionKey]:
    keys = {
        it.job.key: shared_history.against_stored(connection, it.job.key, it.keys) if it.reset else it.keys
        for it in rounds
    }
    return shared_history.apply(store, connection, keys)


def _note_kinship(store: Store, connection: Connection, rounds: Sequence[Round], unsettled: set[SessionKey]) -> None:
    facts = {it.job.key: it.new_lineage for it in rounds if it.new_lineage}
    for owner in {key.owner for key in (*unsettled, *facts)}:
        Linker(store, connection, owner).update(
            {key.session for key in unsettled if key.owner == owner},
            {key.session: it for key, it in facts.items() if key.owner == owner},
        )


def _note_failure(store: Store, connection: Connection, failed: Round) -> None:
    """Records the error and keeps the session's stored rows. Its next evidence brings another try."""
    row = {column.name: None if column.nullable else 0 for column in sessions.columns} | {
        **failed.job.key._asdict(),
        "runtime": failed.job.name.runtime,
        "native_id": failed.job.name.id,
        "listed": True,
        "revision": queue.new_token(),
        "changed_at": now_ms(),
        "error": failed.error,
        "derived_by": "",
        "body": encode(SessionFacts()),
    }
    update = "error = excluded.error, revision = excluded.revision, changed_at = excluded.changed_at"
    store.put(connection, sessions, [tuple(row.values())], update=update)
