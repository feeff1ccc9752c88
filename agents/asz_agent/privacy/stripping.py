"""Takes the text out of records, for `content: none`. Only the fields that their runtime lists are left.

A record keeps its length, so positions stay true: it is written again as compact JSON, and padded with spaces.
"""

import contextlib
import hashlib
import json
import re
import secrets
from pathlib import Path
from typing import Any

import msgspec

from asz_agent.privacy.fields import TEXT, Field, Role
from asz_agent.reading.json_lines import whole_objects

# The end of the padding, which tells a collector that a record has no text.
STRIPPED = b"\t \t"
# Letters that spell no word, so that no real text passes for a stand-in.
_DIGITS = str.maketrans("0123456789abcdef", "BCDFGHJKLMNPQRST")
STAND_IN = re.compile(r"_[BCDFGHJ-NP-T]{5,12}_*|\b_\b")

# This is not JSON, so a dialect counts the record as unreadable.
_UNREADABLE = b"*"
_LENGTH = 8
_KEY_BYTES = 32
_NUMBER = re.compile(r" ?[\d.]{1,20} ?")
_WORD_END, _WORD_START = re.compile(r"\w[^\w\s]", re.ASCII), re.compile(r"[^\w\s]\w", re.ASCII)
_BLANK = b"\xef\xbb\xbf\0 \t\r\n"
# A float is copied as it is written, since another spelling could be longer.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


class Stripper:
    """Replaces each text with a placeholder, called a stand-in.

    Equal texts get equal stand-ins, so dialects can still match a task to its sub-agent and recognise a copied message.
    A stand-in is a keyed digest, so nobody without the key can test a guess against it.
    """

    def __init__(self, key: bytes, length: int | None = _LENGTH) -> None:
        """`length` is the length of a stand-in. With None, each is as long as its text."""
        self._key, self._length = key, length

    @classmethod
    def of_machine(cls, state_dir: Path) -> "Stripper":
        """Returns a stripper with this machine's key, which is made on first use.

        A key that cannot be saved lasts only as long as the process.
        """
        path, key = state_dir / "stand-in.key", secrets.token_bytes(_KEY_BYTES)
        with contextlib.suppress(OSError):
            state_dir.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            if len(kept := path.read_bytes()) == _KEY_BYTES:
                return cls(kept)
            path.write_bytes(key)
        return cls(key)

    def records(self, data: bytes, fields: Field | None, *, is_document: bool) -> bytes:
        """Strips whole lines, or a document. With no `fields`, all of it is text. A second pass changes nothing."""
        if is_document:
            return self._record(data, fields)
        return b"\n".join(self._record(line, fields) for line in data.split(b"\n"))

    def value(self, value: Any, field: Field) -> Any:
        """Returns a JSON value without its text."""
        if type(value) is str:
            return self._string(value, field)
        if type(value) is dict:
            kept = {key: self.value(item, child) for key, item in value.items() if (child := field.child(key, value))}
            if field.role is not Role.OBJECT and len(kept) < len(value) and (not kept or field.keeps_lengths):
                kept[""] = self._stand_in_for_all({key: item for key, item in value.items() if key not in kept})
            return kept
        if type(value) is list:
            return [self.value(item, field) for item in value]
        is_kept = field.role not in (Role.TEXT, Role.OBJECT) or isinstance(value, bool | None)
        return value if is_kept else 0

    def _record(self, record: bytes, fields: Field | None) -> bytes:
        if not record.strip(_BLANK):
            return record
        room = len(record) - len(STRIPPED)
        stripped = _UNREADABLE
        with contextlib.suppress(RecursionError, UnicodeError):
            if fields:
                values, is_damaged = _objects_in(record)
                prefix = _UNREADABLE if is_damaged else b""
                # The shortest stand-in is for a small record, in which nothing is dropped that would make room.
                for length in (None if fields.keeps_lengths else _LENGTH, 1):
                    kept = (msgspec.json.encode(Stripper(self._key, length).value(it, fields)) for it in values)
                    stripped = prefix + b"".join(kept)
                    if len(stripped) <= room:
                        break
        if len(stripped) <= room:
            return stripped.ljust(room) + STRIPPED
        return (stripped if len(stripped) <= len(record) else _UNREADABLE).ljust(len(record))

    def _string(self, text: str, field: Field) -> str:
        if field.role in (Role.STRUCTURE, Role.NAME) and "\n" not in text:
            return text
        if field.role is Role.COUNT and _NUMBER.fullmatch(text):
            return text
        if not field.has_markers:
            return self._stand_in(text)
        if (embedded := self._embedded(text, field)) is not None:
            return embedded
        pieces: list[str] = []
        position = 0
        for start, end in (*field.markers_in(text), (len(text), len(text))):
            between = text[position:start]
            embedded = self._embedded(between, field) if position else None
            stripped = embedded or self._stand_in(between)
            # A word or an id in a marker has to end where it did.
            if between.strip() and position and _WORD_END.match(text, position - 1):
                stripped = f" {stripped}"
            if between.strip() and _WORD_START.match(text, start - 1):
                stripped = f"{stripped} "
            pieces += stripped, text[start:end]
            position = end
        return "".join(pieces)

    def _embedded(self, text: str, field: Field) -> str | None:
        """Strips JSON inside a string. Returns None unless the text is JSON and the field expects that."""
        if field.json and text.lstrip().startswith(("{", "[")):
            with contextlib.suppress(ValueError):
                return msgspec.json.encode(self.value(_decode(text), field.json)).decode()
        return None

    def _stand_in(self, text: str) -> str:
        """Returns the stand-in for a text. The surrounding white space stays, since markers rely on it."""
        words = text.strip()
        if not words or STAND_IN.fullmatch(words):
            return text
        start = text.index(words[0])
        return text[:start] + self._digest(words.encode(errors="replace"), len(words)) + text[start + len(words) :]

    def _stand_in_for_all(self, value: Any) -> str:
        """Returns one stand-in for a whole value.

        A single argument's name is ignored, since it is not always recorded.
        """
        while type(value) is dict and len(value) == 1:
            (value,) = value.values()
        if type(value) is str:
            return self._string(value, TEXT)
        return self._digest(msgspec.json.encode(value, order="sorted"), _characters(value))

    def _digest(self, data: bytes, characters: int) -> str:
        length = self._length or max(characters, _LENGTH - 2)
        digest = hashlib.blake2b(data, digest_size=6, key=self._key).hexdigest().translate(_DIGITS)
        return f"_{digest}"[:length].ljust(length, "_")


def _objects_in(record: bytes) -> tuple[list[Any], bool]:
    """Returns the objects in a line or a document, and whether it holds anything else."""
    with contextlib.suppress(ValueError):
        return ([value], False) if type(value := _decode(record)) is dict else ([], True)
    values, rest, position = [], b"", 0
    for start, end in whole_objects(record):
        values.append(json.loads(record[start:end].decode(errors="replace"), strict=False))
        rest, position = rest + record[position:start], end
    return _without_surrogates(values), bool((rest + record[position:]).strip(_BLANK))


def _without_surrogates(value: Any) -> Any:
    """Replaces lone surrogates, which JavaScript writes where it truncates a string."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _characters(value: Any) -> int:
    """Returns roughly how many characters the strings and numbers in a value have."""
    if type(value) is dict:
        return sum(map(_characters, value.values()))
    if type(value) is list:
        return sum(map(_characters, value)) + len(value)
    return len(str(value)) if type(value) in (str, int) else 0
