"""Masks an OTLP message string by string: in the serialised bytes, a match could run on into the next field's tag."""

from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from asz_agent.privacy.fields import STRUCTURE, Field
from asz_agent.privacy.redaction import Masker
from asz_agent.privacy.secret_names import kind_of
from asz_collector.ingest.otlp_fields import BODY, EVENT_NAME, EXCEPTION, SPAN_NAME, field_of

# A text to mask: the message that holds it, the name of its field there, its bytes, its attribute's key if that names a
# secret, and its structural fields. A span has dozens of texts, so they are plain tuples that are added to one list.
_Text = tuple[Any, str, bytes, str, Field | None]


def masked(message: ResourceSpans | ResourceLogs, masker: Masker) -> tuple[bytes, list[tuple[int, int]]]:
    """Masks `message` in place. Returns it serialised, and the (offset, length) of what changed in those bytes."""
    original = message.SerializeToString()
    texts = _texts(message)
    if not masker.mask(b"\n".join([data for _, _, data, _, _ in texts]))[1]:
        # No pattern matches, so only a text whose key names a secret can need a mask.
        texts = [(holder, member, data, name, fields) for holder, member, data, name, fields in texts if name]
    places: set[tuple[int, int]] = set()
    for holder, member, data, name, fields in texts:
        hidden, ranges = masker.mask(data, name, fields)
        if ranges:
            setattr(holder, member, hidden if member == "bytes_value" else hidden.decode())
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
                _add_value(texts, record.body, "", BODY)
                _add_pairs(texts, record.attributes)
        return texts
    for scoped in message.scope_spans:
        _add_pairs(texts, scoped.scope.attributes)
        for span in scoped.spans:
            status = span.status
            texts.append((status, "message", status.message.encode(), "", EXCEPTION))
            texts.append((span, "name", span.name.encode(), "", SPAN_NAME))
            _add_pairs(texts, span.attributes)
            for event in span.events:
                texts.append((event, "name", event.name.encode(), "", EVENT_NAME))
                _add_pairs(texts, event.attributes)
            for link in span.links:
                _add_pairs(texts, link.attributes)
    return texts


def _add_pairs(texts: list[_Text], pairs: Iterable[KeyValue]) -> None:
    for pair in pairs:
        value, name, field = pair.value, pair.key, field_of(pair.key)
        if field is STRUCTURE:
            continue
        name = name if kind_of(name) else ""
        if text := value.string_value:
            texts.append((value, "string_value", text.encode(), name, field))
        else:
            _add_value(texts, value, name, field)


def _add_value(texts: list[_Text], value: AnyValue, name: str, field: Field | None) -> None:
    match value.WhichOneof("value"):
        case "string_value":
            texts.append((value, "string_value", value.string_value.encode(), name, field))
        case "bytes_value":
            texts.append((value, "bytes_value", value.bytes_value, name, field))
        case "kvlist_value":
            members = value.kvlist_value.values
            keys = {member.key for member in members}
            for member in members:
                child = field and field.child(member.key, keys)
                _add_value(texts, member.value, member.key if kind_of(member.key) else "", child)
        case "array_value":
            for item in value.array_value.values:
                _add_value(texts, item, name, field)
