"""What injected context says about the skills and instruction files of a thread."""

import re
from collections.abc import Iterator

from asz_collector.dialects.base import SetupItem
from asz_collector.dialects.kit.decoding import label, path_of
from asz_collector.dialects.kit.markup import opening_tag, tagged
from asz_collector.dialects.kit.setup import listed_skills

_AGENTS_MD = re.compile(r"# AGENTS\.md instructions(?: for ([^\r\n]+))?")


def items_in(texts: list[str]) -> Iterator[SetupItem]:
    for text in texts:
        tag = opening_tag(text)
        if tag == "skills_instructions":
            listing = (tagged(text, tag) or "").partition("### Available skills")[2].partition("\n### ")[0]
            yield from listed_skills(listing)
        elif tag == "skill" and (name := label(tagged(text, "name"))):
            yield SetupItem("skill", name, "text", len(text))
        elif instructions_in(text) is not None:
            folder = path_of(heading[1]) if (heading := _AGENTS_MD.match(text)) else None
            yield SetupItem("instructions", f"{folder}/AGENTS.md" if folder else "AGENTS.md", "listed", len(text))


def instructions_in(text: str) -> str | None:
    """Returns the text of the AGENTS.md files that apply to a folder, which Codex joins into one."""
    if _AGENTS_MD.match(text):
        return tagged(text, "INSTRUCTIONS")
    return tagged(text, "user_instructions") if opening_tag(text) == "user_instructions" else None
