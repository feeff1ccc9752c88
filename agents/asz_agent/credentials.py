"""The token that `login` or `install` stores in the state folder, with the address of its collector."""

import contextlib
from pathlib import Path

import msgspec

from asz_agent.atomic import PRIVATE, atomic_write
from asz_agent.settings import AgentSettings
from asz_agent.state import StateError

_FILE = "credentials.json"


class Credentials(msgspec.Struct):
    collector: str
    token: str
    tls: bool = False
    tls_ca: str | None = None
    allow_cleartext_token: bool = False
    host: str | None = None  # The name that `login --host` gave the machine.


def read_credentials(state_dir: Path) -> Credentials | None:
    try:
        return msgspec.json.decode((state_dir / _FILE).read_bytes(), type=Credentials)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError):
        raise StateError(f"{state_dir / _FILE} cannot be read; remove it, and run `asz-agent login` again") from None


def store_credentials(settings: AgentSettings, token: str, host: str | None = None) -> Path:
    """Saves the token for the configured collector. Without `host`, the name from an earlier login is kept."""
    with contextlib.suppress(StateError):
        if not host and (earlier := read_credentials(settings.state_dir)):
            host = earlier.host
    authorities = str(settings.tls_ca.absolute()) if settings.tls_ca else None
    stored = Credentials(
        collector=str(settings.collector),
        token=token,
        tls=settings.tls,
        tls_ca=authorities,
        allow_cleartext_token=settings.allow_cleartext_token,
        host=host or None,
    )
    return write_file(settings.state_dir / _FILE, msgspec.json.encode(stored))


def remove_credentials(state_dir: Path) -> None:
    (state_dir / _FILE).unlink(missing_ok=True)


def write_file(path: Path, data: bytes, mode: int = PRIVATE) -> Path:
    """Writes a file and creates its folder, which only this user can open.

    On Windows the folder is what keeps the file private.
    """
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(path, mode=mode) as file:
            file.write(data)
        return path
    except OSError as error:
        raise StateError(f"cannot write {path}: {error.strerror}") from None
