"""Copilot's chats in VS Code, and their spans. docs/runtimes.md gives the rules."""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.kit.readers import filed_under
from asz_collector.dialects.kit.rows import row_of
from asz_collector.dialects.session_data.alongside import AlongsideRecords
from asz_collector.dialects.vscode import content, spans
from asz_collector.dialects.vscode.reader import ChatReader
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


class VsCode:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        return filed_under(source, source.name)

    def reader(self, session: SessionName) -> SessionReader:
        return ChatReader()

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        if source.shape == SHAPE_TELEMETRY:
            return spans.content_at(source, unit, part)
        return content.content_at(row_of(unit).columns, part)


DIALECT = AlongsideRecords(VsCode())
