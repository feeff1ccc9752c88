"""Cuts from a text the piece that shows why it was found."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from asz_agent.terminal import without_colours
from asz_collector.store.index.terms import Term
from asz_collector.store.index.words import INNER, WORD, fold

BEFORE = 60
LENGTH = 220
_PLACES = 30  # How many occurrences of each term are considered.

Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str
    highlights: list[Span]  # In code points.
    terms: int  # How many of them it shows.


class Cutter:
    def __init__(self, terms: Sequence[Term]) -> None:
        self._patterns = [_pattern(it) for it in terms]

    def is_complete(self, snippet: Snippet) -> bool:
        return snippet.terms == len(self._patterns)

    def cut(self, text: str) -> Snippet:
        """Cuts around the first place where most terms are close together."""
        text = without_colours(text)
        folded = _Folded(text)
        places = [list(islice(folded.spans(it), _PLACES if self._patterns[1:] else 1)) for it in self._patterns]

        def shown(at: int) -> int:
            return sum(any(at <= start < at + LENGTH - BEFORE for start, _ in spans) for spans in places)

        best = max(sorted(start for spans in places for start, _ in spans), key=shown, default=None)
        start = max(folded.original(best, best)[0] - BEFORE, 0) if best else 0
        piece = "…" * (start > 0) + " ".join(text[start : start + LENGTH].split()) + "…" * (start + LENGTH < len(text))
        return Snippet(piece, self._highlights(piece), 0 if best is None else shown(best))

    def _highlights(self, text: str) -> list[Span]:
        folded = _Folded(text)
        merged: list[Span] = []
        for start, end in sorted(folded.original(*span) for it in self._patterns for span in folded.spans(it)):
            if merged and start < merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged


class _Folded:
    def __init__(self, text: str) -> None:
        self._text, self._cased = text, fold(text)
        self._lower = self._cased.lower()
        self._ends: list[int] | None = None

    def spans(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        """Yields the matches that begin a word or a part of a name, where the script has spaces."""
        for match in pattern.finditer(self._lower):
            before, first = self._cased[match.start() - 1 : match.start()], self._cased[match.start()]
            if not (before.isalnum() and before.isascii() and first.isascii()) or first.isupper():
                yield match.span()

    def original(self, start: int, end: int) -> Span:
        if len(self._cased) == len(self._text):
            return start, end
        if self._ends is None:
            widths = {it: len(fold(it)) for it in set(self._text)}
            self._ends = list(accumulate(map(widths.__getitem__, self._text)))
        last = min(bisect_left(self._ends, end), len(self._ends) - 1)
        # An accent that is written apart belongs to the letter before it.
        return bisect_right(self._ends, start), bisect_right(self._ends, self._ends[last])


def _pattern(term: Term) -> re.Pattern[str]:
    typed = r"(?:[^0-9a-z\x80-\U0010ffff]|(?<=\s)\d+(?=\s)){0,60}".join(WORD.findall(fold(term.typed).lower()))
    is_open = term.ways[0][-1].is_prefix or not typed[-1:].isascii()
    forms = [way[0].words[0] for way in term.ways[1:] if not way[0].words[0].startswith(INNER)]
    whole = "(?![0-9a-z])"
    return re.compile("|".join([typed + ("" if is_open else whole), *(it + whole for it in forms)]))
