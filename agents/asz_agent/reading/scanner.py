"""Notices which files and databases have changed, and puts their sources on the schedule."""

import os
import time
from collections.abc import Iterable, Iterator

from asz_agent.backlog import Due
from asz_agent.problems import Problems
from asz_agent.reading import discovery
from asz_agent.reading.cursor import Name, name_of
from asz_agent.reading.databases import Database, DatabaseUnreadable, version_signature
from asz_agent.reading.discovery import Folder, Unlisted
from asz_agent.reading.files import COMPRESSED, file_stat, signature
from asz_agent.reading.ledger import Ledger, Place
from asz_agent.reading.reader import Reader
from asz_agent.reading.schedule import Schedule
from asz_agent.runtimes.base import FileSource, Skipped
from asz_agent.runtimes.notes import WithNotes
from asz_agent.settings import AgentSettings
from asz_proto.session_data_pb2 import SHAPE_LINES, SHAPE_ROWS

_LIVE_SECONDS = 60
# More new files than this at once are history that is being copied in, and not live sessions.
_MAX_NEW_LIVE = 64


class Scanner:
    def __init__(
        self, settings: AgentSettings, ledger: Ledger, reader: Reader, schedule: Schedule, problems: Problems
    ) -> None:
        self._settings, self._ledger, self._reader = settings, ledger, reader
        self._schedule, self._problems = schedule, problems
        self.folders = discovery.folders(settings)
        self._databases: dict[Database, tuple[int, bool] | None] = {}
        self._has_scanned = False

    def scan(self, *, thorough: bool) -> None:
        """Looks at every file. A thorough scan also checks doubtful files in full, and drops those that are gone."""
        self._ledger.begin()
        self._enqueue(item for folder in self.folders for item in self._examine_all(folder, folder.walk(), thorough))
        self.notice(self._reader.recent.changed())
        if thorough:
            self._databases = dict.fromkeys(Database(*found) for found in discovery.databases(self._settings))
            for place in list(self._ledger.all_places()):
                # A note that an earlier run left unread is not found again until its file changes.
                if not file_stat(place.path) or (place.shape == SHAPE_ROWS and place.signature is None):
                    self._schedule.add(place.name, 0, live=False)
        self.poll_databases()
        self._has_scanned = True

    def notice(self, paths: Iterable[str]) -> None:
        """Schedules the files and folders that have changed, appeared or disappeared."""
        self._enqueue(item for path in paths for item in self._examine_changed(path))

    def requeue(self, name: Name) -> None:
        """Schedules a source again, because the collector has something other than the agent expected."""
        stats = [file_stat(place.path) for place in self._ledger.places(name) if place.shape != SHAPE_ROWS]
        unread = sum(self._unread(name, stat) for stat in stats if stat)
        is_live = any(stat and time.time() - stat.st_mtime < _LIVE_SECONDS for stat in stats)
        self._schedule.add(name, unread, live=is_live and self._schedule.live_count < _MAX_NEW_LIVE)

    def poll_databases(self) -> None:
        for database, before in self._databases.items():
            self._databases[database] = now = database.signature()
            if now and now != before:
                try:
                    self._enqueue(self._examine_database(database))
                    self._problems.clear(database.path)
                except DatabaseUnreadable as error:
                    self._problems.report(database.path, f"cannot be read: {error}")

    def _examine_changed(self, path: str) -> Iterator[Due]:
        for folder in (folder for folder in self.folders if folder.holds(path)):
            if isinstance(source := folder.identify(path), FileSource):
                # The compressed file counts again once the plain one is gone.
                twins = (path,) if file_stat(path) else (path, path + COMPRESSED)
                for twin in twins:
                    yield from self._examine(folder, twin, source, changed=True)
            else:
                yield from self._examine_all(folder, folder.walk(path), thorough=False)

    def _examine_all(
        self, folder: Folder, found: Iterable[tuple[str, FileSource | Skipped]], thorough: bool
    ) -> Iterator[Due]:
        for path, source in found:
            if isinstance(source, Unlisted):
                self._problems.report(path, f"cannot be searched: {source.reason}")
            elif isinstance(source, FileSource):
                yield from self._examine(folder, path, source, thorough=thorough)

    def _examine(
        self, folder: Folder, path: str, source: FileSource, *, changed: bool = False, thorough: bool = False
    ) -> Iterator[Due]:
        name = name_of(folder.runtime.wraps or folder.runtime.name, source.kind, source.name)
        stat, known = file_stat(path), self._ledger.place(name, path)
        if source.shape == SHAPE_LINES:
            self._reader.recent.notice(name, path, stat)
        if not stat:
            if known:
                yield Due(time.time(), "", name, 0, live=True)
            return
        is_same = known is not None and known.signature == signature(stat)
        if known and known.doubtful and thorough:
            self._reader.tailer.distrust(path)
        elif known and is_same and not (changed and known.doubtful):
            return
        self._ledger.put_place(Place(name, path, source.shape, None, doubtful=bool(known and known.doubtful)))
        was_read = known is not None and known.signature is not None
        live = self._has_scanned and not is_same and (was_read or time.time() - stat.st_mtime < _LIVE_SECONDS)
        yield Due(stat.st_mtime, source.session or source.name, name, self._unread(name, stat), live)
        if isinstance(folder.runtime, WithNotes):
            yield from self._examine_database(Database(folder.runtime, path))

    def _examine_database(self, database: Database) -> Iterator[Due]:
        for source in database.sources():
            name = name_of(database.runtime.wraps or database.runtime.name, source.kind, source.name)
            known = self._ledger.place(name, database.path)
            if not known or known.signature != version_signature(source):
                self._ledger.put_place(Place(name, database.path, SHAPE_ROWS))
                self._reader.listed[name, database.path] = source
                was_read = known is None or known.signature is not None
                yield Due(source.modified_ms / 1000, source.name, name, 0, self._has_scanned and was_read)

    def _unread(self, name: Name, stat: os.stat_result) -> int:
        read = max((cursor.size for cursor in self._ledger.cursors(name)), default=0)
        return stat.st_size - read if read <= stat.st_size else stat.st_size

    def _enqueue(self, due: Iterable[Due]) -> None:
        for item in self._schedule.newest_first(due):
            has_room = self._schedule.live_count < _MAX_NEW_LIVE
            live = item.live and (has_room or self._ledger.cursors(item.name))
            self._schedule.add(item.name, item.unread, live=bool(live))
