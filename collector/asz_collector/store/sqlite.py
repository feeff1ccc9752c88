"""The store as a folder: one SQLite database in WAL mode, with one writer at a time and an FTS5 index."""

import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock
from sqlalchemy import Connection, Engine, QueuePool, create_engine, exc

from asz_agent.atomic import atomic_write
from asz_collector.core.errors import AszError, NoStore, StoreError, StoreUnavailable
from asz_collector.store import migrations
from asz_collector.store.base import Lock, Store
from asz_collector.store.index.sqlite import SqliteIndex
from asz_collector.store.sql import AnyRow, AnySelect

LOCK_SECONDS = 30
READER_WAIT_MS = 2000
# A commit of new data can need this much.
MIN_FREE_BYTES = 1 << 20


class SqliteStore(Store):
    def __init__(self, folder: Path, *, read_only: bool) -> None:
        super().__init__(str(folder), read_only, str(folder.absolute()))
        self.folder, self.search = folder, SqliteIndex(self)
        self._path = folder.absolute() / "asz.db"
        try:
            if not read_only:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Transcripts are private, and SQLite gives its other files the mode of this one.
                if not self._path.exists():
                    self._path.touch(mode=0o600)
            elif not self._path.is_file():
                raise NoStore(f"there is no store in {folder} yet; run `asz collect --once` or `asz view`")
        except OSError as error:
            raise StoreError(f"cannot write the store in {folder}: {error.strerror}") from None
        self._readers = self._engine("ro", pool_size=4, max_overflow=-1)
        self._writer = self._engine("rw", pool_size=1, max_overflow=0)
        self._thread_lock = threading.Lock()
        # Some versions of SQLite can corrupt a WAL when two processes write or checkpoint at the same instant.
        self._process_lock = filelock.FileLock(folder / "write.lock", thread_local=False)

    def prepare(self) -> None:
        migrations.bring_up_to_date(self)

    @property
    def is_disk_full(self) -> bool:
        return shutil.disk_usage(self._path.parent).free < MIN_FREE_BYTES

    def _engine(self, mode: str, **pool: int) -> Engine:
        def connect() -> sqlite3.Connection:
            uri = f"{self._path.as_uri()}?mode={mode}"
            # A cached statement keeps a copy of its last values, and a writer's can be megabytes.
            cached = 8 if mode == "rw" else 128
            connection = sqlite3.connect(
                uri,
                timeout=LOCK_SECONDS,
                uri=True,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=cached,
            )
            if mode == "rw":
                connection.executescript(
                    "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON;"
                    "PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 33554432"
                )
            return connection

        return create_engine("sqlite://", creator=connect, poolclass=QueuePool, hide_parameters=True, **pool)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.translating_errors(), self._readers.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(
        self, owners: Iterable[str] = (), *, durable: bool = True, locks: Iterable[Lock] = Lock
    ) -> Iterator[Connection]:
        with self._only_writer() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def lock(self, connection: Connection, owners: Iterable[str], lock: Lock, /) -> None:
        """Does nothing, because SQLite's single writer excludes all others."""

    @contextmanager
    def _only_writer(self) -> Iterator[Connection]:
        self._check_writable()
        with self._thread_lock:
            try:
                lock = self._process_lock.acquire(LOCK_SECONDS, poll_interval=0.003)
            except filelock.Timeout:
                raise StoreUnavailable(f"another process is writing to the store {self.name}") from None
            except OSError as error:
                raise StoreUnavailable(f"cannot write the store in {self.name}: {error.strerror}") from None
            with lock, self.translating_errors(), self._writer.connect() as connection:
                yield connection

    def lease(self, waiting: AnySelect) -> Sequence[AnyRow]:
        """Returns the rows but writes no lease: a worker claims in memory, and the ticket keeps other processes
        correct.
        """
        with self.read() as connection:
            return connection.execute(waiting).all()

    def reclaim_space(self) -> None:
        with self._only_writer() as connection:
            # Beside a reader, each try would only add a copy of the database to the log.
            self._empty_log(connection)
            connection.exec_driver_sql("VACUUM")
            self._empty_log(connection)

    def _empty_log(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {READER_WAIT_MS}")
        try:
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
        if is_busy:
            raise StoreUnavailable(f"another program is in the middle of reading the store {self.name}")

    def back_up(self, file: Path) -> None:
        with atomic_write(file, overwrite=False) as draft, self.translating_errors(), self._readers.connect() as reader:
            try:
                reader.exec_driver_sql("VACUUM INTO ?", (draft.name,))
            except exc.OperationalError as error:
                raise AszError(f"cannot write the backup to {file}: {error.orig}") from None

    def close(self) -> None:
        # The writer goes last: the last connection to close folds the WAL into the database.
        self._readers.dispose()
        self._writer.dispose()
