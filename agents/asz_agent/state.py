"""The agent's one SQLite database. A batch and the cursor that moves past it are committed together."""

import contextlib
import sqlite3
from pathlib import Path

import zstandard

from asz_agent.atomic import atomic_write
from asz_agent.logs import log

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE batches (
    name TEXT, copy INTEGER, generation INTEGER, start INTEGER, length INTEGER, checksum INTEGER, message BLOB);
CREATE INDEX batches_in_order ON batches (name, copy, generation, start);
CREATE TABLE cursors (
    name TEXT, copy INTEGER, generation INTEGER, size INTEGER, digest BLOB, partial INTEGER, forgotten INTEGER,
    path TEXT, PRIMARY KEY (name, copy)) WITHOUT ROWID;
CREATE TABLE places (
    name TEXT, path TEXT, shape INTEGER, signature INTEGER, doubtful INTEGER, PRIMARY KEY (name, path)) WITHOUT ROWID;
CREATE TABLE scope (description TEXT);
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class StateError(Exception):
    """The state folder cannot be used. The message says why."""


def open_state(path: Path | None) -> sqlite3.Connection:
    """Opens the state, in memory if there is no path.

    A damaged file is replaced, since the collector knows what it has.
    """
    try:
        return _connect(path)
    except sqlite3.DatabaseError as error:
        if path is None or not is_damage(error):
            raise
        set_aside(path)
        return _connect(path)


def is_damage(error: sqlite3.Error) -> bool:
    """Distinguishes a damaged file from a full disk or a missing permission, which may be temporary."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_out_of_space(error: sqlite3.Error) -> bool:
    """Says whether the disk may be full. SQLite reports an exhausted quota or a log that cannot grow as I/O errors."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def set_aside(path: Path) -> None:
    log.warning("the state is damaged; starting from what the collector holds", path=str(path))
    _remove_log(path)
    path.replace(path.with_suffix(".damaged"))


def remove_state(path: Path) -> None:
    _remove_log(path)
    path.unlink(missing_ok=True)


def _remove_log(path: Path) -> None:
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def copy_to_memory(path: Path) -> sqlite3.Connection:
    """Returns an in-memory copy of the state. This needs no free disk space, and leaves the file as it is."""
    memory = sqlite3.connect(":memory:")
    if path.exists() and path.stat().st_size:
        with contextlib.closing(sqlite3.connect(path)) as disk:
            disk.execute("PRAGMA locking_mode = EXCLUSIVE")  # Otherwise reading the log creates a shared-memory file.
            disk.backup(memory)
    return _prepared(memory, path)


def copy_to_disk(memory: sqlite3.Connection, path: Path) -> None:
    memory.commit()
    with contextlib.suppress(OSError), atomic_write(path) as file:
        file.write(memory.serialize())


def _connect(path: Path | None) -> sqlite3.Connection:
    return _prepared(sqlite3.connect(path or ":memory:"), path)


def _prepared(database: sqlite3.Connection, path: Path | None) -> sqlite3.Connection:
    try:
        database.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -512;"
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 1048576;"
        )
        if not (version := _version(database)):
            database.executescript(_SCHEMA)
        elif version > _VERSION:
            raise StateError(f"{path} was written by a newer asz-agent; upgrade, or use another state_dir")
    except BaseException:
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def load_snapshot(path: Path) -> sqlite3.Connection:
    """Returns an in-memory state, which is empty unless `save_snapshot` left a valid one."""
    database = open_state(None)
    with contextlib.suppress(OSError, zstandard.ZstdError, sqlite3.Error, MemoryError):
        database.deserialize(zstandard.decompress(path.read_bytes()))
        if _version(database) == _VERSION:
            return database
    database.close()
    return open_state(None)


def save_snapshot(database: sqlite3.Connection, path: Path) -> None:
    """Saves the state without its batches. A snapshot only saves time, so a failure to write it is ignored."""
    with database:
        database.execute("DELETE FROM batches")
    database.execute("VACUUM")
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(zstandard.ZstdCompressor(level=1, write_checksum=True).compress(database.serialize()))
