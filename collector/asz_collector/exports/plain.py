"""A step as plain text, for a terminal or a model. It takes what the routes give."""

import json
from collections.abc import Iterator

from asz_collector.queries.view import Json
from asz_collector.store.search_text import without_colours


def label(step: Json) -> str:
    """What it is, and how it went if not well."""
    what = " ".join(filter(None, (step["kind"].replace("_", " "), step["name"])))
    if refusal := step.get("refusal"):
        how = "refused by the person" if refusal["by"] == "person" else "denied by a rule"
        return f"{what} ({how}{', inferred' * refusal['inferred']})"
    return what + " (failed)" * step["failed"]


def texts(step: Json) -> dict[str, str]:
    content = step["content"] or {}
    parts = {
        "text": _request(content),
        "result": (step["result"] or {}).get("text"),
        "attachment": "\n".join(it["text"] for it in step["attachments"] if it["text"]),
        "reason": (step.get("refusal") or {}).get("reason"),
        "note": step["note"],
    }
    return {name: without_colours(text) for name, text in parts.items() if text}


def _request(content: Json) -> str | None:
    arguments = content.get("arguments")
    if content.get("command") or not isinstance(arguments, dict):
        return content.get("command") or content.get("text")
    return "\n".join(line for name, value in arguments.items() for line in _argument(name, value))


def _argument(name: str, value: object) -> Iterator[str]:
    if isinstance(value, dict | list) and value:
        for key, it in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _argument(f"{name}.{key}", it)
    else:
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"
