"""Exports a whole session as one file."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import TYPE_CHECKING

from asz_collector.exports.formats import FILE_TYPES, Detail, Format
from asz_collector.exports.tables import stats_csv

if TYPE_CHECKING:
    from asz_collector.queries.lookup import Session

__all__ = ["FILE_TYPES", "Detail", "Format", "export", "stats_csv"]


def export(session: "Session", format: Format, detail: Detail = "work", zone: tzinfo | None = None) -> Iterator[bytes]:
    if format == "bundle":
        from asz_collector.ingest import bundles

        return bundles.export(session.view.connection, session.key)
    if format == "atif":
        from asz_collector.exports.atif import session_atif

        return session_atif(session)
    if format == "json":
        from asz_collector.exports.full_session import session_json

        return session_json(session)
    if format == "markdown":
        from asz_collector.exports.markdown import session_markdown

        return map(str.encode, session_markdown(session, detail=detail, zone=zone))
    from asz_collector.exports.html import session_html

    return map(str.encode, session_html(session))
