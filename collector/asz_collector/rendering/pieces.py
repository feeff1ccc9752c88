"""Splits a step's long texts into pieces, which a page loads one by one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from asz_collector.core.errors import NotFound
from asz_collector.rendering import markup

FIRST = 20_000
FURTHER = 200_000
_LONGEST_CODE = 40
_AROUND = 400

Part = Literal["content", "result", "ran", "attachment", "command", "arguments", "diff", "sent"]


def end_of(text: str, size: int | None, start: int = 0) -> int:
    """Returns where a piece ends: after a line if one ends in its second half, and never inside a
    terminal escape code.
    """
    if size is None or (end := start + size) >= len(text):
        return len(text)
    if (newline := text.rfind("\n", start + size // 2, end)) >= 0:
        return newline + 1
    return code if (code := text.rfind("\x1b", end - _LONGEST_CODE, end)) > start else end


def text_of(step: Mapping[str, Any], part: Part, index: int = 0) -> str:
    """Returns one text of an untruncated step. For `sent`, the step needs its messages under that key."""
    content = step["content"] or {}
    try:
        match part:
            case "content" | "result" | "ran":
                text = step[part]["text"]
            case "attachment" | "sent":
                text = step["attachments" if part == "attachment" else part][index]["text"]
            case "command":
                text = content["command"]
            case "arguments":
                text = markup.indented_json(content["arguments"])
            case "diff":
                text = "".join(f"{line}\n" for _, line in markup.diff_lines(content["edits"][index]))
    except (LookupError, TypeError):
        raise NotFound(f"the step has no {part}") from None
    return text or ""


def excerpt(step: Mapping[str, Any], words: Sequence[str]) -> dict[str, Any] | None:
    """Returns the lines around the first place in a step that has one of the words."""
    pattern = re.compile("|".join(r"\s+".join(map(re.escape, word.split())) for word in words), re.IGNORECASE)
    contents = {"request" if step["result"] else "text": step["content"], "result": step["result"]}
    for name, content in (*contents.items(), *(("saved output", it) for it in step["attachments"])):
        text = markup.without_codes((content or {}).get("text") or "")
        if found := pattern.search(text):
            before = text[max(found.start() - _AROUND, 0) : found.start()]
            before = before.partition("\n")[2] if found.start() > _AROUND and "\n" in before else before
            after = text[found.start() : end_of(text, len(found[0]) * 2 + _AROUND, found.start())]
            return {"of": name, "line": text.count("\n", 0, found.start()) + 1, "text": before + after}
    return None
