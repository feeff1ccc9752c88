"""Masks an OTLP message string by string: in the serialised bytes, a match could run on into the next field's tag."""

from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from asz_agent.privacy.redaction import Masker
from asz_agent.privacy.secret_names import kind_of

# What holds it, in which field, the text, and the key of its attribute where that says that it is a secret.
# A span has dozens, so they are plain tuples that are added to one list.
_Text = tuple[Any, str, bytes, str]


def masked(message: ResourceSpans | ResourceLogs, masker: Masker) -> tuple[bytes, list[tuple[int, int]]]:
    """Masks `message` in place. Returns it serialised, and the (offset, length) of what changed in those bytes."""
    original = message.SerializeToString()
    texts = _texts(message)
    if not masker.mask(b"\n".join([data for _, _, data, _ in texts]))[1]:
        texts = [text for text in texts if text[-1]]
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


def _texts(message: ResourceSpans | ResourceLogs) -> list[_Text]:
    texts: list[_Text] = []
    _add_pairs(texts, message.resource.attributes)
    if isinstance(message, ResourceLogs):
        for logs in message.scope_logs:
            _add_pairs(texts, logs.scope.attributes)
            for record in logs.log_records:
                _add_value(texts, record.body)
                _add_pairs(texts, record.attributes)
        return texts
    for scoped in message.scope_spans:
        _add_pairs(texts, scoped.scope.attributes)
        for span in scoped.spans:
            status = span.status
            texts += (status, "message", status.message.encode(), ""), (span, "name", span.name.encode(), "")
            _add_pairs(texts, span.attributes)
            for event in span.events:
                texts.append((event, "name", event.name.encode(), ""))
                _add_pairs(texts, event.attributes)
            for link in span.links:
                _add_pairs(texts, link.attributes)
    return texts


def _add_pairs(texts: list[_Text], pairs: Iterable[KeyValue]) -> None:
    for pair in pairs:
        value, name = pair.value, pair.key
        name = name if kind_of(name) else ""
        if text := value.string_value:
            texts.append((value, "string_value", text.encode(), name))
        else:
            _add_value(texts, value, name)


def _add_value(texts: list[_Text], value: AnyValue, name: str = "") -> None:
    match value.WhichOneof("value"):
        case "string_value":
            texts.append((value, "string_value", value.string_value.encode(), name))
        case "bytes_value":
            texts.append((value, "bytes_value", value.bytes_value, name))
        case "kvlist_value":
            _add_pairs(texts, value.kvlist_value.values)
        case "array_value":
            for item in value.array_value.values:
                _add_value(texts, item, name)
