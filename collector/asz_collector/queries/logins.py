"""The tokens that `asz login` stores on this machine, each for the one collector that issued it."""

import hashlib
from pathlib import Path

import msgspec

from asz_agent.atomic import atomic_write
from asz_collector.core.errors import AszError
from asz_collector.core.settings import Settings


class Login(msgspec.Struct, frozen=True):
    url: str
    token: str
    tls_ca: str | None = None


def find(settings: Settings, url: str) -> Login | None:
    return _read(path) if (path := _path(settings, url)).exists() else None


def every(settings: Settings) -> list[Login]:
    return [_read(path) for path in sorted(_folder(settings).glob("*.json"))]


def save(settings: Settings, login: Login) -> Path:
    path = _path(settings, login.url)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(msgspec.json.encode(login))
    return path


def delete(settings: Settings, url: str) -> None:
    _path(settings, url).unlink(missing_ok=True)


def _read(path: Path) -> Login:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Login)
    except (OSError, msgspec.DecodeError):
        raise AszError(f"{path} cannot be read; remove it, and run `asz login` again") from None


def _folder(settings: Settings) -> Path:
    return settings.state_dir / "logins"


def _path(settings: Settings, url: str) -> Path:
    return _folder(settings) / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json"
