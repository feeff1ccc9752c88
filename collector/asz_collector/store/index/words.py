"""Splits a text into the words that the index keeps. A change here needs a new generation of the index."""

import functools
import re
import string
import unicodedata
from collections.abc import Iterable

from asz_agent.terminal import without_colours
from asz_collector.core.keys import digest

# Folded text has no punctuation outside ASCII, so both databases can take these for letters.
BREAK = "¶"  # A word that no phrase reaches across.
INNER = "·"  # Before the end of a name, from one of its parts on.
MARK = "§"  # Before a word that says what a step is, and is not in its text.
MAX_NAME_CHARACTERS = 80

# Scripts written with no spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = re.compile(
    "[\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3005-\u3007\u3041-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7a3\U00020000-\U0003134a]+"
)
WORD = re.compile("[0-9a-z\x80-\U0010ffff]+")

_ASCII = bytes(range(128))
_NOT_ASCII = re.compile("[^\x00-\x7f]+")
# Accents, the optional vowels of Hebrew and Arabic, and what only chooses a character's look.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670\xad\u200c-\u200f\u2060"
    "\u20d0-\u20ff\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_STROKED = str.maketrans("øØłŁđĐı", "oOlLdDi")
# Names are looked for in a text's shape, since a pattern that begins with one letter runs several times faster.
_SHAPES = bytes.maketrans((string.ascii_letters + string.digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)
# The capital that begins a later part of a name: getUser, HTTPServer.
_PART = rb"A(?:(?<=[a0].)|(?<=A.)(?=aa))"
_PART_START, _NAME_END = re.compile(_PART), re.compile(_PART + rb"[Aa0]+")
_FEW_CHARACTERS = 12


class _Folding(dict[int, str]):
    """A table for `str.translate` that folds characters. It keeps ASCII capitals, which mark the parts of a name."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if code < 128:
            folded = character
        elif _IGNORED.match(character):
            folded = ""
        elif unicodedata.category(character)[0] not in "LMN" or unicodedata.category(character) == "No":
            folded = " "
        else:
            parts = unicodedata.normalize("NFKD", character).translate(_STROKED)
            parts = "".join(
                it if it.isascii() else unicodedata.normalize("NFKD", it.casefold().lower()) for it in parts
            )
            folded = "".join(it if unicodedata.category(it)[0] in "LMN" else " " for it in _IGNORED.sub("", parts))
        self[code] = folded
        return folded


_FOLDING = _Folding()


def fold(text: str) -> str:
    """Folds each character: no accents, one Unicode form, and a space for a sign outside ASCII."""
    if text.isascii():
        return text
    # Most text has only a few other characters, such as arrows, and this finds them far faster than a pattern does.
    others = set(text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass"))
    if len(others) > _FEW_CHARACTERS or not all(_FOLDING[ord(it)].isascii() for it in others):
        return _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDING), text)
    for it in others:
        text = text.replace(it, _FOLDING[ord(it)])
    return text


def searchable(texts: Iterable[str], marks: Iterable[str] = ()) -> str:
    """Returns the words of the texts, the ends of their names and the marks, separated by ASCII signs or spaces."""
    text = f" {BREAK} ".join(map(_spaced, texts))
    names = {text[it.start() : it.end()] for it in _NAME_END.finditer(_shape(text))}
    return " ".join((text, *set().union(*map(_ends, names)), *marks))


@functools.lru_cache(maxsize=1024)
def mark(name: str, value: str) -> str:
    """Returns the word by which the index applies a filter, so that a common word with a rare tool reads few steps."""
    return f"{MARK}{digest(name, value) & 0xFFFFFFFF:x}"


def words(text: str) -> list[str]:
    return WORD.findall(_spaced(text).lower())


def _spaced(text: str) -> str:
    text = fold(without_colours(text).replace("\x00", " "))
    return text if text.isascii() else UNSPACED.sub(_pairs, unicodedata.normalize("NFC", text))


def _shape(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_SHAPES)


def _pairs(run: re.Match[str]) -> str:
    """Returns overlapping pairs of characters, and the last one alone, so that every character begins some word."""
    text = run[0]
    return f" {' '.join(text[index : index + 2] for index in range(len(text)))} "


@functools.lru_cache(maxsize=8192)
def _ends(name: str) -> list[str]:
    """Returns a name's ends: UserById gives ·userbyid, ·byid and ·id. A random id of mixed case gives none."""
    starts = [0, *(it.start() for it in _PART_START.finditer(_shape(name)))]
    if len(name) > MAX_NAME_CHARACTERS or (len(starts) > 4 and len(name) < 3.5 * len(starts)):
        return []
    return [INNER + name[start:].lower() for start in starts if len(name) - start > 1]
