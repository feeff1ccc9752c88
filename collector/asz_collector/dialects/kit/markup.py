"""The tags in which clients wrap their own text, in messages that have the role of a person."""

import re

_OPENING = re.compile(r"\s*<([A-Za-z_][\w-]{0,60})(\s[^<>]{0,2000})?>")
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)=(?:"([^"]*)"|'([^']*)'|(\S+))""")
# How Claude Code and Codex hand an approved plan to a fresh context.
_PLAN = re.compile(r"\s*(?:Implement the following plan|PLEASE IMPLEMENT THIS PLAN):")
_HEADING = re.compile(r"^#{1,3} +(\S.*)")
_TITLE = re.compile(r"^# +(\S.*)", re.MULTILINE)
_TITLE_WITHIN = 500  # Characters. Further down, such a line is more likely a comment in a block of code.


def opening_tag(text: str) -> str:
    """Returns the name of the tag that the text begins with, whatever its attributes, or "" if there is none."""
    match = _OPENING.match(text)
    return match[1] if match else ""


def attributes(text: str) -> dict[str, str]:
    """Returns the attributes of the tag that the text begins with."""
    match = _OPENING.match(text)
    return {name: "".join(value) for name, *value in _ATTRIBUTE.findall(match[2] or "")} if match else {}


def tagged(text: str, tag: str) -> str | None:
    """Returns the text within the first such tag, or up to the end if it is not closed."""
    match = re.search(rf"<{re.escape(tag)}(?:\s[^<>]{{0,2000}})?>", text)
    return text[match.end() :].partition(f"</{tag}>")[0] if match else None


def is_wrapped(text: str) -> bool:
    """Says whether the text is one element, with no words after it."""
    tag = opening_tag(text)
    return bool(tag) and text.rstrip().endswith(f"</{tag}>")


def plan_heading(prompt: str) -> str | None:
    """Returns the plan's heading, or else its first line, for a prompt that only asks to carry out a plan."""
    if not (asked := _PLAN.match(prompt)):
        return None
    first_line = prompt[asked.end() :].lstrip().partition("\n")[0]
    heading = _HEADING.match(first_line) or _TITLE.search(prompt[:_TITLE_WITHIN])
    return (heading[1] if heading else first_line).strip() or None
