"""Reads a transcript, which holds no ids, results, models or usage."""

import contextlib
import re
from datetime import datetime, timedelta, timezone
from typing import Any

from asz_assembler.records import Kind, Outcome, Part, PartKind, Record
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.cursor.turns import TOOLS, Turn
from asz_collector.dialects.kit.decoding import epoch_ms
from asz_collector.dialects.kit.lines import Line, line_at, lines_of, unread
from asz_collector.dialects.kit.loose import Object, as_objects, as_text, at, nth, texts_of
from asz_collector.dialects.kit.markup import tagged
from asz_collector.dialects.kit.tools import prompt_digest

_MARKER = "message"
_REDACTED = "[REDACTED]"  # Stands for the model's thinking.
_NO_RESULT = "Cursor's transcript records no results."
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_TIME = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M "
    r"\(UTC(?:([-+])(\d\d?)(?::(\d\d))?)?\)</timestamp>\s*"
)


class Transcript:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.unread: list[Record] = []
        self._generation = 0
        self._time: int | None = None  # The last prompt's. Without one, no period's totals would hold a step.
        self._earlier: dict[str, Turn] = {}

    @property
    def rewound(self) -> list[Turn]:
        """Returns the turns that Cursor left out when it rewrote the file."""
        live = {turn.name for turn in self.turns}
        return [turn for name, turn in self._earlier.items() if name not in live]

    def read(self, unit: Unit) -> None:
        if unit.location.generation != self._generation:
            self._earlier |= {turn.name: turn for turn in self.turns}
            self._generation, self.turns, self.unread = unit.location.generation, [], []
        for line in lines_of(unit, _MARKER):
            role, status = line.value.get("role"), line.value.get("status")
            if role == "user":
                self._said(line)
            elif role == "assistant":
                self._call(line)
            elif line.value.get("type") != "turn_ended":
                self.unread.append(unread(unit, role or line.value.get("type")))
            elif status == "aborted":
                self._add(Kind.INTERRUPT, line)
            elif status == "error":
                self._add(Kind.API_ERROR, line, content=line.ref("error"))

    def _add(self, kind: Kind, line: Line, **fields: Any) -> None:
        name = self._next_name()
        self.turns[-1].records.append(Record(kind, line.location, name, time=self._time, **fields))

    def _next_name(self) -> str:
        self.turns = self.turns or [Turn("start", None, [])]
        return f"{self.turns[-1].name}/{len(self.turns[-1].records)}"

    def _said(self, line: Line) -> None:
        text = _whole_text(line.value)
        self._time = _time_in(text)
        if _TIME.sub("", text, 1).lstrip().startswith("<system_notification>"):
            self._add(Kind.NOTIFICATION, line, opens_run=True, content=line.ref())
            return
        prompt = prompt_digest(_typed(text))
        self.turns.append(Turn(f"{len(self.turns)}-{prompt}", prompt, []))
        self._add(Kind.INPUT, line, content=line.ref())

    def _call(self, line: Line) -> None:
        parts, name = [], self._next_name()
        for place, block in enumerate(_parts(line.value)):
            ref, text = line.ref(str(place)), as_text(block.get("text"))
            if block.get("type") == "tool_use":
                request = TOOLS.request(f"{name}/{place}", block.get("name"), block.get("input"))
                parts.append(Part(PartKind.TOOL_REQUEST, ref, request))
            elif _without_mark(text):
                parts.append(Part(PartKind.TEXT, ref))
            elif _REDACTED in text:
                parts.append(Part(PartKind.THINKING, None))
        self._add(Kind.RESPONSE, line, parts=tuple(parts))
        for request in filter(None, (part.request for part in parts)):
            self._add(Kind.TOOL_RESULT, line, tool=request.id, outcome=Outcome.UNRECORDED, note=_NO_RESULT)


def content_at(unit: Unit, part: str) -> Content:
    line, wanted = line_at(unit, part, _MARKER)
    if wanted == "error":
        return Content(as_text(line.get("error")))
    if not wanted:
        return Content(_typed(_whole_text(line)))
    block = nth(_parts(line), wanted)
    if block.get("type") == "tool_use":
        return TOOLS.content(block.get("name"), block.get("input"))
    return Content(_without_mark(as_text(block.get("text"))))


def _parts(line: Object) -> list[Object]:
    content = at(line, "message", "content")
    return [{"text": content}] if isinstance(content, str) else as_objects(content)


def _whole_text(line: Object) -> str:
    return "\n".join(texts_of(at(line, "message", "content")))


def _typed(text: str) -> str:
    return (tagged(text, "user_query") or _TIME.sub("", text, 1)).strip()


def _without_mark(text: str) -> str:
    return text.strip().removesuffix(_REDACTED).strip()


def _time_in(text: str) -> int | None:
    """Parses the timestamp by hand, because it is always in English and `strptime` would follow the locale."""
    if not (match := _TIME.search(text)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = match.groups()
    with contextlib.suppress(ValueError):
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
        date = int(year), _MONTHS.index(month) + 1, int(day)
        moment = datetime(*date, int(hour) % 12 + (12 if half == "P" else 0), int(minute), tzinfo=timezone(offset))
        return epoch_ms(moment.timestamp(), 1000)
    return None
