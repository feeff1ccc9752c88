"""The files that changed last. They are held open, so a line written just before a deletion is still read."""

import contextlib
import os
import time
from collections.abc import Iterator

from msgspec import Struct

from asz_agent.reading.cursor import Name
from asz_agent.reading.files import COMPRESSED, OpenFile, file_stat, signature

# Well under the 256 descriptors that macOS gives a process.
_LIMIT = 64
_RECENT_SECONDS = 86_400
# On Windows an open file cannot be moved or deleted, which would get in the runtime's way.
_CAN_HOLD = os.name == "posix"


class _Recent(Struct):
    stat: os.stat_result
    file: OpenFile | None


class RecentFiles:
    def __init__(self) -> None:
        self._files: dict[str, _Recent] = {}
        self._departed: dict[Name, list[OpenFile]] = {}
        # No held file is older than this, so a scan can reject most files quickly.
        self._earliest = 0.0

    def notice(self, name: Name, path: str, stat: os.stat_result | None) -> None:
        """Updates the record of a file. `stat` is None for a file that is gone."""
        known = self._files.get(path)
        if known and stat and os.path.samestat(known.stat, stat):
            known.stat = stat
            return
        if known and (file := self._files.pop(path).file):
            self._departed.setdefault(name, []).append(file)
        if stat and not path.endswith(COMPRESSED) and self._make_room(stat):
            with contextlib.suppress(OSError):
                self._files[path] = _Recent(stat, OpenFile(path) if _CAN_HOLD else None)

    def departed(self, name: Name) -> list[OpenFile]:
        """Returns the files that were deleted, moved or replaced while they were held."""
        return self._departed.get(name, [])

    def release(self, name: Name) -> None:
        """Closes the first of `departed`."""
        self._departed[name].pop(0).close()
        if not self._departed[name]:
            del self._departed[name]

    def changed(self) -> Iterator[str]:
        """Yields changed files that events miss: Windows sends none for a file that its writer keeps open."""
        for path, known in list(self._files.items()):
            stat = file_stat(path)
            if not stat or signature(stat) != signature(known.stat):
                yield path

    def close(self) -> None:
        held = [known.file for known in self._files.values() if known.file]
        for file in held + [file for files in self._departed.values() for file in files]:
            file.close()

    def _make_room(self, stat: os.stat_result) -> bool:
        if stat.st_mtime < time.time() - _RECENT_SECONDS:
            return False
        if len(self._files) < _LIMIT:
            self._earliest = 0
            return sum(map(len, self._departed.values())) < _LIMIT
        if stat.st_mtime <= self._earliest:
            return False
        oldest = min(self._files, key=lambda path: self._files[path].stat.st_mtime)
        self._earliest = self._files[oldest].stat.st_mtime
        if self._earliest >= stat.st_mtime:
            return False
        if file := self._files.pop(oldest).file:
            file.close()
        return True
