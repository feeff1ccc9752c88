"""The store as a PostgreSQL database, which several collectors can share."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from psycopg.errors import LockNotAvailable
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Executable,
    FromClause,
    Join,
    Table,
    Text,
    any_,
    bindparam,
    exc,
    func,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import ARRAY

from asz_agent.logs import log
from asz_collector.core.errors import OwnersUnavailable, StoreError
from asz_collector.core.keys import NO_OWNER, Owned, digest
from asz_collector.store import citus, distribution, postgres_connections, postgres_erasing, postgres_rows, sharding
from asz_collector.store.base import Lock, Store, on_conflict
from asz_collector.store.index.postgres import PostgresIndex
from asz_collector.store.migrations import SCHEMA_LOCK, bring_up_to_date
from asz_collector.store.schema.structure import pending, routes_behind, sessions_failed
from asz_collector.store.sql import AnyRow, AnySelect

# After this long, the sessions that a collector took and did not finish are free for another.
LEASE_MS = 10_000
LOCK_MS = 60_000
PROMPT_LOCK_MS = 500
# A commit of many owners visits every shard. With less patience, assembly would never get in between two.
SHARDED_PROMPT_LOCK_MS = 2000

_NOW_MS = func.floor(func.extract("epoch", func.now()) * 1000)

_LOCK_NAMES = {Lock.STRUCTURE: "asz structure", Lock.EVIDENCE: "asz"}
_TAKE_LOCKS = "SELECT count(pg_advisory_xact_lock(key)) FROM unnest(%s::bigint[]) key"
_TAKEN_LOCKS = "SELECT key FROM unnest(%s::bigint[]) key WHERE NOT pg_try_advisory_xact_lock(key)"
# Settings last for one transaction, as a pooler hands the server to another client after it.
_CONFIGURE = f"""
    SELECT to_regclass('{citus.LOCKS}') IS NOT NULL, count(set_config(name, value, true))
    FROM unnest(%s::text[], %s::text[]) setting(name, value)
"""
_OWNERS = bindparam("owners", type_=ARRAY(Text))
_KEYS = select(func.unnest(_OWNERS), func.unnest(bindparam("numbers", type_=ARRAY(BigInteger))))
# The first release ignored a URL's search_path. A later store has a table comment, and is where its URL said.
_MISPLACED_IN = """
    SELECT quote_ident(nspname) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = 'telemetry_ids' AND nspname IN (current_user, 'public') AND to_regclass('telemetry_ids') IS NULL
        AND obj_description(pg_class.oid, 'pg_class') IS NULL
    ORDER BY nspname = 'public'
"""

# This is set here, because naming this dialect in the schema would make every SQLite command import it.
for _partial in (routes_behind, sessions_failed):
    _partial.dialect_options["postgresql"]["where"] = _partial.dialect_options["sqlite"]["where"]


class PostgresStore(Store):
    erases_unasked = False
    lease_seconds = LEASE_MS / 1000

    def __init__(self, location: str, *, read_only: bool) -> None:
        self._parameters = postgres_connections.parse(location)
        super().__init__(postgres_connections.describe(self._parameters), read_only, location)
        self._engine = postgres_connections.engine(self._parameters)
        self._heartbeat = postgres_connections.Heartbeat()
        self._workers: citus.Workers | None = None  # Only if the store is sharded.
        self._suspects: frozenset[str] = frozenset()  # Owners that were unavailable when last tried.
        self.search = PostgresIndex(self)

    @property
    def is_sharded(self) -> bool:
        return self._workers is not None

    def prepare(self) -> None:
        with self.read_latest() as connection:
            elsewhere = connection.exec_driver_sql(_MISPLACED_IN).scalar()
            self._encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if elsewhere:
            log.warning("the store is not on the search_path, and is used where it is", schema=elsewhere)
            self._parameters["options"] = f"{self._parameters.get('options', '')} -c search_path={elsewhere}"
            self._engine.dispose()
        bring_up_to_date(self)
        if self._workers:
            with self.read_latest() as connection:
                sharding.check_coordinator(connection)
                if sharding.remaining_tables(connection):
                    log.warning("sharding was interrupted, and many queries fail until `asz shard` has finished it")
        if self._encoding != "UTF8":
            log.warning(
                f"the database's encoding is {self._encoding}, so sessions with other characters stay empty; "
                "restore a pg_dump of it into a UTF8 database, and run `asz rebuild`"
            )

    def finish_creating(self, connection: Connection) -> None:
        if self._encoding != "UTF8":
            raise StoreError(
                f"the database's encoding is {self._encoding}, and asz needs UTF8: "
                "create one with `createdb --encoding UTF8 --template template0`"
            )
        connection.exec_driver_sql("COMMENT ON TABLE telemetry_ids IS 'asz'")

    def finish_migrating(self, connection: Connection) -> None:
        for table in sharding.remaining_tables(connection) if self._workers else ():
            sharding.move(connection, table)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.translating_errors(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            self._configure(connection, {})
            yield connection

    def _configure(self, connection: Connection, settings: dict[str, str]) -> None:
        """Applies the settings, and notices if the store has been sharded.

        JIT is off, as it costs more than it saves.
        """
        chosen = {"jit": "off", **settings, **(citus.SETTINGS if self._workers else {})}
        may_be_sharded = connection.exec_driver_sql(_CONFIGURE, (list(chosen), list(chosen.values()))).scalar()
        if may_be_sharded and not self._workers and sharding.has_begun(connection):
            self._workers = citus.Workers()
            self._configure(connection, settings)
        connection.info[distribution.SHARDED] = self.is_sharded

    @contextmanager
    def read_latest(self) -> Iterator[Connection]:
        with self.translating_errors(), self._engine.connect() as connection:
            yield connection.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def write(
        self, owners: Iterable[str] = (), *, durable: bool = True, locks: Iterable[Lock] = Lock
    ) -> Iterator[Connection]:
        with self.translating_errors(), self._transaction(set(owners), durable, list(locks), LOCK_MS) as connection:
            yield connection

    @contextmanager
    def write_promptly(
        self, owners: Iterable[str], *, durable: bool = True, locks: Iterable[Lock] = Lock
    ) -> Iterator[Connection]:
        owners, locks = set(owners), list(locks)
        lock_ms = SHARDED_PROMPT_LOCK_MS if self._workers else PROMPT_LOCK_MS
        self._refuse_unavailable(owners & self._suspects, locks)
        with self.translating_errors():
            try:
                with self._transaction(owners, durable, locks, lock_ms) as connection:
                    yield connection
            except exc.DBAPIError as error:
                has_waited = isinstance(error.orig, LockNotAvailable)
                # Citus reports a lost worker under many codes.
                if has_waited or self._workers:
                    self._refuse_unavailable(owners, [*locks, Lock.EVIDENCE] if has_waited else [])
                if not has_waited:
                    raise
                if self._workers:
                    with self.read_latest() as connection:
                        citus.finish_commits(connection)
                raise OwnersUnavailable(f"the store {self.name} is busy", set()) from None

    def _refuse_unavailable(self, owners: set[str], locks: Collection[Lock]) -> None:
        if not owners:
            return
        with self.read_latest() as connection:
            taken = set(connection.exec_driver_sql(_TAKEN_LOCKS, (_lock_keys(owners, locks),)).scalars())
        found = {owner for owner in owners if taken.intersection(_lock_keys([owner], locks))}
        reason = "another process is writing the same owner's data"
        if self._workers:
            with self.write() as connection:
                if cut_off := self._workers.out_of_reach(connection, owners):
                    found, reason = found | cut_off, "a worker is out of reach"
        self._suspects = self._suspects - owners | found
        if found:
            raise OwnersUnavailable(f"in the store {self.name}, {reason}", found)

    @contextmanager
    def _transaction(self, owners: set[str], durable: bool, locks: list[Lock], lock_ms: int) -> Iterator[Connection]:
        self._check_writable()
        silence = str(postgres_connections.SILENCE_MS)
        settings = {
            "synchronous_commit": "on" if durable else "off",
            "lock_timeout": str(lock_ms),
            "idle_in_transaction_session_timeout": silence,
            "tcp_user_timeout": silence,  # For a client that froze while it was being sent rows.
        }
        with self._engine.begin() as connection, self._heartbeat.during(connection):
            self._configure(connection, settings)
            if self._workers:
                citus.limit_waiting(connection, lock_ms)
            self._take_locks(connection, owners, locks)
            yield connection

    def lock(self, connection: Connection, owners: Iterable[str], lock: Lock, /) -> None:
        self._take_locks(connection, set(owners), [lock])

    def _take_locks(self, connection: Connection, owners: set[str], locks: list[Lock]) -> None:
        if keys := _lock_keys(owners, locks):
            connection.exec_driver_sql(_TAKE_LOCKS, (keys,))
        if self._workers and Lock.EVIDENCE in locks and (real := owners - {SCHEMA_LOCK}):
            citus.lock_on_workers(connection, real)

    def lease(self, waiting: AnySelect) -> Sequence[AnyRow]:
        """Runs one statement outside a transaction, so a collector that freezes here holds no rows."""
        self._check_writable()
        with self.read_latest() as connection:
            rows = connection.execute(_leasing(waiting, self.is_sharded, LEASE_MS)).all()
        return self.with_evidence(sorted(rows, key=lambda row: -row.priority))

    def with_evidence(self, queued: Sequence[AnyRow]) -> Sequence[AnyRow]:
        """Waits for the jobs' evidence.

        Citus commits the queue before the workers; once the lock is free, both are done.
        """
        while self._workers and queued:
            try:
                with self.write_promptly({row.owner for row in queued}, locks=[Lock.EVIDENCE]) as connection:
                    connection.rollback()
                break
            except OwnersUnavailable as error:
                queued = [row for row in queued if error.owners and row.owner not in error.owners]
        return queued

    def put(self, connection: Connection, table: Table, rows: Sequence[Sequence[object]], *, update: str = "") -> None:
        """Keeps only the last row for each key, since PostgreSQL refuses two rows with one key in a statement."""
        width = len(table.primary_key)
        distinct = list({tuple(it[:width]): it for it in rows}.values())
        postgres_rows.insert(connection, table, distinct, on_conflict(table, update))
        is_noted = self._workers and table.name in distribution.OWNERLESS_MATTERS_IN
        if is_noted and any(row[0] == NO_OWNER for row in distinct):
            sharding.note_ownerless(connection)

    def _places(self, rows: int, width: int) -> str:
        return ",".join([f"({','.join(['%s'] * width)})"] * rows)

    def select_owned(
        self, connection: Connection, query: AnySelect, column: Column[int], keys: Iterable[Owned]
    ) -> Iterator[AnyRow]:
        """Selects the rows in one round trip, however many owners there are."""
        if keys := set(keys):
            owners, values = map(list, zip(*keys, strict=True))
            yield from connection.execute(_narrowed(query, column), {"owners": owners, "numbers": values})

    def reclaim_space(self) -> None:
        """Makes the space reusable. Parallel workers would need more shared memory than a container is given."""
        with self.read_latest() as connection:
            connection.exec_driver_sql(f"VACUUM (PARALLEL 0) {', '.join(distribution.table_names(connection))}")

    def erase(self) -> None:
        self._check_writable()
        with self.read_latest() as connection:
            postgres_erasing.erase(connection, distribution.table_names(connection), self.is_sharded)

    def close(self) -> None:
        self._heartbeat.stop()
        self._engine.dispose()


def _lock_keys(owners: Iterable[str], locks: Iterable[Lock]) -> list[int]:
    """Returns the lock keys in the same order everywhere, so that two writers never wait for each other."""
    return [key for _, key in sorted({(lock, digest(_LOCK_NAMES[lock], it)) for it in owners for lock in locks})]


@functools.lru_cache(maxsize=32)
def _leasing(waiting: AnySelect, is_sharded: bool, lease_ms: int) -> Executable:
    free = waiting.with_only_columns(*pending.primary_key).where(pending.c.leased_until < _NOW_MS)
    taken = pending.update().where(tuple_(*pending.primary_key).in_(free.with_for_update(skip_locked=True)))
    if not is_sharded:  # Citus takes no such function in an update.
        taken = taken.where(select(func.set_config("synchronous_commit", "off", True)).scalar_subquery() == "off")
    return taken.values(leased_until=_NOW_MS + lease_ms).returning(pending)


@functools.lru_cache(maxsize=64)
def _narrowed(query: AnySelect, column: Column[int]) -> AnySelect:
    """Narrows a query to some keys. The conditions on the owner alone add nothing, but Citus finds shards by them."""
    tables = [table for joined in query.get_final_froms() for table in _inner_tables(joined) if "owner" in table.c]
    keyed = tuple_(column.table.c.owner, column).in_(_KEYS)
    return query.where(keyed, *(table.c.owner == any_(_OWNERS) for table in tables))


def _inner_tables(joined: FromClause) -> list[FromClause]:
    if not isinstance(joined, Join):
        return [joined]
    return _inner_tables(joined.left) + ([] if joined.isouter else _inner_tables(joined.right))
