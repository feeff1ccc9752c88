"""The token that `login` or `install` stores in the state folder, with the way to its collector."""

import tempfile
from pathlib import Path

import msgspec

from asz_agent.settings import AgentSettings
from asz_agent.state import StateError

_FILE = "credentials.json"


class Credentials(msgspec.Struct):
    collector: str
    token: str
    tls: bool = False
    tls_ca: str | None = None
    allow_cleartext_token: bool = False


def read_credentials(state_dir: Path) -> Credentials | None:
    try:
        return msgspec.json.decode((state_dir / _FILE).read_bytes(), type=Credentials)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError):
        raise StateError(f"{state_dir / _FILE} cannot be read; remove it, and run `asz-agent login` again") from None


def store_credentials(settings: AgentSettings, token: str) -> Path:
    authorities = str(settings.tls_ca.absolute()) if settings.tls_ca else None
    stored = Credentials(str(settings.collector), token, settings.tls, authorities, settings.allow_cleartext_token)
    return write_private(settings.state_dir / _FILE, msgspec.json.encode(stored))


def remove_credentials(state_dir: Path) -> None:
    (state_dir / _FILE).unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> Path:
    """Only this user can read it, from its first byte on. On Windows the folder sees to that."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(data)
        return Path(draft.name).replace(path)
    except OSError as error:
        raise StateError(f"cannot write {path}: {error.strerror}") from None
