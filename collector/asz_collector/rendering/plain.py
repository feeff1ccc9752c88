"""Renders a step or an annotation, as the routes give it, in plain text for a terminal or a model."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from asz_agent.terminal import without_colours
from asz_collector.core import figures


def label(step: Mapping[str, Any]) -> str:
    """Returns what kind of step it is, and anything unusual about its outcome."""
    tells_ending = step["kind"] == "synthetic" and step["outcome"] and step["name"]
    what = " ".join(it for it in (not tells_ending and step["kind"].replace("_", " "), step["name"]) if it)
    if refusal := step.get("refusal"):
        how = "refused by the person" if refusal["by"] == "person" else "denied by a rule"
        return f"{what} ({how}{', inferred' * refusal['inferred']})"
    visit = step.get("visit") or {"branches": 1, "attempt": 1}
    marks = (
        step["failed"] and not tells_ending and "failed",
        step["outcome"] == "paused" and not tells_ending and "paused",
        step.get("ran") and "edited",
        visit["branches"] > 1 and f"parallel, {visit['branch'] + 1} of {visit['branches']}",
        visit["attempt"] > 1 and f"attempt {visit['attempt']}",
        step["kind"] == "node" and step["duration_ms"] is not None and f"took {figures.duration(step['duration_ms'])}",
    )
    return f"{what} ({'; '.join(it for it in marks if it)})" if any(marks) else what


def path(talk: Mapping[str, Any]) -> str | None:
    """Returns the Talk's path through its graph. Nodes that ran in parallel are grouped."""
    if not (taken := talk.get("path")):
        return None
    stages = [" | ".join(node["name"] or "?" for node in stage["nodes"]) for stage in taken["stages"]]
    return " -> ".join([f"({it})" if " | " in it else it for it in stages] + ["..."] * bool(taken["left_out"]))


def texts(step: Mapping[str, Any]) -> dict[str, str]:
    content = step["content"] or {}
    parts = {
        "text": _request(content),
        "ran with": step.get("ran") and _request(step["ran"]),
        "result": (step["result"] or {}).get("text"),
        "attachment": "\n".join(it["text"] for it in step["attachments"] if it["text"]),
        "reason": (step.get("refusal") or {}).get("reason"),
        "note": step["note"],
    }
    return {name: without_colours(text) for name, text in parts.items() if text}


def _request(content: Mapping[str, Any]) -> str | None:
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


def in_words(it: Mapping[str, Any]) -> str:
    """Returns an annotation's value on one line."""
    if it["kind"] != "score":
        return "*" if it["kind"] == "star" else " ".join(it["value"].split())
    remarks = ["a model's opinion"] * (it["origin"] == "judge") + ["stale"] * it.get("stale", False)
    remarks += ["of a shortened session"] * bool(it.get("seen", {}).get("reduction"))
    value = it["value"] if isinstance(it["value"], str) else f"{it['value']:g}"
    remarked = f"({', '.join(remarks)})" if remarks else ""
    return " ".join(f"{it['name']}={value} {remarked} {it['reason'] or ''}".split())
