"""Lists what the agent would follow, and what it would skip and why. It sends and changes nothing."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from asz_agent.privacy.admission import Admission
from asz_agent.reading import discovery
from asz_agent.reading.databases import Database, DatabaseUnreadable
from asz_agent.reading.discovery import Folder
from asz_agent.reading.files import COMPRESSED, UNREADABLE, OpenFile, explain, file_stat
from asz_agent.reading.json_lines import ends_in_half_a_line, why_no_records
from asz_agent.runtimes.base import FileSource
from asz_agent.runtimes.rows import RowsFromFiles
from asz_agent.settings import AgentSettings
from asz_proto.session_data_pb2 import SHAPE_LINES, SHAPE_ROWS


class Finding(Struct, kw_only=True):
    runtime: str
    path: str
    session: str | None = None
    kind: str | None = None
    name: str | None = None
    project: str | None = None
    size: int | None = None  # On disk. Unknown for a session in a database.
    modified_ms: int | None = None
    skipped: str | None = None
    note: str | None = None  # Why the end of the file is not read, although its start is.


def survey(settings: AgentSettings) -> Iterator[Finding]:
    admission = Admission(settings)
    for folder in discovery.folders(settings):
        for path, source in folder.walk():
            if isinstance(source, FileSource):
                yield _file(folder, path, source, admission)
            else:
                yield Finding(runtime=folder.runtime.name, path=path, skipped=source.reason)
    for runtime, path in discovery.databases(settings):
        database = Database(runtime, path)
        if file_stat(path) and not database.holds_notes:
            yield from _sessions(database, admission)


def _file(folder: Folder, path: str, source: FileSource, admission: Admission) -> Finding:
    session = source.session or source.name
    finding = Finding(runtime=folder.runtime.name, path=path, session=session, kind=source.kind, name=source.name)
    if not (stat := file_stat(path)):
        finding.skipped = "not a regular file"
        return finding
    finding.size, finding.modified_ms = stat.st_size, stat.st_mtime_ns // 1_000_000
    if not os.access(path, os.R_OK):
        finding.skipped = "no permission to read it"
    elif not stat.st_size:
        finding.skipped = "empty"
    elif path.endswith(COMPRESSED) and file_stat(path.removesuffix(COMPRESSED)):
        finding.skipped = "the plain file beside it is read"
    else:
        finding.project = folder.runtime.project(Path(path))
        try:
            with contextlib.closing(OpenFile(path)) as file:
                finding.skipped, finding.note = _held_back(folder, file, source, admission)
        except UNREADABLE as error:
            finding.skipped = f"cannot be read: {explain(error)}"
    if source.shape == SHAPE_ROWS:
        finding.size = None  # The file's size is not comparable with that of the rows that are sent.
    return finding


def _held_back(
    folder: Folder, file: OpenFile, source: FileSource, admission: Admission
) -> tuple[str | None, str | None]:
    """Returns why the whole file is not read, and why its end is not."""
    is_lines = source.shape == SHAPE_LINES
    if is_lines and (fault := why_no_records(file.at(0))):
        return fault, None
    end, objection = admission.of_file(folder.runtime, file, source.shape)
    if objection:
        return (None, f"read up to byte {end:,}: {objection}") if end else (objection, None)
    if isinstance(folder.runtime, RowsFromFiles):
        rows, fault = folder.runtime.rows_in(Path(file.path))
        return None if rows else "empty", fault
    if is_lines and not file.path.endswith(COMPRESSED) and ends_in_half_a_line(file):
        return None, "its last line is half-written, and waits for its end"
    return None, None


def _sessions(database: Database, admission: Admission) -> Iterator[Finding]:
    try:
        sources = database.sources()
    except DatabaseUnreadable as error:
        yield Finding(runtime=database.runtime.name, path=database.path, skipped=f"cannot be read: {error}")
        return
    for source in sources:
        yield Finding(
            runtime=database.runtime.name,
            path=database.path,
            session=source.name,
            kind=source.kind,
            name=source.name,
            project=source.project,
            modified_ms=source.modified_ms or None,
            skipped=admission.objection_to_rows(database.runtime, source),
        )
