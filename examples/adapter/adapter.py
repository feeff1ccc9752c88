"""Turns the log of a small home-made agent into Records.

python examples/adapter/adapter.py examples/adapter/chat.jsonl > ~/.asz/sessions/chat.jsonl
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def records(session: str, events: Iterable[Json]) -> Iterator[Json]:
    for number, event in enumerate(events):
        # With the same ids on every run, converting a log again counts nothing twice.
        record = {"session": session, "runtime": "homemade", "id": f"event-{number}", "time": event["at"]}
        if event["from"] == "person":
            yield record | {"kind": "input", "content": {"text": event["says"]}}
        elif event["from"] == "tool":
            outcome = "ok" if event["ok"] else "error"
            content = {"text": event["says"]}
            yield record | {"kind": "tool_result", "tool": event["call"], "outcome": outcome, "content": content}
        else:
            call = {"call": record["id"], "model": event["model"], "usage": event["tokens"]}
            yield record | call | {"kind": "response", "parts": list(parts(event))}


def parts(event: Json) -> Iterator[Json]:
    if "says" in event:
        yield {"kind": "text", "content": {"text": event["says"]}}
    if "runs" in event:
        request = {"id": event["call"], "name": "shell", "category": "shell"}
        yield {"kind": "tool_request", "request": request, "content": {"command": event["runs"]}}


if __name__ == "__main__":
    log = Path(sys.argv[1])
    lines = log.read_text(encoding="utf-8-sig").split("\n")
    for converted in records(log.stem, (json.loads(line) for line in lines if line.strip())):
        print(json.dumps(converted))
