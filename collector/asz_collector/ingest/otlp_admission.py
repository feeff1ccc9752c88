"""Takes the telemetry of Claude Code sessions that this machine leaves out from an OTLP request."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.message import Message

from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE

LEFT_OUT = "the session's project is left out by include or exclude, or is unknown"


def withhold(request: Message, admits: Callable[[str], bool]) -> int:
    """Changes the request in place, and returns how many spans or log records it removed."""
    admits, removed = functools.cache(admits), 0
    for resource, scope, records in _scopes_of(request):
        if scope.name.startswith(CLAUDE_CODE_SCOPE):
            admitted = [it for it in records if admits(session_of(it, resource))]
            removed += len(records) - len(admitted)
            del records[:]
            records.extend(admitted)
    return removed


def _scopes_of(request: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The resource, the scope, and the spans or log records of each group in a request."""
    for group in getattr(request, "resource_spans", ()):
        yield from ((group.resource, it.scope, it.spans) for it in group.scope_spans)
    for group in getattr(request, "resource_logs", ()):
        yield from ((group.resource, it.scope, it.log_records) for it in group.scope_logs)


def session_of(record: Any, resource: Any) -> str:
    pairs = (*record.attributes, *resource.attributes)
    return next((pair.value.string_value for pair in pairs if pair.key == "session.id"), "")
