"""Suggests other searches when one finds nothing. Each suggestion finds something that the caller may read."""

import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Literal

from asz_collector.features.search.types import Suggestion
from asz_collector.store.index import terms
from asz_collector.store.index.terms import MAX_QUERY_LENGTH, ParsedQuery, Term
from asz_collector.store.index.words import words

MAX_SUGGESTIONS = 3
MAX_TERMS = 12
MAX_CORRECTED = 3
CORRECTED_LETTERS = range(4, 41)
_READ_STEPS = 3

Texts = Callable[[ParsedQuery], Iterator[Callable[[], Iterable[str]]]]
"""For each step that the caller's search would give, a way to read its texts."""


def suggest(wanted: ParsedQuery, find: Texts) -> list[Suggestion]:
    def finds(some: Iterable[Term]) -> bool:
        asked = wanted._replace(terms=tuple(some))
        return bool(asked.terms) and next(find(asked), None) is not None

    def guesses() -> Iterator[tuple[list[Term], Literal["typo", "fewer_words", "not_as_a_phrase"]]]:
        given = list(wanted.terms[:MAX_TERMS])
        absent = [it for it in given if len(given) == 1 or not finds([it])]
        corrected = {it: _corrected(it, wanted, find) for it in absent[:MAX_CORRECTED]}
        if any(corrected.values()):
            yield [corrected.get(it) or it for it in given if corrected.get(it) or it not in absent], "typo"
        if any(len(it.words) > 1 for it in absent):
            apart = " ".join(" ".join(it.words) if it in absent else it.written for it in given)
            yield list(terms.parse(apart[:MAX_QUERY_LENGTH]))[:MAX_TERMS], "not_as_a_phrase"
        present = [it for it in given if it not in absent]
        if any(not corrected.get(it) for it in absent) or len(wanted.terms) > MAX_TERMS:
            yield present, "fewer_words"
        if len(present) > 1 and not finds(present):
            for left_out in sorted(present, key=lambda it: len(it.typed)):
                yield [it for it in present if it is not left_out], "fewer_words"

    found = (Suggestion(q=" ".join(it.written for it in some), why=why) for some, why in guesses() if finds(some))
    return list(islice(found, MAX_SUGGESTIONS))


def _corrected(term: Term, wanted: ParsedQuery, find: Texts) -> Term | None:
    """Corrects a typo. The index is asked for every word that is one typo away, and its steps show which one exists."""
    word = term.words[0]
    if len(term.words) > 1 or len(word) not in CORRECTED_LETTERS or not word.isalpha():
        return None
    near = _one_typo_from(word)
    read = islice(find(wanted._replace(terms=(terms.one_of(sorted(near)),))), _READ_STEPS)
    seen = Counter(it for texts in read for it in near.intersection(word for text in texts() for word in words(text)))
    return terms.parse(min(seen, key=lambda it: (-seen[it], -len(it), it)))[0] if seen else None


def _one_typo_from(word: str) -> set[str]:
    """Returns the words with one letter added, swapped, wrong or missing. The first letter is rarely the wrong one."""
    letters = string.ascii_lowercase if word.isascii() else set(word)
    splits = [(word[:place], word[place:]) for place in range(len(word))]
    near = {start + rest[1:] for start, rest in splits}
    near |= {start + rest[1] + rest[0] + rest[2:] for start, rest in splits[:-1]}
    near |= {start + it + rest[skipped:] for start, rest in splits[1:] for it in letters for skipped in (0, 1)}
    return near - {word}
