"""Records what the last collect was allowed to read, so that a process with other settings obeys the same limits."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec
import platformdirs
from msgspec.structs import asdict, replace
from sqlalchemy import select

from asz_agent.reading.discovery import homes
from asz_agent.runtimes import all_runtimes
from asz_collector.core.keys import digest
from asz_collector.core.settings import Settings
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta
from asz_collector.store.sqlite import SqliteStore


class _Recorded(msgspec.Struct, frozen=True):
    host: str | None  # None for the machine's own name.
    roots: dict[str, tuple[str, ...]]
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    mask: bool
    mask_patterns: tuple[str, ...]
    content: str = "all"
    no_content: tuple[str, ...] = ()


@contextlib.contextmanager
def recording(store: Store, settings: Settings, follow: bool) -> Iterator[None]:
    """Records the settings of a collect that a person started, and holds the lock while it follows the files."""
    roots: dict[str, tuple[str, ...]] = {}
    for runtime, home in homes(settings):
        roots[runtime.name] = (*roots.get(runtime.name, ()), str(home))
    host = settings.host if type(settings.host) is str else None
    folders = settings.include, settings.exclude, settings.no_content
    include, exclude, no_content = (tuple(map(_from_home, it)) for it in folders)
    masking = settings.mask, settings.mask_patterns
    record = _Recorded(host, roots, include, exclude, *masking, settings.content, no_content)
    if record != _recorded(store):
        with store.write() as connection:
            store.put(connection, meta, [(_name(store), msgspec.json.encode(record).decode())])
    with contextlib.ExitStack() as held:
        if follow:
            with contextlib.suppress(filelock.Timeout):  # Another process is following the files too.
                held.enter_context(lock(store, "following").acquire(timeout=0.2))
        yield


def settings_of(store: Store, settings: Settings) -> Settings | None:
    """Returns `settings` with what the last collect on this machine recorded, if there was one."""
    if (record := _recorded(store)) is None:
        return None
    known = all_runtimes().keys()
    roots = {name: tuple(map(Path, it)) for name, it in record.roots.items() if name in known}
    changes = {"host": record.host or Settings().host, "roots": roots, "skip_runtimes": tuple(known - roots.keys())}
    return replace(settings, **asdict(record) | changes)


def is_followed(store: Store) -> bool:
    try:
        with lock(store, "following").acquire(timeout=0):
            return False
    except filelock.Timeout:
        return True


def lock(store: Store, name: str) -> filelock.BaseFileLock:
    """Returns a lock that the processes of this machine share."""
    if isinstance(store, SqliteStore):
        return filelock.FileLock(store.folder / f"{name}.lock")
    folder = platformdirs.user_state_path("asz", appauthor=False)
    return filelock.FileLock(folder / f"{name}-{digest(store.name):x}.lock")


def _recorded(store: Store) -> _Recorded | None:
    with store.read() as connection:
        text = connection.scalar(select(meta.c.value).where(meta.c.name == _name(store)))
    return None if text is None else msgspec.json.decode(text, type=_Recorded)


def _name(store: Store) -> str:
    """Returns the name of the record. It includes the host on PostgreSQL, where several machines can collect."""
    return "last_collect" if isinstance(store, SqliteStore) else f"last_collect {socket.gethostname()}"


def _from_home(pattern: str) -> str:
    return str(Path(pattern.strip()).expanduser()) if pattern.strip().startswith("~/") else pattern
