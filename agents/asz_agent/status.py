"""What a running agent leaves in its state folder for `asz-agent status`, and for its own next start."""

import contextlib
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import msgspec
from msgspec import Struct

from asz_agent.atomic import atomic_write

if TYPE_CHECKING:
    from asz_agent.agent import Agent

_WRITE_SECONDS = 1


class Status(Struct, kw_only=True):
    running: bool = False
    collector: str
    host: str
    version: str
    sources: int
    lag_bytes: int
    spool_bytes: int
    last_contact: datetime | None
    last_error: str | None


def state_lock(state_dir: Path) -> filelock.BaseFileLock:
    """Returns the lock on the state folder. The system releases it when its holder dies."""
    return filelock.FileLock(state_dir / "agent.lock")


class StatusFile:
    def __init__(self, state_dir: Path, collector: str) -> None:
        self._path, self._collector = state_dir / "status.json", str(collector)
        self._written: Status | None = None
        self._next_at = 0.0

    def refresh(self, agent: "Agent") -> None:
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _WRITE_SECONDS
            self.write(agent)

    def write(self, agent: "Agent") -> None:
        now, contact = agent.status(), agent.delivery.last_contact
        status = Status(
            collector=self._collector,
            host=now.host,
            version=now.version,
            sources=now.sources,
            lag_bytes=now.lag_bytes,
            spool_bytes=now.spool_bytes,
            last_contact=datetime.fromtimestamp(int(contact), UTC) if contact else None,
            last_error=now.last_error or None,
        )
        if status != self._written:
            with contextlib.suppress(OSError):
                self._save(msgspec.json.encode(status))
                self._written = status

    def _save(self, data: bytes) -> None:
        try:
            with atomic_write(self._path) as file:
                file.write(data)
        except OSError:
            # A full disk has no room for a new file, but the old one can be overwritten to say so.
            with self._path.open("r+b") as existing:
                existing.write(data)
                existing.truncate()


def read_status(state_dir: Path) -> Status | None:
    try:
        status = _last_written(state_dir)
        with state_lock(state_dir).acquire(blocking=False):
            return status
    except filelock.Timeout:
        return msgspec.structs.replace(status, running=True)
    except (OSError, msgspec.DecodeError):
        return None


def last_host(state_dir: Path) -> str | None:
    """Returns the machine's name at the agent's last run."""
    try:
        return _last_written(state_dir).host
    except (OSError, msgspec.DecodeError):
        return None


def _last_written(state_dir: Path) -> Status:
    return msgspec.json.decode((state_dir / "status.json").read_bytes(), type=Status)
