"""Finds where a record's structural fields lie in its bytes, so that masking can leave them alone."""

import bisect
import re
from collections.abc import Iterator
from typing import Any

from asz_agent.privacy.fields import Field, Role, Span
from asz_agent.reading.json_lines import is_json, whole_objects

_SCALAR = rb'"(?:[^"\\]++|\\.)*+"|[^\s,:"{}\[\]]++'
_SCALARS = re.compile(_SCALAR, re.DOTALL)
_TOKENS = re.compile(rb"[{}\[\]]|" + _SCALAR, re.DOTALL)
_COUNT = re.compile(rb'"?[\d.eE+-]+"?|true|false|null')
_SHORT_ESCAPE = re.compile(rb"\\([^u])", re.DOTALL)
_UNESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


def structure_in(record: bytes, field: Field) -> list[Span]:
    """Returns the sorted spans of structure in a line, a document, or the value of an attribute."""
    if field.role is Role.STRUCTURE or (field.role is Role.COUNT and _COUNT.fullmatch(record)):
        return [(0, len(record))]
    if field.has_markers or not field.keys:
        return sorted(_in_text(record, field))
    if is_json(record):
        return sorted(_in_json(record, field))
    objects = ((start, record[start:end]) for start, end in whole_objects(record))
    return sorted((start + low, start + high) for start, data in objects for low, high in _in_json(data, field))


def _in_json(data: bytes, root: Field) -> Iterator[Span]:
    waiting = [(_parsed(data), root)]
    while waiting:
        value, field = waiting.pop()
        if isinstance(value, list):
            waiting += ((item, field) for item in value)
        elif isinstance(value, dict):
            for name, (key, member) in value.items():
                if child := field.child(name, value):
                    yield key.span()
                    waiting.append((member, child))
        elif field.role is Role.STRUCTURE or (field.role is Role.COUNT and _COUNT.fullmatch(value[0])):
            yield value.span()
        elif field.has_markers and value[0].startswith(b'"'):
            yield from _in_string(value, field)


def _parsed(data: bytes) -> Any:
    """Parses valid JSON, with each scalar as its regex match. An object maps each name to its key and its value."""
    levels: list[list[Any]] = [[]]
    for token in _TOKENS.finditer(data):
        first = data[token.start()]
        if first in b"{[":
            levels.append([])
        elif first in b"}]":
            items = levels.pop()
            if first in b"]":
                levels[-1].append(items)
            else:
                pairs = zip(items[::2], items[1::2], strict=False)
                levels[-1].append({key[0][1:-1].decode("latin-1"): (key, value) for key, value in pairs})
        else:
            levels[-1].append(token)
    return levels[0][-1]


def _in_string(string: re.Match[bytes], field: Field) -> Iterator[Span]:
    escaped, origin = string[0][1:-1], string.start() + 1
    plain = _SHORT_ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[1], escape[1]), escaped)
    if spans := list(_in_text(plain, field)):
        # Each escape before a position has made the plain text one byte shorter.
        escapes = [escape.start() - number for number, escape in enumerate(_SHORT_ESCAPE.finditer(escaped))]
        for start, end in spans:
            yield origin + start + bisect.bisect_left(escapes, start), origin + end + bisect.bisect_left(escapes, end)


def _in_text(text: bytes, field: Field) -> Iterator[Span]:
    if field.json and is_json(text):
        yield from _in_embedded(text, field.json)
        return
    position = 0
    for start, end in field.markers_in(text.decode("latin-1")):
        if field.json and is_json(between := text[position:start]):
            yield from ((position + low, position + high) for low, high in _in_embedded(between, field.json))
        yield start, end
        position = end


def _in_embedded(data: bytes, field: Field) -> Iterator[Span]:
    """Yields the structure of JSON inside a string, including its punctuation, without which it could not be parsed."""
    yield from _in_json(data, field)
    position = 0
    for scalar in _SCALARS.finditer(data):
        yield position, scalar.start()
        position = scalar.end()
    yield position, len(data)
