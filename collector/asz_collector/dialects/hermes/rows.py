"""The agent writes each row as one line: {"table": ..., "key": ..., "row": {column: value}}."""

from msgspec import Struct

from asz_assembler.records import Location
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import MAX_TIME_MS, label, loads
from asz_collector.dialects.kit.loose import Object, as_object

SESSION = "sessions"
MESSAGE = "messages"
USAGE = "session_model_usage"
SYSTEM_PROMPT = "system_prompts"


class Row(Struct, gc=False):
    location: Location
    table: str | None = None  # None where the line is unreadable.
    key: str = ""
    columns: Object = {}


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


def seconds(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value * 1000 < MAX_TIME_MS else None


def milliseconds(value: object) -> int | None:
    return None if (time := seconds(value)) is None else round(time * 1000)
