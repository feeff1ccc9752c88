"""Parses the text of a search into the terms that the index looks up."""

import functools
import re
from typing import NamedTuple

from asz_collector.core.errors import BadRequest
from asz_collector.store.index.words import INNER, UNSPACED, words

MAX_QUERY_LENGTH = 2000
MAX_TERMS = 200
MIN_HASH = 7  # As git shortens one.
MIN_NUMBER_START = 5  # A shorter number means itself: 404 is not 4040.

_TYPED = re.compile(r'["“”]([^"“”]*)["“”]|(\S+)')
_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{8,128}")
_ENGLISH = re.compile("[a-z]{4,24}")
_ENDINGS = (
    *("", "e", "s", "es", "ed", "ing", "ings", "y", "ying", "ys", "ies", "ied", "ly", "ment", "ments"),
    *("ion", "ions", "ate", "ates", "ated", "ating", "ation", "ations"),
)


class Phrase(NamedTuple):
    """Words that follow each other. With `is_prefix`, the last may be the start of a longer one."""

    words: tuple[str, ...]
    is_prefix: bool = False


class Term(NamedTuple):
    """A text matches if it has every phrase of one of the `ways`. The first way is the term as it was typed."""

    typed: str
    ways: tuple[tuple[Phrase, ...], ...]
    is_quoted: bool = False

    @property
    def words(self) -> tuple[str, ...]:
        return self.ways[0][0].words

    @property
    def written(self) -> str:
        return f'"{self.typed}"' if self.is_quoted else self.typed


class ParsedQuery(NamedTuple):
    terms: tuple[Term, ...]
    needs_all: bool = True
    without: tuple[Term, ...] = ()
    marks: tuple[Term, ...] = ()  # Kinds and tools, only for speed. An older generation of the index has none.


def parse(query: str) -> tuple[Term, ...]:
    """Parses a search. Quotes make an exact phrase, and nothing else is syntax. A path is the phrase of its parts."""
    if len(query) > MAX_QUERY_LENGTH:
        raise BadRequest(f"a search can be {MAX_QUERY_LENGTH} characters long at most")
    typed = dict.fromkeys((phrase or word, not word) for phrase, word in _TYPED.findall(query))
    if len(typed) > MAX_TERMS:
        raise BadRequest(f"a search can have {MAX_TERMS} words at most; put a long text in quotes")
    return tuple(_term(text, tuple(found), is_quoted) for text, is_quoted in typed if (found := words(text)))


def one_of(spellings: list[str]) -> Term:
    return Term(spellings[0], tuple((Phrase((it,)),) for it in spellings))


def _term(typed: str, parts: tuple[str, ...], is_quoted: bool) -> Term:
    last = parts[-1]
    if UNSPACED.match(last):
        # In the text, the run that the term ends in may go on, and its last character then begins a pair.
        is_paired = len(parts) > 1 and len(parts[-2]) == 2 and parts[-2][1] == last and UNSPACED.match(parts[-2])
        return Term(typed, ((Phrase(parts[:-1]) if is_paired else Phrase(parts, True),),), is_quoted)
    if is_quoted:
        return Term(typed, ((Phrase(parts),),), True)
    is_start = len(last) >= (MIN_NUMBER_START if last.isdigit() else 2)
    ways: list[tuple[Phrase, ...]] = [(Phrase(parts, is_start),)]
    if parts[0].isascii() and parts[0][0].isalpha() and len(parts[0]) > 1:
        inner = Phrase((INNER + parts[0],), is_start and len(parts) == 1)
        ways.append((inner, Phrase(parts[1:], is_start)) if len(parts) > 1 else (inner,))
    if len(parts) == 1:
        ways += [(Phrase((it,)),) for it in _other_forms(last)]
    return Term(typed, tuple(ways))


@functools.lru_cache(maxsize=1024)
def _other_forms(word: str) -> list[str]:
    """Returns the forms that do not begin with the word: a hash's short forms, or words with the same English stem."""
    if _HASH.fullmatch(word):
        return [word[:length] for length in range(MIN_HASH, min(len(word), 41))]
    if not _ENGLISH.fullmatch(word):
        return []
    from snowballstemmer.english_stemmer import EnglishStemmer

    stem_of = EnglishStemmer().stemWord
    stem = stem_of(word)
    guesses = {base + ending for base in (stem, stem + stem[-1], stem[:-1]) for ending in _ENDINGS}
    return sorted(it for it in guesses if not it.startswith(word) and stem_of(it) == stem)
