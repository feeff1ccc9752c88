"""The agent's one SQLite database. A batch and the cursor that moves past it are committed together."""

import contextlib
import sqlite3
from pathlib import Path

import zstandard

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
    """With no path it is in memory. A damaged file is replaced, since the collector knows what it holds."""
    try:
        return _connect(path)
    except sqlite3.DatabaseError as error:
        if path is None or not is_damage(error):
            raise
        set_aside(path)
        return _connect(path)


def is_damage(error: sqlite3.Error) -> bool:
    """As opposed to a full disk or a missing permission, which can pass."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> None:
    log.warning("the state is damaged; starting from what the collector holds", path=str(path))
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    path.replace(path.with_suffix(".damaged"))


def _connect(path: Path | None) -> sqlite3.Connection:
    database = sqlite3.connect(path or ":memory:")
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
    """A state in memory, which is empty unless `save_snapshot` left a sound one."""
    database = open_state(None)
    with contextlib.suppress(OSError, zstandard.ZstdError, sqlite3.Error, MemoryError):
        database.deserialize(zstandard.decompress(path.read_bytes()))
        if _version(database) == _VERSION:
            return database
    database.close()
    return open_state(None)


def save_snapshot(database: sqlite3.Connection, path: Path) -> None:
    """It only saves time, so a failure or a torn write is harmless: the checksum tells."""
    with database:
        database.execute("DELETE FROM batches")
    database.execute("VACUUM")
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(zstandard.ZstdCompressor(level=1, write_checksum=True).compress(database.serialize()))
