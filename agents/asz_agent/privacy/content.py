"""The `content` and `no_content` settings: which sessions are sent without their text."""

import functools
from typing import NamedTuple

from msgspec.structs import replace

from asz_agent.privacy.admission import Admission, Verdict
from asz_agent.privacy.stripping import Stripper
from asz_agent.settings import AgentSettings


class Limits(NamedTuple):
    """Offsets in a source. None means no limit."""

    end: int | None = None  # No record from here on is read.
    text_end: int | None = None  # Records from here on are sent without their text.


class ContentRule:
    def __init__(self, settings: AgentSettings) -> None:
        self._state_dir = settings.state_dir
        self.omits_all = settings.content == "none"  # A collector can also demand it.
        # Text is sent only for the part of a session that would be sent if those projects were excluded.
        self.text_admission = Admission(replace(settings, include=(), exclude=settings.no_content))

    def limits(self, reading: Verdict, text: Verdict) -> Limits:
        """Combines the two verdicts on a source. Neither covers what was added to the file after it was searched."""
        if self.omits_all:
            return Limits(reading.end, text_end=0)
        if text.objection:
            return Limits(reading.end, text_end=text.end or 0)
        return Limits(min((it for it in (reading.end, text.end) if it is not None), default=None))

    @functools.cached_property
    def stripper(self) -> Stripper:
        return Stripper.of_machine(self._state_dir)
