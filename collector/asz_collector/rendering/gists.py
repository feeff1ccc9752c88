"""Summarises a tool call in a few words for its row in a replay: its purpose and its outcome."""

import re
from collections.abc import Mapping
from typing import Any

from asz_collector.core.figures import counted
from asz_collector.rendering import markup

_CHANGE_OF_FOLDER = re.compile(r"""\s*cd\s+(?:"[^"]*"|'[^']*'|\S+)\s*(?:&&|;)\s*""")
_MATCH = re.compile(r"^(?:[^:\n]+:)?\d+:", re.MULTILINE)
_FOUND = re.compile(r"Found (\d+) (file|match)")
_ANSWER_START = re.compile(r'(?:: |", )"([^"\n]{1,1000})"="')
_ANSWERS_END = re.compile(r'"\. You can now continue[^"]*$')
_NOTHING_FOUND = re.compile(r"No (matches|files) found")


def purpose(content: Mapping[str, Any]) -> str:
    """Returns the model's own description, or else the command without a leading `cd`."""
    command = content.get("command") or ""
    entered = _CHANGE_OF_FOLDER.match(command)
    return content.get("description") or command[entered.end() if entered else 0 :] or content.get("text") or ""


def answers(result: str) -> str:
    """Extracts each question and its answer, which a client wraps as "question"="answer" in a
    sentence for the model.
    """
    parts = _ANSWER_START.split(_ANSWERS_END.sub("", result))
    return (
        "\n".join(f"{question}\n→ {answer}" for question, answer in zip(parts[1::2], parts[2::2], strict=True))
        or result
    )


def outcome(step: Mapping[str, Any]) -> str:
    """Returns the outcome in brief, such as an edit's added and removed lines, "10 matches" or "exit 2", or else ""."""
    content, result = step["content"] or {}, step["result"] or {}
    if result.get("exit_code"):
        return f"exit {result['exit_code']}"
    if step["outcome"] != "ok":
        return ""
    if edits := content.get("edits"):
        lines = [kind for edit in edits for kind, _ in markup.diff_lines(edit)]
        return f"+{lines.count('added')} −{lines.count('removed')}"
    text, more = str(result.get("text") or "").strip(), "+" * bool(result.get("truncated"))
    if step["category"] == "search":
        if found := _FOUND.match(text):
            return _matches(int(found[1])) if found[2] == "match" else counted(int(found[1]), "file")
        if not text or _NOTHING_FOUND.match(text):
            return "nothing found"
        if matches := len(_MATCH.findall(text)):
            return _matches(matches) + more
    is_output = text and step["category"] in ("read", "search", "shell")
    return counted(text.count("\n") + 1, "line") + more if is_output else ""


def _matches(count: int) -> str:
    return f"{count:,} match{'es' * (count != 1)}"
