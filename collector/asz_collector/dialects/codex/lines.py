"""The lines of a rollout, in one shape for every version."""

from msgspec import Struct

from asz_assembler.records import Location, Ref
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import count, label, time_ms
from asz_collector.dialects.kit.lines import decode
from asz_collector.dialects.kit.loose import Object, as_object, as_text

HEADER = "session_meta"
ITEM = "response_item"
EVENT = "event_msg"
STATE = "state"
MADE_UP = "made_up"
REQUEST = "request"  # In a Ref: the request, where one line holds a result too.
# Older versions write these events where newer ones write a completed item with the same fields.
_OLDER_EVENTS = {
    "exec_command_end": ("CommandExecution", "call_id"),
    "patch_apply_end": ("FileChange", "call_id"),
    "sub_agent_activity": ("SubAgentActivity", "event_id"),
}


class Line(Struct, gc=False):
    location: Location
    index: int  # Its place among the records that a torn write joined.
    type: str  # Empty for what could not be read.
    subtype: str = ""  # Of an item or event; for a completed item, the item's.
    payload: Object = {}
    time: int | None = None
    ordinal: int | None = None
    compaction_output: bool = False

    def without_payload(self) -> "Line":
        """A copy that a reader may keep, since it holds no text."""
        return Line(self.location, self.index, self.type, time=self.time)

    def ref(self, part: str = "") -> Ref:
        return Ref(self.location, f"{part}:{self.index}" if self.index else part)


def lines_of(unit: Unit) -> list[Line]:
    if unit.parsed is None:
        marker = "payload" if b'"payload"' in unit.data else "type"
        unit.parsed = [_line(it.location, it.index, it.value) for it in decode(unit, marker)]
    lines: list[Line] = unit.parsed
    return lines


def _line(location: Location, index: int, value: Object) -> Line:
    kind, time = label(value.get("type")) or "", time_ms(value.get("timestamp"))
    if "payload" not in value:
        return _bare_line(location, index, kind, time, value)
    payload = value["payload"]
    if not isinstance(payload, dict):
        return Line(location, index, "")
    # It repeats the history, images and all, and nothing is read from it.
    payload.pop("replacement_history", None)
    subtype = label(payload.get("type")) or ""
    if subtype in ("task_started", "task_complete") and as_text(payload.get("turn_id")).startswith("rollout-"):
        # A migration makes these up for old turns, and puts them between a prompt's item and its event.
        subtype = MADE_UP
    elif subtype == "item_completed":
        payload = as_object(payload.get("item"))
        subtype = label(payload.get("type")) or ""
    elif subtype in _OLDER_EVENTS:
        subtype, id_field = _OLDER_EVENTS[subtype]
        payload["id"] = payload.get(id_field)
    summary = as_object(value.get("metadata")).get("compaction_output") is True
    return Line(location, index, kind, subtype, payload, time, count(value.get("ordinal")), summary)


def _bare_line(location: Location, index: int, kind: str, time: int | None, value: Object) -> Line:
    """Early versions write a header, items and state marks with no envelope."""
    if kind:
        return Line(location, index, ITEM, kind, value, time)
    if "record_type" in value:
        return Line(location, index, STATE)
    return Line(location, index, HEADER if "id" in value else "", "", value, time)
