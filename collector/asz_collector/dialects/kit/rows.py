"""The agent writes each row of a database as one line: {"table": ..., "key": ..., "row": {column: value}}."""

from msgspec import Struct

from asz_assembler.records import Location
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import label, loads
from asz_collector.dialects.kit.loose import Object, as_object


class Row(Struct, gc=False):
    location: Location
    table: str | None = None  # None where the line is unreadable.
    key: str = ""
    columns: Object = {}

    @property
    def place(self) -> str:
        """Says where a person finds the row in the runtime's database."""
        return f"table {self.table}, row {label(str(self.columns.get('id') or self.key.rpartition('/')[2]))}"


def row_of(unit: Unit) -> Row:
    if unit.parsed is None:
        unit.parsed = _decode(unit)
    row: Row = unit.parsed
    return row


def _decode(unit: Unit) -> Row:
    try:
        line = as_object(loads(unit.data))
    except ValueError:
        return Row(unit.location)
    if not isinstance(line.get("row"), dict) or not (key := label(line.get("key"))):
        return Row(unit.location)
    return Row(unit.location, label(line.get("table")), key, line["row"])
