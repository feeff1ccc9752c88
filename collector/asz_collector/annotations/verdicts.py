"""The details that are stored with a judge's verdict, which is a score."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from asz_collector.annotations.storage import Annotation
from asz_collector.store.sql import AnyRow


class Seen(Struct, frozen=True):
    """How much of a session a judge was shown."""

    steps: int = 0
    of_steps: int = 0
    share_of_text: float = 0
    reduction: str | None = None  # The rule by which it was shortened, if it was.


class Details(Struct, frozen=True):
    reason: str | None = None
    cited_steps: tuple[str, ...] = ()
    model: str = ""
    rubric_version: str = ""
    seen: Seen = Seen()
    extent: tuple[int, int] = (0, 0)  # The session's number of steps and last activity when it was judged.

    @classmethod
    def of(cls, annotation: Annotation) -> "Details":
        """Decodes an annotation's details. Those from a bundle can be malformed, and are then empty."""
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(annotation.details or "{}", type=cls)
        return cls()

    def is_stale(self, session: AnyRow) -> bool:
        return any(now > then for now, then in zip(extent_of(session), self.extent, strict=True))


def extent_of(session: AnyRow) -> tuple[int, int]:
    return session.steps, session.last_activity


def author_of(model: str) -> str:
    """Returns the author of a model's verdicts, which is a name that no token can have."""
    return f"judge:{model}"
