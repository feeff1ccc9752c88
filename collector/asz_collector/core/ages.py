"""The age after which sessions are removed."""

import re

from asz_agent.config import Duration

_DAYS = {"mo": 30, "y": 365}


class Age(Duration):
    """A duration that can also be in months or years. A slip here removes sessions for good, so none is guessed at."""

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
