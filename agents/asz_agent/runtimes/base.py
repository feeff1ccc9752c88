"""What a runtime tells the agent: where its files are, and what each of them is called."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from asz_agent.privacy.fields import TEXT, Field
from asz_agent.reading.files import UNREADABLE, open_source
from asz_proto.session_data_pb2 import SHAPE_LINES, Shape

# An untrusted id of this form cannot leave a folder or act as a glob.
SAFE_SESSION_ID = re.compile(r"[\w-]{1,200}")

_HEAD_LINES = 200
_HEAD_LINE_BYTES = 16 << 20


class FileSource(NamedTuple):
    """What a file holds. A name that ends in `.zst` is read decompressed, unless the plain file is beside it.

    Files with one kind and name are one source while one of them is the beginning of the other, as after a move or
    a copy to an archive. Files that differ become copies 0, 1 and so on.
    """

    kind: str
    name: str
    shape: Shape = SHAPE_LINES
    session: str = ""  # Files of one session are listed and sent together. Empty means `name`.


class Skipped(NamedTuple):
    reason: str


class RowSource(NamedTuple):
    """One session of a database."""

    kind: str
    name: str
    version: object  # Cheap to compute and comparable. The rows are read again only when it differs.
    project: str | None = None
    modified_ms: int = 0
    # For an entry of an index: the files of its session. It may leave the machine only if all of them may.
    transcripts: tuple[Path, ...] = ()
    repository: str | None = None  # The checkout that `project` belongs to, where the runtime records it.
    other_projects: tuple[str, ...] = ()  # More folders of its workspace. `exclude` covers them too.


class Row(NamedTuple):
    key: str
    line: bytes  # One JSON object that holds its own key, with no newline. The same row gives the same bytes.


class Runtime:
    """The base class of runtimes.

    One that writes files overrides `identify` and `project`. One with a database overrides the last three methods.
    """

    name: str
    home_variable: str | None = None
    default_home: str | None = None
    # Below a home, the folders that are searched and watched to any depth; "" is the home itself.
    folders: tuple[str, ...] = ()
    # The runtime whose files these are, for a program that only keeps them in another place.
    wraps: str | None = None
    # The fields that give its records their structure: see `asz_agent.privacy.fields`.
    fields: Field = TEXT
    # The kinds of source that hold nothing but text, such as a tool's output in a file of its own.
    text_kinds: tuple[str, ...] = ()

    def homes(self) -> list[Path]:
        """Returns where to look, unless the `roots` setting names other folders."""
        home = os.environ.get(self.home_variable or "") or self.default_home
        return [Path(home).expanduser()] if home else []

    def enters(self, parts: tuple[str, ...]) -> bool:
        """Says whether a folder with this path below one of `folders` can hold a source."""
        return True

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        """Names a file from its path below one of `folders`, given without a final `.zst`. It reads nothing."""
        return Skipped("not a session file")

    def project(self, path: Path) -> str | None:
        """Returns the working directory of the session that an identified file belongs to, if it is known yet."""
        return None

    def other_projects(self, path: Path) -> Iterable[str]:
        """Returns the folders that the session was given besides its working directory. `exclude` covers them too."""
        return ()

    def working_folder(self, record: dict[str, Any]) -> object:
        """Returns the session's folder at a line that has a key `cwd` at any depth, if the line states it."""
        return record.get("cwd")

    def main_files(self, path: Path) -> Iterable[Path]:
        """Returns the main transcripts of the session that a sub-agent's file or a side file belongs to."""
        return ()

    def transcripts_of(self, home: Path, session: str) -> Iterable[Path]:
        """Returns a session's main files, for a runtime that also sends telemetry. The id is untrusted."""
        return ()

    def databases(self, home: Path) -> Iterable[Path]:
        """Returns the SQLite files that a home may hold. Absent ones are skipped."""
        return ()

    def row_sources(self, database: sqlite3.Connection) -> Iterable[RowSource]:
        """Lists the sessions. It is called after each change to the database, on a read-only connection."""
        return ()

    def rows(self, database: sqlite3.Connection, source: RowSource) -> Iterable[Row]:
        """Returns all rows of a source as they are now, in a stable order, read within one transaction.

        New and changed rows are appended to the source. When a row is gone, or the agent cannot tell what it has
        sent, a new generation begins with all of them. So the newest generation alone, read with later lines
        superseding earlier ones, is the present state.
        """
        return ()


def first_objects(path: Path) -> Iterator[dict[str, Any]]:
    """Yields the JSON objects among the first lines of a file, for `Runtime.project`. An unreadable file has none."""
    try:
        with open_source(path) as file:
            for _ in range(_HEAD_LINES):
                if not (line := file.readline(_HEAD_LINE_BYTES)):
                    return
                try:
                    yield msgspec.json.decode(line.decode("utf-8-sig", "replace"), type=dict)
                except (msgspec.DecodeError, RecursionError):
                    continue
    except UNREADABLE:
        return
