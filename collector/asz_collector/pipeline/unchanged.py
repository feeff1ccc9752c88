"""Tells from the files' sizes and times alone that a collect has nothing to do.

Loading the store's libraries would take most of such a collect's time, so this module imports none of them.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

import asz_agent
import asz_assembler
import asz_collector
from asz_agent.atomic import atomic_write
from asz_agent.reading import discovery
from asz_collector.core.settings import Settings
from asz_collector.projections import price_list


class Outcome(msgspec.Struct, frozen=True):
    store: str
    sessions: int
    unreadable_records: int


class LastCollect:
    """The note that a collect leaves in a folder store when it has left nothing undone."""

    def __init__(self, settings: Settings) -> None:
        """Looks at the files before they are read, so that a change made meanwhile shows the next time."""
        self._folder = Path(settings.store).expanduser()
        self._note = self._folder / "last-collect.json"
        files = list(_stamps(_sources(settings)))
        self.first_bytes = 0 if self._folder.exists() else sum(size for _, size, *_ in files)
        stated = msgspec.json.encode(settings, enc_hook=str, order="deterministic")
        self._inputs = hashlib.sha256(repr((stated, price_list.edition(), list(_stamps(_code())), files)).encode())

    def outcome(self) -> Outcome | None:
        """Returns the last collect's outcome, if the files, the settings, asz and the store are all unchanged."""
        with contextlib.suppress(OSError, msgspec.DecodeError):
            digest, outcome = msgspec.json.decode(self._note.read_bytes(), type=tuple[str, Outcome])
            return outcome if digest == self._digest() else None
        return None

    def note(self, outcome: Outcome) -> None:
        """Records the outcome. Call it once the store is closed."""
        with contextlib.suppress(OSError), atomic_write(self._note) as file:
            file.write(msgspec.json.encode((self._digest(), outcome)))

    def _digest(self) -> str:
        whole = self._inputs.copy()
        whole.update(repr(list(_stamps(_database(str(self._folder / "asz.db"))))).encode())
        return whole.hexdigest()


def _sources(settings: Settings) -> Iterator[str]:
    for folder in discovery.folders(settings):
        yield from (path for path, _ in folder.walk())
    for _, path in discovery.databases(settings):
        yield from _database(path)


def _database(path: str) -> tuple[str, str]:
    return path, f"{path}-wal"


def _code() -> Iterator[str]:
    for package in (asz_agent, asz_assembler, asz_collector):
        for folder, _, names in os.walk(package.__path__[0]):
            yield from (folder + os.sep + name for name in names if name.endswith(".py"))


def _stamps(paths: Iterable[str]) -> Iterator[tuple[str, int, int, int]]:
    """Yields the stamps of the files, except empty ones, which a reader of a database can leave behind."""
    for path in paths:
        with contextlib.suppress(OSError):
            if (stat := os.stat(path)).st_size:  # noqa: PTH116 - Path objects would slow a scan
                yield path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
