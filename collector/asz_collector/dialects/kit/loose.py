"""Reads values whose type the writer does not guarantee, and the content parts of OpenAI's message formats."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from asz_collector.dialects.base import Image, Todo
from asz_collector.dialects.kit.decoding import loads

Object = dict[str, Any]

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_integer(value: object) -> int | None:
    return value if type(value) is int else None


def at(value: object, *keys: str) -> Any:
    """Returns the value below these keys, or None if one of them is missing."""
    for key in keys:
        value = as_object(value).get(key)
    return value


def nth(items: Sequence[Object], place: str) -> Object:
    """Returns the item that a number in a Ref's part names, or an empty one."""
    return items[int(place)] if place.isdecimal() and int(place) < len(items) else {}


def first_text(fields: Object, keys: Iterable[str]) -> str | None:
    """Returns the value of the first of these keys that holds a string."""
    return next((value for key in keys if isinstance(value := fields.get(key), str)), None)


def embedded_json(value: object) -> Any:
    """Parses a string that holds a JSON object or list. Any other value is returned as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return loads(value)
    except ValueError:
        return value


def texts_of(content: object) -> list[str]:
    """Returns the texts of a message's content, which is a string or a list of parts."""
    texts = [content] if isinstance(content, str) else [as_text(part.get("text")) for part in as_objects(content)]
    return [text for text in texts if text]


def images_of(content: object) -> tuple[Image, ...]:
    """Returns the images that a message holds itself. One that it only links to is never fetched."""
    images = []
    for part in as_objects(content):
        link = part.get("image_url")
        url = as_text(as_object(link).get("url", link))
        if match := _DATA_URL.match(url):
            images.append(Image(match[1], url[match.end() :]))
    return tuple(images)


def todos_of(items: object, text_key: str) -> tuple[Todo, ...]:
    return tuple(
        Todo(as_text(item.get(text_key)), as_text(item.get("status")) or "pending") for item in as_objects(items)
    )
