"""Writes a session's files back where its client looks for them. It only ever adds files."""

import os
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict

from sqlalchemy import Connection

from asz_agent.atomic import atomic_write
from asz_agent.reading import discovery
from asz_agent.reading.files import COMPRESSED, UNREADABLE, file_stat, open_source
from asz_agent.runtimes import all_runtimes
from asz_agent.runtimes.base import FileSource, Runtime
from asz_collector.core.errors import AszError
from asz_collector.dialects.without_text import require_text
from asz_collector.evidence import heads, reading
from asz_collector.evidence.heads import Head
from asz_collector.exports.opencode_import import import_documents
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.resume import resume_command
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES, Gap

# These clients' variables name the folder that holds their own, whose name is fixed.
_PARENT_VARIABLES = {
    "gemini": ("GEMINI_CLI_HOME", "~/.gemini"),
    "opencode": ("XDG_DATA_HOME", "~/.local/share/opencode"),
}
_IMPORTS = "asz-restored"  # The folder, within OpenCode's, for the documents that it imports.
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")

Outcome = Literal["written", "there", "differs", "outside", "unplaced", "lost"]
PROBLEMS: dict[Outcome, str] = {
    "differs": "a different file is already there",
    "outside": "a link leads out of the folder",
    "unplaced": "its stored path is not one that its client uses",
    "lost": "the store has only part of it",
}


class ByteRange(TypedDict):
    offset: int  # In the original file.
    length: int
    reason: str


@dataclass
class RestoredFile:
    path: str
    outcome: Outcome
    masked: list[ByteRange] = field(default_factory=list)
    missing: list[ByteRange] = field(default_factory=list)
    other_versions: int = 0  # Earlier versions, and those of other hosts. They stay in the store.


@dataclass
class Restored:
    folder: str
    files: list[RestoredFile]
    resume: str | None
    needs: str | None = None  # For a fork that did not copy its history, the session whose file holds that history.


def restore(session: Session, to: Path | None = None) -> Restored:
    require_text(session.facts, whole=True)
    connection, name = session.view.connection, session.row.runtime
    sources = list(heads.of_session(connection, session.key))
    held = [it for it in sources if it.shape in (SHAPE_LINES, SHAPE_DOCUMENT)]
    of_opencode = [it for it in sources if it.runtime == "opencode"]
    documents = import_documents(connection, of_opencode)
    runtime = all_runtimes().get((held or of_opencode)[0].runtime) if held or documents else None
    if runtime is None:
        raise AszError(f"this {name} session did not come from plain files, so none can be restored; try `asz export`")
    homes = [home for it, home in discovery.homes(session.view.settings) if it is runtime] or runtime.homes()
    root = (to or homes[0]).expanduser().absolute()
    if to and runtime.name in _PARENT_VARIABLES:
        required_name = Path(_PARENT_VARIABLES[runtime.name][1]).name
        root = root if root.name == required_name else root / required_name
    by_place: dict[tuple[str, ...], list[Head]] = {}
    files = []
    for head in sorted(held, key=lambda it: (it.modified, it.size), reverse=True):
        if place := _place(runtime, head):
            by_place.setdefault(place, []).append(head)
        else:
            files.append(RestoredFile(head.path, "unplaced"))
    for place, versions in sorted(by_place.items()):
        file = _restore_file(connection, versions[0], root, root.joinpath(*place))
        file.other_versions = sum(len(reading.generations(connection, it.key)) for it in versions) - 1
        files.append(file)
    if runtime.name == "gemini" and session.facts.cwd:
        _mark_projects(root, {place[:2] for place in by_place}, session.facts.cwd)
    imports = [_restore_import(root, *document) for document in documents.items()]
    needs = origin.parent if (origin := session.facts.origin) and origin.parent_bytes is not None else None
    importing = [f"opencode import {shlex.quote(it.path)}" for it in imports if it.outcome not in PROBLEMS]
    # An adapter's Records can name a client that has none of their files.
    resume = resume_command(session, _variable_for(runtime, root), importing) if runtime.name == name else None
    return Restored(str(root), files + imports, resume, needs)


def _place(runtime: Runtime, head: Head) -> tuple[str, ...] | None:
    """Returns the source's path within the runtime's home folder, or None if the runtime would not find it there.

    The sender chose the stored path, so it is not trusted.
    """
    path = head.path.removesuffix(COMPRESSED)
    parts = tuple(re.split(r"[\\/]" if _WINDOWS_PATH.match(path) else "/", path))
    for start in reversed(range(len(parts))):
        if parts[start] in ("", ".", "..") or Path(parts[start]).name != parts[start]:
            return None
        for folder in (Path(it).parts for it in runtime.folders):
            below = parts[start + len(folder) :]
            found = runtime.identify(below) if below and parts[start : start + len(folder)] == folder else None
            if isinstance(found, FileSource) and (found.kind, found.name) == (head.kind, head.name):
                return parts[start:]
    return None


def _restore_file(connection: Connection, head: Head, root: Path, path: Path) -> RestoredFile:
    file = RestoredFile(str(path), "written")
    if _leads_outside(root, path):
        file.outcome = "outside"
    elif os.path.lexists(path) or os.path.lexists(f"{path}{COMPRESSED}"):
        file.outcome = "there" if _begins_with(path, _content(connection, head, file)) else "differs"
    elif not sum(map(len, _content(connection, head, file))) and file.missing:
        file.outcome = "lost"
    else:
        _write(path, _content(connection, head, file))
    return file


def _restore_import(root: Path, session: str, document: bytes) -> RestoredFile:
    """Writes a document for OpenCode to import.

    Its name holds its digest, so a session that has grown gets a new file.
    """
    path = root / _IMPORTS / f"{session}-{zlib.crc32(document):08x}.json"
    if _leads_outside(root, path):
        return RestoredFile(str(path), "outside")
    if os.path.lexists(path):
        return RestoredFile(str(path), "there" if _begins_with(path, [document]) else "differs")
    _write(path, [document])
    return RestoredFile(str(path), "written")


def _mark_projects(root: Path, folders: set[tuple[str, ...]], cwd: str) -> None:
    """Writes the file that holds a project's path, by which Gemini CLI finds the chats beside it."""
    for folder in folders:
        path = root.joinpath(*folder, ".project_root")
        if not (_leads_outside(root, path) or os.path.lexists(path)):
            _write(path, [cwd.encode()])


def _leads_outside(root: Path, path: Path) -> bool:
    return not Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(root))


def _content(connection: Connection, head: Head, file: RestoredFile) -> Iterator[bytes]:
    """Yields a source's newest generation without the gaps, and records in `file` what differs from the original."""
    file.masked, file.missing = [], []
    for pieces in reading.in_records(reading.blocks_of_generation(connection, head.key, head.generation)):
        chunk = next(reading.chunks_of(pieces), None)
        if chunk and not chunk.gap:
            ranges = sorted({it for piece in pieces for it in reading.masked_ranges(piece)})
            file.masked += [ByteRange(offset=offset, length=length, reason="masked") for offset, length in ranges]
            yield chunk.data
        elif length := pieces[-1].end - pieces[0].start:
            is_named = chunk and chunk.gap in Gap.values()
            reason = Gap.Name(chunk.gap).removeprefix("GAP_").lower() if chunk and is_named else "incomplete"
            file.missing.append(ByteRange(offset=pieces[0].start, length=length, reason=reason))


def _begins_with(path: Path, content: Iterable[bytes]) -> bool:
    """Says whether the file begins with this content. It may have grown since, and masked bytes match anything."""
    found = path if os.path.lexists(path) else Path(f"{path}{COMPRESSED}")
    if file_stat(str(found)) and not found.is_symlink():
        with suppress(*UNREADABLE), open_source(found) as held:
            return all(_is_masked_form(piece, held.read(len(piece))) for piece in content)
    return False


def _is_masked_form(stored: bytes, original: bytes) -> bool:
    kept = (it.span() for it in re.finditer(rb"[^*]+", stored))
    return len(stored) == len(original) and all(stored[start:end] == original[start:end] for start, end in kept)


def _write(path: Path, content: Iterable[bytes]) -> None:
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir(mode=0o700)
    with atomic_write(path, overwrite=False) as file:
        file.writelines(content)


def _variable_for(runtime: Runtime, root: Path) -> str:
    """Returns the assignment that makes the client look in `root`; empty where it looks there by default."""
    variable, default = _PARENT_VARIABLES.get(runtime.name) or (runtime.home_variable, runtime.default_home)
    if not default or root == Path(default).expanduser():
        return ""
    return f"{variable}={shlex.quote(str(root.parent if runtime.name in _PARENT_VARIABLES else root))} "
