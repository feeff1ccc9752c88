"""Lists what the agent would follow, and what it would skip and why. It sends and changes nothing."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from asz_agent.privacy.projects import ProjectFilter
from asz_agent.reading import discovery
from asz_agent.reading.databases import Database, DatabaseUnreadable
from asz_agent.reading.discovery import Folder
from asz_agent.reading.files import COMPRESSED, file_stat
from asz_agent.runtimes.base import FileSource
from asz_agent.settings import AgentSettings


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


def survey(settings: AgentSettings) -> Iterator[Finding]:
    projects = ProjectFilter(settings.include, settings.exclude)
    for folder in discovery.folders(settings):
        for path, source in folder.walk():
            if isinstance(source, FileSource):
                yield _file(folder, path, source, projects)
            else:
                yield Finding(runtime=folder.runtime.name, path=path, skipped=source.reason)
    for runtime, path in discovery.databases(settings):
        if file_stat(path):
            yield from _sessions(Database(runtime, path), projects)


def _file(folder: Folder, path: str, source: FileSource, projects: ProjectFilter) -> Finding:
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
        finding.skipped = projects.objection(finding.project)
    return finding


def _sessions(database: Database, projects: ProjectFilter) -> Iterator[Finding]:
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
            skipped=projects.objection(source.project),
        )
