"""Names the formats in which one session can be exported."""

from typing import Literal

Format = Literal["html", "markdown", "json", "atif", "bundle"]
Detail = Literal["talks", "work", "full"]
"""How much Markdown holds: prompts and replies; also commands, edits and failures; or all the text."""
FILE_TYPES = {
    "html": ("text/html", ".html"),
    "markdown": ("text/markdown", ".md"),
    "json": ("application/json", ".json"),
    "atif": ("application/json", ".atif.json"),
    "bundle": ("application/octet-stream", ".asz"),
}
