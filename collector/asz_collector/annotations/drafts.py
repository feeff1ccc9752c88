"""Validates a draft, and turns it into an annotation."""

import math

from asz_collector.annotations.storage import Annotation, id_of
from asz_collector.annotations.types import Draft, Value, one_line
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest

MAX_NAME_LENGTH = 100
MAX_TITLE_LENGTH = 200
MAX_NOTE_LENGTH = 10_000
MAX_SCORE = 1e15


def annotation_of(draft: Draft, step: str, author: str) -> Annotation:
    name, text, number = "", "", None
    if draft.kind == "title":
        text = _line("a title", draft.value, MAX_TITLE_LENGTH)
    elif draft.kind == "note":
        text = _text("a note", draft.value, MAX_NOTE_LENGTH)
    elif draft.kind == "tag":
        name = _line("a tag", draft.name or draft.value, MAX_NAME_LENGTH)
    elif draft.kind == "score":
        name = _line("a score's name", draft.name, MAX_NAME_LENGTH)
        if set(name) & set("<=>"):
            raise BadRequest("a score's name cannot hold <, = or >, which filters compare it with")
        if (number := _number(draft.value)) is None:
            text = _line("a score's value", draft.value, MAX_NAME_LENGTH)
    elif draft.value in (False, "false"):
        raise BadRequest("to remove a star, delete that annotation")
    identity = id_of(step, draft.kind, name, text, author)
    return Annotation(identity, step, draft.kind, name, text, number, author, "person", now_ms())


def _text(what: str, value: Value, limit: int) -> str:
    if not isinstance(value, str) or not (text := value.replace("\r\n", "\n").strip()) or len(text) > limit:
        raise BadRequest(f"{what} must be text of 1 to {limit} characters")
    if any(character == "\x00" or "\ud800" <= character <= "\udfff" for character in text):
        raise BadRequest(f"{what} is not valid text")
    return text


def _line(what: str, value: Value, limit: int) -> str:
    return one_line(_text(what, value, limit))


def _number(value: Value) -> float | None:
    """Returns a score's value as a number, or None if it is a label. True is 1 and false is 0."""
    if value is None:
        return None
    try:
        number = float({"true": 1, "false": 0}.get(str(value).strip().lower(), value))
    except ValueError:
        return None
    if not (math.isfinite(number) and abs(number) <= MAX_SCORE):
        raise BadRequest(f"a score is a label, or a number up to {MAX_SCORE:g}")
    return number
