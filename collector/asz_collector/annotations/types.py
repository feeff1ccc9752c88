"""What a person can ask to add to a session. It loads without the store."""

import unicodedata
from typing import Annotated, Literal

from msgspec import Meta, Struct

Kind = Literal["title", "star", "tag", "note", "score"]
Value = str | float | bool | None


class Draft(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: Annotated[Kind, Meta(description="The kind of annotation.")]
    name: Annotated[str | None, Meta(description="The name of a tag or a score.")] = None
    value: Annotated[Value, Meta(description="A title, a note, or a score's number or label.")] = None
    step: Annotated[str | None, Meta(description="The step to annotate, instead of the whole session.")] = None


def one_line(text: str) -> str:
    """Normalises accents and spaces, so that names which look the same are the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())
