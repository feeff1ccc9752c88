"""Writes the sessions that filters select as one file."""

from collections.abc import Iterator

from sqlalchemy import select

from asz_collector.core.keys import SessionKey
from asz_collector.exports import row_files, rows
from asz_collector.ingest import bundles
from asz_collector.queries.lookup import activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store.schema.structure import sessions


def bundle(view: View, filters: Filters) -> Iterator[bytes]:
    keys = _open_selected(view, filters)
    if view.visibility.is_everything and filters.is_empty:
        return bundles.export(view.connection, None)  # This includes evidence that has no session yet.
    return bundles.export_some(view.connection, keys, whole_files_for=view.visibility)


def flat_rows(view: View, filters: Filters, kind: rows.Kind, file_format: str, only_failed: bool) -> Iterator[bytes]:
    row_files.check_installed(file_format)
    _open_selected(view, filters)
    write = row_files.parquet if file_format == "parquet" else row_files.json_lines
    return write(rows.rows(view, filters, kind, only_failed), rows.COLUMNS[kind])


def _open_selected(view: View, filters: Filters) -> list[SessionKey]:
    """Returns the selected sessions and marks them for the audit log, which is written before the file is."""
    selected = [*session_conditions(view, filters), *activity_conditions(filters)]
    found = view.connection.execute(select(*sessions.c["owner", "session", "native_id"]).where(*selected)).all()
    view.opened.update((row.owner, row.native_id) for row in found)
    return list(map(SessionKey.in_row, found))
