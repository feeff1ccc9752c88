"""Reads evidence that was collected with `content: none`, and so holds only stand-ins for its texts.

Dialects assemble it like any other. This module keeps the stand-ins from being shown, and says why there is no text.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from asz_agent.privacy.stripping import STAND_IN, STRIPPED, Stripper
from asz_agent.runtimes import fields_of
from asz_assembler.records import Kind, Location, Record, Section, SessionFacts
from asz_collector.core.errors import NotFound
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.base import Content, Dialect, SessionReader
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY

# The session's attribute, and its values: none of its records has text, or some have.
ATTRIBUTE, NONE, PARTIAL = "asz.content", "none", "partial"
NOTE = "The text is unavailable, because only figures were kept (content: none)."

_LAST = "\U0010ffffcontent"  # A section's key and order that sort after those of every dialect.
_SMALL_RECORD_BYTES = 1024


def require_text(facts: SessionFacts, *, whole: bool = False) -> None:
    """Raises NotFound if the session has no text. With `whole`, it also does if a part of the text is missing."""
    kept = dict(facts.attributes).get(ATTRIBUTE)
    if kept == NONE or (whole and kept == PARTIAL):
        part = "" if kept == NONE else "a part of "
        raise NotFound(f"this needs the text of {part}the session, of which only figures were kept (content: none)")


def lacks_some_text(facts: SessionFacts) -> bool:
    """Says whether a session was collected without its text, in whole or in part."""
    return ATTRIBUTE in dict(facts.attributes)


def content_of(dialect: Dialect, source: Source, unit: Unit, part: str) -> Content:
    """Extracts content. Of a stripped record it gives only the client's fixed words, which can say how a call ended."""
    content = dialect.content(source, unit, part)
    if not is_stripped(source, unit):
        return content
    words, *rest = STAND_IN.split(content.text or "", maxsplit=1)
    has_words = content.arguments is None and any(map(str.isalpha, words))
    text = f"{words.rstrip()} …" if rest else words
    return Content(text if has_words else None, exit_code=content.exit_code, running=content.running)


def is_stripped(source: Source, unit: Unit) -> bool:
    """Says whether a record was stripped.

    A record whose text had only one or two characters has no room for the `STRIPPED` marker, so it is inspected.
    """
    data = unit.data
    return data.endswith(STRIPPED) or (len(data) < _SMALL_RECORD_BYTES and b'"_"' in data and _is_bare(source, unit))


class WithoutText:
    """Wraps the reader of any dialect."""

    def __init__(self, reader: SessionReader) -> None:
        self._reader = reader
        self._stripped: set[Location] = set()
        self._first: Location | None = None
        self._has_text = False
        self._stated: object = None

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            if is_stripped(source, unit):
                self._stripped.add(unit.location)
                self._first = min(self._first or unit.location, unit.location)
            elif not self._has_text:
                self._has_text = not _is_bare(source, unit)
        self._reader.read(source, units)

    def sections(self) -> Iterable[Section]:
        if self._first is None:
            return self._reader.sections()
        sections = [replace(it, records=list(map(self._record, it.records))) for it in self._reader.sections()]
        if self._stated != (state := (self._first, self._has_text)):
            self._stated = state
            facts = SessionFacts(attributes=((ATTRIBUTE, PARTIAL if self._has_text else NONE),))
            sections.append(Section(_LAST, (_LAST,), [Record(Kind.FACTS, self._first, session_facts=facts)], True))
        return sections

    def _record(self, record: Record) -> Record:
        """Returns a copy without the stand-ins, since the dialect may still use its own record."""
        record = replace(record, name=_label(record.name))
        if session := record.session_facts:
            record.session_facts = replace(session, title=_label(session.title))
        if stream := record.stream_facts:
            record.stream_facts = replace(stream, label=_label(stream.label))
        if record.location in self._stripped and (record.content or record.parts):
            record.note = f"{NOTE} {record.note}" if record.note else NOTE
        return record


def _label(text: str | None) -> str | None:
    return None if text and STAND_IN.search(text) else text


def _is_bare(source: Source, unit: Unit) -> bool:
    """Says whether a record is small and holds nothing but structure and stand-ins."""
    if source.shape == SHAPE_TELEMETRY or len(unit.data) >= _SMALL_RECORD_BYTES:
        return False
    return Stripper(b"").records(unit.data, fields_of(source.runtime, source.kind), is_document=True) == unit.data
