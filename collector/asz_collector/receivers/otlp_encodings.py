"""Decodes the body of an OTLP/HTTP request: its compression, and OTLP's variant of protobuf JSON."""

import base64
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import zstandard
from google.protobuf import json_format
from google.protobuf.message import Message

from asz_collector.core.errors import BadRequest, TooLarge, UnsupportedType
from asz_collector.dialects.kit.decoding import loads
from asz_collector.receivers import record_counts


def _inflate(body: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(body, most)
    if not inflater.eof and len(data) < most:
        raise EOFError
    return data


_DECOMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {
    "identity": lambda body, _: body,
    "gzip": lambda body, most: gzip.GzipFile(fileobj=io.BytesIO(body)).read(most),
    "deflate": _inflate,
    "zstd": lambda body, most: zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(most),
}
_ID_KEYS = ("traceId", "spanId", "parentSpanId")


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"a request may hold {limit >> 20} MiB at most, even once decompressed; see max_request_mib")


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding not in _DECOMPRESSORS:
        raise UnsupportedType(f"Content-Encoding must be one of {', '.join(_DECOMPRESSORS)}")
    try:
        data = _DECOMPRESSORS[encoding](body, limit + 1)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise BadRequest(f"the body is not valid {encoding}") from None
    if len(data) > limit:
        raise too_large(limit)
    return data


def parse_json(data: bytes, request: Message) -> Message:
    record_counts.check_json(data)
    try:
        document = loads(data) if data.strip() else {}
        if not isinstance(document, dict):
            raise ValueError
        records = [
            *_members(document, "resourceSpans", "scopeSpans", "spans"),
            *_members(document, "resourceLogs", "scopeLogs", "logRecords"),
        ]
        record_counts.check_records(len(records))
        for record in records:
            for holder in (record, *_members(record, "links")):
                _ids_to_base64(holder)
        return json_format.ParseDict(document, request, ignore_unknown_fields=True)
    except (ValueError, TypeError, OverflowError, json_format.ParseError):
        # The parser's own message quotes the data.
        raise BadRequest(f"the body is not a valid {type(request).__name__} in OTLP's JSON") from None


def _members(holder: dict[str, Any], key: str, *deeper: str) -> Iterator[dict[str, Any]]:
    members = holder.get(key)
    for member in members if isinstance(members, list) else ():
        if isinstance(member, dict):
            yield from _members(member, *deeper) if deeper else (member,)


def _ids_to_base64(holder: dict[str, Any]) -> None:
    """Converts OTLP's hex ids for protobuf's JSON parser.

    A span with a malformed id loses its ids, so only it is rejected.
    """
    try:
        ids = {key: base64.b64encode(bytes.fromhex(holder[key] or "")).decode() for key in _ID_KEYS if key in holder}
    except (ValueError, TypeError):
        ids = dict.fromkeys(_ID_KEYS, "")
    holder.update(ids)
