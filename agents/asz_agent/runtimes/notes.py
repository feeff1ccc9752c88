"""Notes: what a runtime keeps about a session outside its transcript, such as a title in an index.

Such a file names other sessions too, so it is never sent. Each session gets a source of its own with one row, which
leaves the machine only if the transcript may.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from asz_agent.privacy.fields import NAME, fields
from asz_agent.runtimes.base import Row, RowSource, Runtime

NOTE = "note"
NOTE_FIELDS = fields(cwd=NAME, repository=NAME)


class WithNotes(Runtime):
    """A runtime that has notes. Its `databases` are the index files."""

    def holds_notes(self, path: Path) -> bool:
        """Says whether a path is an index file. It is false for a real database, in a runtime that has both."""
        return True

    def notes(self, path: Path) -> Iterable[RowSource]:
        """Returns notes made with `note`. It is called after each change to an index or a transcript."""
        return ()


def note(session: str, transcripts: Sequence[Path], **facts: str) -> RowSource:
    """Builds a note. The facts that a dialect reads are `title`, `summary`, `cwd` and `repository`."""
    name = f"{session}/{'-'.join(facts)}"
    # A file name that is not UTF-8 holds surrogates.
    line = msgspec.json.encode({key: value.encode(errors="replace").decode() for key, value in facts.items()})
    return RowSource(NOTE, name, line, transcripts=tuple(transcripts))


def rows_of(source: RowSource) -> list[Row]:
    return [Row(NOTE, source.version)] if isinstance(source.version, bytes) else []
