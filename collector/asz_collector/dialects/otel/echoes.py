"""Finds the model calls that two instrumentations both recorded, so that each call counts once."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from asz_assembler.records import Outcome, Usage
from asz_collector.dialects.otel.conventions import OTEL, Role
from asz_collector.dialects.otel.operations import Given, Operation, position

# Of the calls that began just before a span and just after it, this many are compared with it.
_NEIGHBOURS = 256


class Echoes:
    """The model calls of one thread. The second span of a call can be anywhere, also in a trace of its own."""

    def __init__(self) -> None:
        self._by_scope: defaultdict[str | None, list[Operation]] = defaultdict(list)
        self._trace_of: dict[str, str] = {}

    def add(self, trace: str, call: Operation) -> list[tuple[str, Operation]]:
        """Returns the other spans of the same call, each with its trace."""
        insort(self._by_scope[call.scope], call, key=position)
        self._trace_of[call.id] = trace
        return [(self._trace_of[other.id], other) for other in self._others(call)]

    def resolved(self, operation: Operation) -> Operation:
        """Merges the spans of a call.

        The preferred span gets what only the others hold, and the others stop being calls.
        """
        if operation.role not in (Role.MODEL, Role.EMBEDDING) or len(self._by_scope) < 2:
            return operation
        for other in sorted(self._others(operation), key=_preference):
            if _preference(other) < _preference(operation):
                return replace(operation, role=Role.FOREIGN, namespace="")
            operation = completed_by(operation, other)
        return operation

    def _others(self, call: Operation) -> Iterator[Operation]:
        for scope, calls in self._by_scope.items():
            if scope != call.scope:
                place = bisect(calls, position(call), key=position)
                nearby = calls[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
                yield from (other for other in nearby if _is_same_call(call, other))


def completed_by(call: Operation, echo: Operation) -> Operation:
    """Adds what only a second span of the same call holds."""
    sent = echo if call.given is Given.UNKNOWN else call
    fields = {"given": sent.given, "prompt": sent.prompt, "sent": sent.sent, "answers": sent.answers}
    usage = call.usage or echo.usage
    if call.usage and echo.usage and call.usage.cache_read is None and echo.usage.cache_read:
        usage = echo.usage
    return replace(call, name=call.name or echo.name, usage=usage, reply=call.reply or echo.reply, **fields)


def _preference(call: Operation) -> tuple[bool, int, str]:
    """Ranks a framework's span first, since it knows where in the run the call was made. It also begins earlier."""
    return call.instrumentation is None or call.instrumentation.runtime is OTEL, *position(call)


def _is_same_call(one: Operation, other: Operation) -> bool:
    if one.role is not other.role or one.start_ns >= other.end_ns or other.start_ns >= one.end_ns:
        return False
    if one.response_id and other.response_id:
        return one.response_id == other.response_id
    # A streamed response has no id. One span must then lie within the other, and they must agree on the result.
    if not (_lies_within(one, other) or _lies_within(other, one)):
        return False
    if one.usage and other.usage:
        return _token_counts(one.usage) == _token_counts(other.usage)
    if one.outcome is Outcome.ERROR or other.outcome is Outcome.ERROR:
        return one.outcome is other.outcome
    return one.reply is not None and other.reply is not None and _reply_key(one) == _reply_key(other)


def _lies_within(inner: Operation, outer: Operation) -> bool:
    return outer.start_ns <= inner.start_ns and inner.end_ns <= outer.end_ns


def _token_counts(usage: Usage) -> tuple[int, int]:
    """Returns total input and output, because some instrumentations do not separate cached input from the rest."""
    return (usage.input or 0) + (usage.cache_read or 0) + (usage.cache_write or 0), usage.output or 0


def _reply_key(call: Operation) -> tuple[object, ...]:
    requests = [part.request for part in call.reply.parts if part.request] if call.reply else []
    return call.reply and call.reply.text_digest, *((request.name, request.signature) for request in requests)
