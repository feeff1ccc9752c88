"""Overwrites secrets with the same number of asterisks, so that offsets stay valid, and so does JSON."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import re2

from asz_agent.config import SettingsError
from asz_agent.privacy.escapes import without_colours
from asz_agent.privacy.fields import Field, Span
from asz_agent.privacy.secret_names import kind_of, spans_in
from asz_agent.privacy.secret_patterns import find_secrets
from asz_agent.privacy.structure import structure_in
from asz_agent.reading.json_lines import is_json

# An asterisk can complete a user's pattern, so masking repeats until nothing changes.
_MAX_PASSES = 8

# PNG, JPEG, GIF, WebP and PDF, by how their first bytes look in base64.
_IMAGE = re2.compile(rb"(?:iVBORw0KGgo|/9j/|R0lGOD[dl]h|UklGR|JVBERi0)(?:[A-Za-z0-9+/]|\\/){40,}=*")
# A run of backslashes counts as one escape, which also keeps JSON valid that is nested in a string.
_ESCAPE = re.compile(rb"\\++(?:u[dD][89abAB]\w\w\\++u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|[ -~])?")
_LONGEST_ESCAPE = 32
_KEPT = re.compile(rb'\\*+"|[\r\n]|(\\++|[^\\"\r\n]++)')
_JSON_SCALAR = re.compile(rb'"((?:[^"\\]++|\\.)*+)"(\s*+:)?|-?\d[\d.eE+-]*+')


class Masker:
    """Masks secrets, by the built-in patterns if `enabled`, and always by the user's own `patterns`.

    Those are in RE2 syntax and match within a line. Where one has a group `secret`, only that group is masked.
    """

    def __init__(self, patterns: Sequence[str] = (), *, enabled: bool = True) -> None:
        self._patterns = [_compile(pattern, number) for number, pattern in enumerate(patterns, 1)]
        self._enabled = enabled

    def mask(self, data: bytes, name: str = "", fields: Field | None = None) -> tuple[bytes, list[tuple[int, int]]]:
        """Returns bytes of equal length, and the (offset, length) of what it changed.

        `data` is either whole records (lines or a document) or one value. Cut a long record into pieces only after
        masking it. A value is masked whole if its `name` is that of a secret. What `fields` lists as structure stays.
        """
        if not (self._patterns or self._enabled):
            return data, []
        changed: list[Span] = []
        for _ in range(_MAX_PASSES if self._patterns else 1):
            edits = [(start, new) for start, new in self._edits(data, name, fields) if not data.startswith(new, start)]
            if not edits:
                break
            masked = bytearray(data)
            for start, new in edits:
                masked[start : start + len(new)] = new
                changed.append((start, start + len(new)))
            data = bytes(masked)
        return data, [(start, end - start) for start, end in _merged(changed)]

    def _find_custom(self, data: bytes) -> Iterator[Span]:
        return (span for pattern in self._patterns for span in _matches(pattern, data))

    def _edits(self, data: bytes, name: str, fields: Field | None) -> Iterator[tuple[int, bytes]]:
        """Yields the offset and the new bytes of each place to overwrite."""
        custom = without_colours(data, self._find_custom) if self._patterns else ()
        named = spans_in(data, kind) if name and (kind := kind_of(name)) else ()
        spans = _merged(itertools.chain(custom, find_secrets(data), named) if self._enabled else custom)
        if not spans:
            return
        around = (data.rfind(b"\n", 0, spans[0][0]) + 1, data.find(b"\n", spans[-1][1]) + 1 or len(data))
        images = [image.span() for image in _IMAGE.finditer(data, *around)]
        spans = [span for span in spans if not _is_inside(span, images)]
        if not spans:
            return
        for (start, end), is_valid_json, found in _by_record(data, spans):
            structure = structure_in(data[start:end], fields) if fields else []
            secrets = list(_without(found, _merged((start + low, start + high) for low, high in structure)))
            if not is_valid_json:
                yield from (_overwrite_text(data, span) for span in secrets)
            elif secrets:
                yield from _overwrite_json(data, (start, end), secrets)


def _compile(pattern: str, number: int) -> Any:
    if "\b" in pattern:
        raise SettingsError(f"mask_patterns: in pattern {number}, YAML read \\b as a backspace; use single quotes")
    options = re2.Options()
    options.never_nl = True
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        # RE2 quotes the pattern after the colon, and a pattern may be the secret itself.
        problem = error.args[0].decode(errors="replace").partition(":")[0]
        raise SettingsError(f"mask_patterns: pattern {number} is not valid RE2 syntax: {problem}") from None


def _matches(pattern: Any, data: bytes) -> Iterator[Span]:
    group = pattern.groupindex.get(b"secret", 0)
    spans = (match.span(group) for match in pattern.finditer(data))
    return ((start, end) for start, end in spans if start < end)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _is_inside(span: Span, regions: list[Span]) -> bool:
    index = bisect.bisect_right(regions, span[0], key=lambda region: region[0])
    return index > 0 and span[1] <= regions[index - 1][1]


def _without(spans: list[Span], kept: list[Span]) -> Iterator[Span]:
    """Yields the parts of `spans` that lie outside `kept`. Both are sorted, and neither overlaps itself."""
    for start, end in spans:
        position, index = start, bisect.bisect_right(kept, start, key=lambda span: span[1])
        while index < len(kept) and kept[index][0] < end:
            if position < kept[index][0]:
                yield position, kept[index][0]
            position, index = kept[index][1], index + 1
        if position < end:
            yield position, end


def _by_record(data: bytes, spans: list[Span]) -> Iterator[tuple[Span, bool, list[Span]]]:
    """Groups spans by the record that holds them, which is all of `data` or a line, and says whether that is JSON."""
    if is_json(data):
        yield (0, len(data)), True, spans
        return
    index = 0
    while index < len(spans):
        start = data.rfind(b"\n", 0, spans[index][0]) + 1
        end = data.find(b"\n", spans[index][1] - 1) + 1 or len(data)
        following = bisect.bisect_left(spans, (end, 0), index + 1)
        yield (start, end), is_json(data[start:end]), spans[index:following]
        index = following


def _overwrite_json(data: bytes, record: Span, spans: list[Span]) -> Iterator[tuple[int, bytes]]:
    """Overwrites within strings, and turns a number into a string. A key stays unless a whole match is inside it."""
    first = 0
    for scalar in _JSON_SCALAR.finditer(data, *record):
        is_string, is_key = scalar.start(1) >= 0, bool(scalar[2])
        low, high = scalar.span(1 if is_string else 0)
        while spans[first][1] <= low:
            first += 1
            if first == len(spans):
                return
        for start, end in spans[first : bisect.bisect_left(spans, (high, 0), first)]:
            if not is_string:
                if high - low > 2:
                    yield low, b'"%b"' % (b"*" * (high - low - 2))
            elif low < high and (not is_key or (low <= start and end <= high)):
                yield _overwrite_text(data, (max(start, low), min(end, high)))


def _overwrite_text(data: bytes, span: Span) -> tuple[int, bytes]:
    """Overwrites a span, except for its quotes and line ends. An escape sequence is overwritten whole or not at all."""
    start, end = _escape_around(data, span[0])[0], _escape_around(data, span[1])[1]
    return start, _KEPT.sub(lambda run: b"*" * len(run[0]) if run[1] else run[0], data[start:end])


def _escape_around(data: bytes, position: int) -> Span:
    """Returns the escape sequence that a cut at `position` would split, or the empty span there."""
    start = max(position - _LONGEST_ESCAPE, 0)
    while start and data.startswith(b"\\\\", start - 1):
        start -= 1
    while (start := data.find(b"\\", start, position)) >= 0 and (escape := _ESCAPE.match(data, start)):
        if escape.end() > position:
            return escape.span()
        start = escape.end()
    return position, position
