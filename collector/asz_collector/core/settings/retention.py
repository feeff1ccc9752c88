"""The settings that say how long sessions, and their text, are kept."""

import math
import re
from typing import Annotated

from msgspec import Meta, Struct

from asz_agent.config import Duration

_Name = Annotated[str, Meta(min_length=1)]
_DAYS = {"mo": 30, "y": 365}


class Age(Duration):
    """A duration that can also be in months or years.

    A mistake here removes sessions, so an ambiguous unit is refused.
    """

    @classmethod
    def parse(cls, text: object) -> "Age":
        number, unit = re.fullmatch(r"(?s)([\d.]*) ?(.*)", str(text).strip()).groups()  # type: ignore[union-attr]
        if unit == "M":
            raise ValueError(f"{text!r} is ambiguous: write {number}mo for months or {number}min for minutes")
        try:
            days = _DAYS.get(unit.lower())
            return cls(Duration.parse(f"{number}d") * days if days else Duration.parse(text))
        except ValueError:
            raise ValueError(f"expected an age above zero such as 12h, 90d, 8w, 6mo or 1y, got {text!r}") from None


class AgeOrNever(Age):
    @classmethod
    def parse(cls, text: object) -> "AgeOrNever":
        return cls(math.inf if str(text).strip().lower() == "never" else Age.parse(text))


class RetentionRule(Struct, frozen=True, forbid_unknown_fields=True):
    """A rule for the sessions that match each of `owner`, `team` and `project` that it sets."""

    owner: _Name | None = None
    team: _Name | None = None
    project: _Name | None = None
    remove_after: AgeOrNever | None = None
    drop_text_after: AgeOrNever | None = None

    def __post_init__(self) -> None:
        if self.remove_after is None and self.drop_text_after is None:
            raise ValueError("a rule needs remove_after, drop_text_after or both")
