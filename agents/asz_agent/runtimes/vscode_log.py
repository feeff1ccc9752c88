"""Replays the log of changes in which VS Code saves a chat."""

from collections.abc import Iterable
from typing import Any

from asz_agent.runtimes.editors import objects_in, parsed

_REPLACE, _SET, _SPLICE, _DELETE = range(4)
# The most consecutive requests that damaged lines may have lost.
_MAX_LOST = 16


class Replay:
    def __init__(self, lines: Iterable[bytes]) -> None:
        self.document: dict[str, Any] = {}
        self.removed: list[tuple[int, dict[str, Any]]] = []  # The requests that were cut off, with their positions.
        self.damaged: list[int] = []  # Line numbers.
        self.unknown: list[tuple[int, int]] = []  # Line numbers, with the kind of change.
        for number, line in enumerate(lines, 1):
            try:
                if line.strip(b"\xef\xbb\xbf\0 \t\r\n"):
                    self._apply(number, parsed(line) or {})
            except (ValueError, LookupError, TypeError, AttributeError):
                if line.endswith(b"\n"):  # Otherwise it is the last line, which is still being written.
                    self.damaged.append(number)

    def _apply(self, number: int, change: dict[str, Any]) -> None:
        kind = change["kind"]
        before = requests_in(self.document) if len(change.get("k", ())) <= 1 else []
        if kind == _REPLACE or (kind == _SET and not change["k"]):
            self.document = dict(change["v"])
        elif kind in (_SET, _SPLICE, _DELETE):
            self._change(kind, change)
        else:
            self.unknown.append((number, int(kind)))
        if before:
            kept = {str(it.get("requestId")) for it in requests_in(self.document)}
            self.removed += [(place, it) for place, it in enumerate(before) if str(it.get("requestId")) not in kept]

    def _change(self, kind: int, change: dict[str, Any]) -> None:
        *path, key = change["k"]
        if path[:1] == ["inputState"]:
            return
        holder: Any = self.document
        for step in path:
            if isinstance(holder, dict):
                holder = holder.setdefault(step, [] if step == "requests" else {})
            else:
                # Placeholders for what a damaged line added keep the later indexes right.
                holder += [{} for _ in range(min(step + 1 - len(holder), _MAX_LOST))]
                holder = holder[step]
        if kind == _SPLICE:
            items = (holder.get(key) if isinstance(holder, dict) else holder[key]) or []
            holder[key] = items[: change.get("i")] + (change.get("v") or [])
        else:
            holder[key] = change.get("v")


def requests_in(document: dict[str, Any]) -> list[dict[str, Any]]:
    return objects_in(document.get("requests"))
