"""The questions on exports."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Struct

from asz_collector.core.errors import BadRequest
from asz_collector.exports import FILE_TYPES, Detail, Format, export
from asz_collector.queries.arguments import about
from asz_collector.queries.declarations import Download, question
from asz_collector.queries.parameters import Filters, Zone

if TYPE_CHECKING:
    from asz_collector.queries.request import Request

_MANY_TYPES = {
    "bundle": FILE_TYPES["bundle"],
    "jsonl": ("application/jsonl", ".jsonl"),
    "parquet": ("application/vnd.apache.parquet", ".parquet"),
}


class OneFile(Struct, frozen=True, kw_only=True):
    format: Annotated[Format, about("The file's format.")] = "html"
    detail: Annotated[
        Detail,
        about("How much Markdown holds: prompts and replies; also commands, edits and failures; or all the text."),
    ] = "work"
    tz: Zone = None
    talk: Annotated[str | None, about("Only this Talk, by its id or its number. It goes with Markdown.")] = None
    anonymize: Annotated[bool, about("Leave out home paths and email addresses. A bundle cannot do so.")] = False


class Selection(Struct, frozen=True, kw_only=True):
    format: Annotated[Literal["bundle", "jsonl", "parquet"], about("The file's format.")] = "bundle"
    rows: Annotated[Literal["sessions", "talks", "steps"], about("What a row of jsonl or parquet is.")] = "sessions"
    failed: Annotated[bool, about("Only the rows of failed steps or Talks, or of sessions with a failed Talk.")] = False


@question("/api/sessions/{id}/export", audit="export")
def get_export(request: "Request", wanted: OneFile) -> Download:
    """Returns the whole session, or one Talk of it, as one file."""
    from asz_collector.exports import markdown, personal_details
    from asz_collector.features.exports.anonymous import AnonymousSession
    from asz_collector.queries.session.outline import numbered_talk

    if wanted.talk and wanted.format != "markdown":
        raise BadRequest("talk: a single Talk can only be exported as Markdown")
    if wanted.anonymize and wanted.format == "bundle":
        raise BadRequest("anonymize: a bundle is the evidence as it is stored, so nothing can be left out of it")
    media_type, suffix = FILE_TYPES[wanted.format]
    zone, session = Filters(tz=wanted.tz).zone, request.session
    if wanted.anonymize:
        session = AnonymousSession(session.view, session.row)
    pieces: Iterable[bytes]
    if wanted.talk:
        talk = numbered_talk(session, "main", wanted.talk)
        pieces = map(str.encode, markdown.session_markdown(session, wanted.detail, zone, talk.id))
        suffix = f"-talk-{talk.number + 1}{suffix}"
    else:
        pieces = export(session, wanted.format, wanted.detail, zone)
    if wanted.anonymize:
        # Titles, folders and notes do not come from the evidence.
        pieces = (personal_details.anonymized(it.decode()).encode() for it in pieces)
    return Download(media_type, f"asz-{request.session.row.native_id}{suffix}", pieces)


@question("/api/export", audit="export")
def get_selection(request: "Request", wanted: Selection, filters: Filters) -> Download:
    """Returns the sessions that the filters select, as a bundle or as flat rows."""
    from asz_collector.features.exports import selection

    media_type, suffix = _MANY_TYPES[wanted.format]
    if wanted.format == "bundle":
        pieces = selection.bundle(request.view, filters)
    else:
        pieces = selection.flat_rows(request.view, filters, wanted.rows, wanted.format, wanted.failed)
    return Download(media_type, f"asz-sessions{suffix}", pieces)
