"""The tags in which clients wrap their own text, in messages that have the role of a person."""

import re

_OPENING = re.compile(r"\s*<([A-Za-z_][\w-]{0,60})(\s[^<>]{0,2000})?>")
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)=(?:"([^"]*)"|'([^']*)'|(\S+))""")


def opening_tag(text: str) -> str:
    """The name of the tag that the text begins with, whatever its attributes; empty if there is none."""
    match = _OPENING.match(text)
    return match[1] if match else ""


def attributes(text: str) -> dict[str, str]:
    """Those of the tag that the text begins with."""
    match = _OPENING.match(text)
    return {name: "".join(value) for name, *value in _ATTRIBUTE.findall(match[2] or "")} if match else {}


def tagged(text: str, tag: str) -> str | None:
    """The text within the first such tag, or up to the end where it is not closed."""
    match = re.search(rf"<{re.escape(tag)}(?:\s[^<>]{{0,2000}})?>", text)
    return text[match.end() :].partition(f"</{tag}>")[0] if match else None


def is_wrapped(text: str) -> bool:
    """Whether the text is one element, with no words after it."""
    tag = opening_tag(text)
    return bool(tag) and text.rstrip().endswith(f"</{tag}>")
