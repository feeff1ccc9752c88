"""Opens a runtime's files for reading, plain or compressed."""

import io
import os
from pathlib import Path
from typing import BinaryIO

import zstandard

COMPRESSED = ".zst"
UNREADABLE = (OSError, zstandard.ZstdError)


def open_source(path: str | Path) -> BinaryIO:
    """A compressed file gives its decompressed bytes, and cannot seek."""
    file = open(path, "rb")  # noqa: SIM115, PTH123
    if not os.fspath(path).endswith(COMPRESSED):
        return file
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))  # type: ignore[type-var]
