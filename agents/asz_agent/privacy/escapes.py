"""Lets masking see through colour codes and escaped punctuation, which can stand between a name and its value."""

import bisect
import re
from collections.abc import Callable, Iterable, Iterator

from asz_agent.privacy.fields import Span

Finder = Callable[[bytes], Iterable[Span]]

# How a colour code begins, and the escapes of a quote or an equals sign, in RE2.
COLOUR = r"(?:\x1b|\\u001[bB])\["
PUNCTUATION = r"(?:\\+u00(?:22|3[dD])|&quot;|&#34;|%22|%3[dD])"

# This leaves out the escape character, since a search is many times faster for a pattern that begins with one byte.
_COLOUR_END = re.compile(rb"\[[0-9;]{0,40}[mK]")
_COLOUR_START = re.compile(rb"(?:\x1b|\\+u001[bB])\Z")
_PUNCTUATION = re.compile(rb"(?:\\++u00|%)(2[026]|3[aAdD])|&quot;|&#34;")


def without_colours(data: bytes, find: Finder) -> Iterator[Span]:
    """Returns what `find` finds once the colour codes are removed, as spans of `data`."""
    codes = []
    for end in _COLOUR_END.finditer(data):
        if start := _COLOUR_START.search(data, max(end.start() - 16, 0), end.start()):
            codes.append((start.start(), end.end(), b""))
    return _find_after_replacing(data, codes, find)


def with_punctuation(data: bytes, find: Finder) -> Iterator[Span]:
    """Like `without_colours`, for quotes and separators that are escaped as in JSON, HTML or a URL."""
    escapes = ((it.start(), it.end(), bytes.fromhex((it[1] or b"22").decode())) for it in _PUNCTUATION.finditer(data))
    return _find_after_replacing(data, list(escapes), find)


def _find_after_replacing(data: bytes, replacements: list[tuple[int, int, bytes]], find: Finder) -> Iterator[Span]:
    """Runs `find` on the data after the replacements, and maps its spans back. The replaced bytes are in no span."""
    plain, runs, position = bytearray(), [], 0  # Each run has its start in `plain`, and its start and end in `data`.
    for start, end, new in (*replacements, (len(data), len(data), b"")):
        runs.append((len(plain), position, start))
        plain += data[position:start] + new
        position = end
    for low, high in find(bytes(plain)):
        index = bisect.bisect_right(runs, low, key=lambda run: run[0]) - 1
        while index < len(runs) and runs[index][0] < high:
            plain_start, start, end = runs[index]
            first, last = start + max(low - plain_start, 0), min(start + high - plain_start, end)
            if first < last:
                yield first, last
            index += 1
