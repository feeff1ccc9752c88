"""What a running agent leaves in its state folder for `asz-agent status`."""

import contextlib
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import msgspec
from msgspec import Struct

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
    """The system releases it when its holder dies."""
    return filelock.FileLock(state_dir / "agent.lock")


class StatusFile:
    def __init__(self, state_dir: Path, collector: str) -> None:
        self._path, self._collector = state_dir / "status.json", collector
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
                draft = self._path.with_suffix(".new")
                draft.write_bytes(msgspec.json.encode(status))
                draft.replace(self._path)
                self._written = status


def read_status(state_dir: Path) -> Status | None:
    try:
        status = msgspec.json.decode((state_dir / "status.json").read_bytes(), type=Status)
        with state_lock(state_dir).acquire(blocking=False):
            return status
    except filelock.Timeout:
        return msgspec.structs.replace(status, running=True)
    except (OSError, msgspec.DecodeError):
        return None
