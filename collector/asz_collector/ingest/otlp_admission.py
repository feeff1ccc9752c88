"""Removes from an OTLP request the telemetry of the sessions that this machine's settings exclude."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.message import Message

from asz_collector.dialects import editor_telemetry
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE

LEFT_OUT = "the session's project is left out by include or exclude, or is unknown"


def withhold(request: Message, admits: Callable[[str], bool]) -> int:
    """Changes the request in place, and returns how many spans or log records it removed."""
    admits, removed = functools.cache(admits), 0
    for resource, scope, records in _scopes_of(request):
        admitted = [it for it in records if (session := client_session(it, scope, resource)) is None or admits(session)]
        if len(admitted) < len(records):
            removed += len(records) - len(admitted)
            del records[:]
            records.extend(admitted)
    return removed


def _scopes_of(request: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Yields the resource, the scope, and the spans or log records of each group in a request."""
    for group in getattr(request, "resource_spans", ()):
        yield from ((group.resource, it.scope, it.spans) for it in group.scope_spans)
    for group in getattr(request, "resource_logs", ()):
        yield from ((group.resource, it.scope, it.log_records) for it in group.scope_logs)


def client_session(record: Any, scope: Any, resource: Any) -> str | None:
    """Returns the id of a record's session, if the record comes from a client whose files the agent reads.

    The id is empty if such a record names no session. For a record from any other sender it returns None.
    """
    if scope.name.startswith(CLAUDE_CODE_SCOPE):
        return session_of(record, resource)
    own, shared = (_texts(it, editor_telemetry.KEYS) for it in (record, resource))
    return (editor_telemetry.chat_of(own) or "") if editor_telemetry.is_from_editor(own, shared) else None


def _texts(holder: Any, keys: tuple[str, ...]) -> dict[str, str]:
    return {pair.key: pair.value.string_value for pair in holder.attributes if pair.key in keys}


def session_of(record: Any, resource: Any) -> str:
    pairs = (*record.attributes, *resource.attributes)
    return next((pair.value.string_value for pair in pairs if pair.key == "session.id"), "")
