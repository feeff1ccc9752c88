"""What every dialect needs to read JSON evidence that may be damaged."""

import json
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

import msgspec

MAX_TOKENS = 10**12
MAX_TIME_MS = 253_370_764_800_000  # The start of the year 9999.
MAX_LABEL = 200
MAX_PATH = 4096
MIN_UNIQUE_LENGTH = 20
MIN_UNIQUE_CHARACTERS = 9
# Bounds the search for whole records in a damaged line, which would otherwise be quadratic.
MAX_SALVAGE_ATTEMPTS = 64

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_OBJECT_START = re.compile(r'\{\s*"')
_WHOLE_NUMBER = re.compile(r" *[0-9]{1,13}(?:\.0*)? *")
_PADDING = "\ufeff\x00 \t\r\n"
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def loads(data: bytes | str) -> Any:
    """Decodes JSON as JavaScript writes it: a lone surrogate becomes U+FFFD. Raises ValueError."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.MsgspecError, UnicodeError):
            text = data.decode(errors="replace") if isinstance(data, bytes) else data
            return _without_surrogates(_lenient.decode(text.strip(_PADDING)))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def salvage(line: bytes, marker: str) -> tuple[list[dict[str, Any]], bool]:
    """Finds the whole records in a line that is torn, joined or padded, and says whether anything else was in it.

    A record is an object with the key `marker` that ends the line or is followed by another object.
    """
    text = line.decode(errors="replace").strip(_PADDING)
    records: list[dict[str, Any]] = []
    position = failures = 0
    damaged = False
    while failures < MAX_SALVAGE_ATTEMPTS and (match := _OBJECT_START.search(text, position)):
        damaged = damaged or bool(text[position : match.start()].strip(_PADDING))
        try:
            value, position = _lenient.raw_decode(text, match.start())
            value = _without_surrogates(value)
        except (ValueError, RecursionError):
            position, failures, damaged = match.end(), failures + 1, True
            continue
        if marker in value and text[position : position + 1] in "{" + _PADDING:
            records.append(value)
        else:
            damaged = True
    return records, damaged or position < len(text)


def _without_surrogates(value: Any) -> Any:
    return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def well_formed(text: str) -> str:
    """Joins the surrogate pairs that escapes spelled out, and turns a lone surrogate into U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def label(value: object) -> str | None:
    """Returns an id, name or title in a form that every store can hold, or None if it is not text."""
    if not isinstance(value, str) or not value:
        return None
    if len(value) > MAX_LABEL:
        # The checksum keeps two long ids apart.
        value = f"{value[: MAX_LABEL - 10]}… {zlib.crc32(value.encode()):08x}"
    return value.replace("\x00", "\ufffd")


def count(value: object) -> int | None:
    """Returns a non-negative whole number, even if a gateway wrote it as `10.0` or "10"."""
    if type(value) is str and _WHOLE_NUMBER.fullmatch(value):
        value = float(value)
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value <= MAX_TOKENS else None


def path_of(value: object) -> str | None:
    """Like `label`, for a path, which can be longer."""
    if not isinstance(value, str):
        return None
    return value[:MAX_PATH].replace("\x00", "") or None


def time_ms(value: object) -> int | None:
    """Reads an RFC 3339 time; one with no zone is taken as UTC."""
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value)
        milliseconds = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    except (ValueError, OverflowError):
        return None
    return milliseconds if 0 <= milliseconds < MAX_TIME_MS else None


def epoch_ms(value: object, unit_ms: int = 1) -> int | None:
    """Reads a time that is a number of milliseconds since 1970, or with `unit_ms=1000` of seconds."""
    return round(value * unit_ms) if isinstance(value, int | float) and 0 <= value * unit_ms < MAX_TIME_MS else None


def looks_unique(identifier: str) -> bool:
    """Says whether an id is random enough that no unrelated session has it. A gateway's `msg_1` is not."""
    return len(identifier) >= MIN_UNIQUE_LENGTH and len(set(identifier)) >= MIN_UNIQUE_CHARACTERS


def shared_key(identifier: str) -> str | None:
    """Returns the shared key for an id that a fork's copy keeps, if the id looks unique."""
    return identifier if looks_unique(identifier) else None


def digest(*names: str) -> str:
    """Returns an id for something that has none of its own."""
    return blake2b("\n".join(names).encode(), digest_size=12).hexdigest()


def signature(value: object) -> int:
    """Returns a digest that is equal for equal JSON values."""
    return zlib.crc32(msgspec.json.encode(value, order="sorted"))


def values_text(value: object) -> str:
    """Returns the strings and numbers in a JSON value, one on each line. That is what a person would search for."""
    return "\n".join(_leaves(value))


def _leaves(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            waiting.extend(reversed(item.values()))
        elif isinstance(item, list):
            waiting.extend(reversed(item))
        elif item is not None and not isinstance(item, bool):
            yield str(item)
