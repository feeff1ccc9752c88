"""Masks an OTLP message string by string: in the serialised bytes, a match could run on into the next field's tag."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from asz_agent.privacy.redaction import Masker
from asz_agent.privacy.secret_names import kind_of


class _Text(NamedTuple):
    holder: Any
    field: str
    data: bytes
    name: str = ""  # The key of its attribute, where that says that it is a secret.


def masked(message: ResourceSpans | ResourceLogs, masker: Masker) -> tuple[bytes, list[tuple[int, int]]]:
    """Masks `message` in place. Returns it serialised, and the (offset, length) of what changed in those bytes."""
    original = message.SerializeToString()
    texts = list(_texts(message))
    if not masker.mask(b"\n".join([text.data for text in texts]))[1]:
        texts = [text for text in texts if text.name]
    places: set[tuple[int, int]] = set()
    for holder, field, data, name in texts:
        hidden, ranges = masker.mask(data, name)
        if ranges:
            setattr(holder, field, hidden if field == "bytes_value" else hidden.decode())
            start = original.find(data)
            while start >= 0:
                places.update((start + offset, length) for offset, length in ranges)
                start = original.find(data, start + len(data))
    if not places:
        return original, []
    result = message.SerializeToString()
    # The same text may stand under another name, where it is no secret.
    return result, sorted(
        (start, size) for start, size in places if not result.startswith(original[start : start + size], start)
    )


def _texts(message: ResourceSpans | ResourceLogs) -> Iterator[_Text]:
    yield from _in_pairs(message.resource.attributes)
    if isinstance(message, ResourceLogs):
        for logs in message.scope_logs:
            yield from _in_pairs(logs.scope.attributes)
            for record in logs.log_records:
                yield from _in_value(record.body)
                yield from _in_pairs(record.attributes)
        return
    for scoped in message.scope_spans:
        yield from _in_pairs(scoped.scope.attributes)
        for span in scoped.spans:
            yield _Text(span.status, "message", span.status.message.encode())
            yield _Text(span, "name", span.name.encode())
            yield from _in_pairs(span.attributes)
            for event in span.events:
                yield _Text(event, "name", event.name.encode())
                yield from _in_pairs(event.attributes)
            for link in span.links:
                yield from _in_pairs(link.attributes)


def _in_pairs(pairs: Iterable[KeyValue]) -> Iterator[_Text]:
    for pair in pairs:
        value, name = pair.value, pair.key
        name = name if kind_of(name) else ""
        if text := value.string_value:
            yield _Text(value, "string_value", text.encode(), name)
        else:
            yield from _in_value(value, name)


def _in_value(value: AnyValue, name: str = "") -> Iterator[_Text]:
    match value.WhichOneof("value"):
        case "string_value":
            yield _Text(value, "string_value", value.string_value.encode(), name)
        case "bytes_value":
            yield _Text(value, "bytes_value", value.bytes_value, name)
        case "kvlist_value":
            yield from _in_pairs(value.kvlist_value.values)
        case "array_value":
            for item in value.array_value.values:
                yield from _in_value(item, name)
