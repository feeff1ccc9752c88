"""The questions on exports."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Struct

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


class Selection(Struct, frozen=True, kw_only=True):
    format: Annotated[Literal["bundle", "jsonl", "parquet"], about("The file's format.")] = "bundle"
    rows: Annotated[Literal["sessions", "talks", "steps"], about("What a row of jsonl or parquet is.")] = "sessions"
    failed: Annotated[bool, about("Only the rows of failed steps or Talks, or of sessions with a failed Talk.")] = False


@question("/api/sessions/{id}/export", audit="export")
def get_export(request: "Request", wanted: OneFile) -> Download:
    """The whole session as one file."""
    media_type, suffix = FILE_TYPES[wanted.format]
    pieces = export(request.session, wanted.format, wanted.detail, Filters(tz=wanted.tz).zone)
    return Download(media_type, f"asz-{request.session.row.native_id}{suffix}", pieces)


@question("/api/export", audit="export")
def get_selection(request: "Request", wanted: Selection, filters: Filters) -> Download:
    """The sessions that the filters select, as a bundle or as flat rows."""
    from asz_collector.features.exports import selection

    media_type, suffix = _MANY_TYPES[wanted.format]
    if wanted.format == "bundle":
        pieces = selection.bundle(request.view, filters)
    else:
        pieces = selection.flat_rows(request.view, filters, wanted.rows, wanted.format, wanted.failed)
    return Download(media_type, f"asz-sessions{suffix}", pieces)
