"""What a running agent leaves in its state folder for `asz-agent status`, and for its own next start."""

import contextlib
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import msgspec
from msgspec import Struct

from asz_agent.settings import AgentSettings, Unset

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
                draft = self._path.with_suffix(".new")
                with draft.open("wb", buffering=0) as file:
                    file.write(msgspec.json.encode(status))
                    os.fsync(file.fileno())  # A power cut must not lose the host's name.
                draft.replace(self._path)
                self._written = status


def read_status(state_dir: Path) -> Status | None:
    try:
        status = _last_written(state_dir)
        with state_lock(state_dir).acquire(blocking=False):
            return status
    except filelock.Timeout:
        return msgspec.structs.replace(status, running=True)
    except (OSError, msgspec.DecodeError):
        return None


def first_host(settings: AgentSettings) -> str:
    """The name that the agent has had so far, unless a setting gives one: under a new name all is stored again."""
    if isinstance(settings.host, Unset):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return _last_written(settings.state_dir).host
    return str(settings.host)


def _last_written(state_dir: Path) -> Status:
    return msgspec.json.decode((state_dir / "status.json").read_bytes(), type=Status)
