"""Reads a runtime's files, plain or compressed, and tells when one has changed."""

import io
import os
import stat
import time
from pathlib import Path
from typing import BinaryIO, cast

import zstandard

COMPRESSED = ".zst"
UNREADABLE = (OSError, zstandard.ZstdError)

# The coarsest file times, those of FAT. A second write within the same tick leaves a file's signature as it was.
_TIMESTAMP_TICK = 2.0
_EDGE_BYTES = 4096


class OpenFile:
    """A file that stays readable after it is moved or deleted. Offsets count decompressed bytes."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = io.FileIO(path)

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def at(self, offset: int) -> BinaryIO:
        """Returns a stream from `offset` on. Earlier streams must not be used afterwards."""
        self._file.seek(0)
        stream = io.BufferedReader(io.FileIO(self._file.fileno(), closefd=False))
        if not self.path.endswith(COMPRESSED):
            stream.seek(offset)
            return stream
        return _decompressed(stream, offset)

    def edges(self, size: int) -> int:
        """Hashes the start and end of the first `size` bytes, as a cheap check that they have not changed."""
        length = min(size, _EDGE_BYTES)
        return hash((self.at(0).read(length), self.at(size - length).read(length)))

    def close(self) -> None:
        self._file.close()


def open_source(path: Path) -> BinaryIO:
    file = path.open("rb")
    return _decompressed(file, 0) if path.name.endswith(COMPRESSED) else file


def _decompressed(file: BinaryIO, offset: int) -> BinaryIO:
    reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    reader.seek(offset)
    return io.BufferedReader(cast(io.RawIOBase, reader))


def file_stat(path: str) -> os.stat_result | None:
    """Returns the stat of a regular file, or else None, because opening a pipe would block."""
    try:
        found = os.stat(path)  # noqa: PTH116 - a scan would spend most of its time making Path objects
    except OSError:
        return None
    return found if stat.S_ISREG(found.st_mode) else None


def signature(found: os.stat_result) -> int:
    """Returns a hash that changes when a file may have changed. Its content decides what actually happened."""
    return hash((found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino))


def is_fresh(found: os.stat_result) -> bool:
    """Says whether the file could change again and keep its signature."""
    return abs(time.time() - max(found.st_mtime, found.st_ctime)) < _TIMESTAMP_TICK


def explain(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
