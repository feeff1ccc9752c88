"""The store as a PostgreSQL database, which several collectors can share."""

import functools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Table,
    Text,
    bindparam,
    create_engine,
    event,
    exc,
    func,
    make_url,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.pool import ConnectionPoolEntry

from asz_collector.core.errors import StoreError
from asz_collector.core.keys import Owned, digest
from asz_collector.store import postgres_rows
from asz_collector.store.base import Lock, Store, on_conflict
from asz_collector.store.index.postgres import PostgresIndex
from asz_collector.store.schema.structure import pending, routes_behind
from asz_collector.store.sql import AnyRow, AnySelect

# After this long, the sessions that a collector took and did not finish are free for another.
LEASE_MS = 10_000
_RESTED_SECONDS = 0.2

_NOW_MS = func.floor(func.extract("epoch", func.clock_timestamp()) * 1000)

_LOCK_NAMES = {Lock.STRUCTURE: "asz structure", Lock.EVIDENCE: "asz"}
_TAKE_LOCKS = "count(pg_advisory_xact_lock(key)) FROM unnest(%s::bigint[]) key"
_BEGIN_WRITING = f"SELECT set_config('synchronous_commit', %s, true), {_TAKE_LOCKS}"
_KEYS = select(
    func.unnest(bindparam("owners", type_=ARRAY(Text))), func.unnest(bindparam("numbers", type_=ARRAY(BigInteger)))
)

# Said here, since naming this dialect in the schema would make every SQLite command import it.
routes_behind.dialect_options["postgresql"]["where"] = routes_behind.dialect_options["sqlite"]["where"]


class PostgresStore(Store):
    def __init__(self, location: str, *, read_only: bool) -> None:
        try:
            url = make_url(location)
            self._engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_size=8,
                max_overflow=16,
                hide_parameters=True,
                # Compiling costs more than these queries do.
                connect_args={"connect_timeout": 5, "client_encoding": "utf8", "options": "-c jit=off"},
            )
        except ImportError:
            raise StoreError("a PostgreSQL store needs its driver: pip install 'asz[postgres]'") from None
        except (exc.ArgumentError, ValueError):
            raise StoreError("the store's URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
        event.listen(self._engine, "checkin", _note_use)
        event.listen(self._engine, "checkout", _ping_if_rested)
        super().__init__(url.difference_update_query(["password"]).render_as_string(), read_only)
        self.search = PostgresIndex(self)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.translating_errors(), self._engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    @contextmanager
    def read_latest(self) -> Iterator[Connection]:
        with self.translating_errors(), self._engine.connect() as connection:
            yield connection.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def write(
        self, owners: Iterable[str] = (), *, durable: bool = True, locks: Iterable[Lock] = Lock
    ) -> Iterator[Connection]:
        if self.read_only:
            raise StoreError(f"the store {self.name} is open for reading only")
        with self.translating_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(_BEGIN_WRITING, ("on" if durable else "off", _lock_keys(owners, locks)))
            yield connection

    def lock(self, connection: Connection, owners: Iterable[str], lock: Lock, /) -> None:
        connection.exec_driver_sql(f"SELECT {_TAKE_LOCKS}", (_lock_keys(owners, [lock]),))

    def lease(self, waiting: AnySelect) -> Sequence[AnyRow]:
        free = waiting.with_only_columns(*pending.primary_key).where(pending.c.leased_until < _NOW_MS)
        taken = pending.update().where(tuple_(*pending.primary_key).in_(free.with_for_update(skip_locked=True)))
        with self.write(durable=False) as connection:
            rows = connection.execute(taken.values(leased_until=_NOW_MS + LEASE_MS).returning(pending)).all()
        return sorted(rows, key=lambda row: -row.priority)

    def put(self, connection: Connection, table: Table, rows: Sequence[Sequence[object]], *, update: str = "") -> None:
        """PostgreSQL refuses two rows with one key in a statement."""
        width = len(table.primary_key)
        distinct = list({tuple(it[:width]): it for it in rows}.values())
        postgres_rows.insert(connection, table, distinct, on_conflict(table, update))

    def _places(self, rows: int, width: int) -> str:
        return ",".join([f"({','.join(['%s'] * width)})"] * rows)

    def select_owned(
        self, connection: Connection, query: AnySelect, column: Column[int], keys: Iterable[Owned]
    ) -> Iterator[AnyRow]:
        """In one round trip, however many owners there are."""
        if keys := set(keys):
            owners, values = map(list, zip(*keys, strict=True))
            yield from connection.execute(_narrowed(query, column), {"owners": owners, "numbers": values})

    def reclaim_space(self) -> None:
        """Not VACUUM FULL, which would stop every collector while it ran."""
        with self.read_latest() as connection:
            connection.exec_driver_sql("VACUUM")

    def close(self) -> None:
        self._engine.dispose()


def _lock_keys(owners: Iterable[str], locks: Iterable[Lock]) -> list[int]:
    """In one order everywhere, so that two writers never wait for each other."""
    return [key for _, key in sorted({(lock, digest(_LOCK_NAMES[lock], it)) for it in owners for lock in locks})]


@functools.lru_cache(maxsize=64)
def _narrowed(query: AnySelect, column: Column[int]) -> AnySelect:
    return query.where(tuple_(column.table.c.owner, column).in_(_KEYS))


def _note_use(_: object, entry: ConnectionPoolEntry) -> None:
    entry.info["used"] = time.monotonic()


def _ping_if_rested(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
    """The database may have been restarted meanwhile. Under load, asking each time would add a third to the queries."""
    import psycopg

    has_rested = time.monotonic() - entry.info.get("used", math.inf) > _RESTED_SECONDS
    if has_rested and connection.pgconn.exec_(b"").status != psycopg.pq.ExecStatus.EMPTY_QUERY:
        raise exc.InvalidatePoolError
