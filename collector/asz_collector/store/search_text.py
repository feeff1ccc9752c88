"""How text is split for the search index, and how what a person types becomes terms."""

import re
import unicodedata
from typing import NamedTuple

from asz_collector.core.errors import BadRequest

MAX_QUERY_LENGTH = 2000

# Scripts written with no spaces: Thai, kana, Han and Hangul. They are indexed as overlapping pairs of characters.
_UNSPACED_CLASS = (
    "\u0e01-\u0e30\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U0003134a"
)
_UNSPACED = re.compile(f"[{_UNSPACED_CLASS}]+")
_ENDS_UNSPACED = re.compile(f"[{_UNSPACED_CLASS}]{{1,2}}$")
# A colour code ends in a letter, which would otherwise stick to the word after it.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_ASCII = bytes(range(128))
_WORD = re.compile(r"[^\W_]+")
_TYPED = re.compile(r'["“”]([^"“”]*)["“”]|(\S+)')


class Term(NamedTuple):
    """Words that must follow each other. With `is_prefix`, the last may be the start of a longer one."""

    typed: str
    words: tuple[str, ...]
    is_prefix: bool = False


def indexable(text: str) -> str:
    """The text with spaces wherever the databases' tokenizers would miss a break between words."""
    text = without_colours(text)
    if "\x00" in text:
        text = text.replace("\x00", " ")
    return _UNSPACED.sub(_pairs, text) if _UNSPACED.search(_without_ascii(text)) else text


def _without_ascii(text: str) -> str:
    """Most text has only a few other characters, and this finds them ten times faster than a pattern does."""
    return "" if text.isascii() else text.encode(errors="ignore").translate(None, _ASCII).decode()


def without_colours(text: str) -> str:
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def _pairs(run: re.Match[str]) -> str:
    """The last character also stands alone, so that every character begins some word."""
    text = run[0]
    return f" {' '.join(text[index : index + 2] for index in range(len(text)))} "


def words(text: str) -> list[str]:
    return _WORD.findall(indexable(text))


def parse(query: str) -> list[Term]:
    """Quotes make a phrase; nothing else is syntax. A path or an identifier is the phrase of its parts."""
    if len(query) > MAX_QUERY_LENGTH:
        raise BadRequest(f"a search can be {MAX_QUERY_LENGTH} characters long at most")
    terms = (_term(phrase or word) for phrase, word in _TYPED.findall(unicodedata.normalize("NFC", query)))
    return [term for term in terms if term.words]


def _term(typed: str) -> Term:
    parts = words(typed)
    # In the text, the run that the term ends in may go on.
    ending = _ENDS_UNSPACED.search(typed)
    if ending and len(ending[0]) == 2:
        return Term(typed, tuple(parts[:-1]))
    return Term(typed, tuple(parts), is_prefix=bool(ending))
