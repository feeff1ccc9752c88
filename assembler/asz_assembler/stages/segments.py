"""Stage 8: form Segments, runs of two or more main Talks with no long pause between them.

Fetching periods are measured in recorded time, so a backfill and a live tail agree.
"""

from collections.abc import Mapping
from typing import NamedTuple

from asz_assembler.model import Relation, RelationKind, Segment, Talk, Target, stable_id
from asz_assembler.records import MAIN, Resolution


class Pacing(NamedTuple):
    idle_gap_ms: int = 600_000
    fetch_period_ms: int = 86_400_000


class _Mark(NamedTuple):
    """The segmenter's state after a Talk."""

    period_start: int | None
    first_talk: int
    started: int | None
    ended: int | None


class Segmenter:
    def __init__(self, pacing: Pacing) -> None:
        self._pacing = pacing
        self._marks: list[_Mark] = []

    def update(self, talks: Mapping[int, Talk], first_changed: int) -> dict[int, Segment | None]:
        """Returns the Segments that may have changed, by their first Talk; None where there is none any more."""
        previous = max(first_changed - 1, 0)
        segments: dict[int, Segment | None] = dict.fromkeys(mark.first_talk for mark in self._marks[previous:])
        del self._marks[first_changed:]
        for ordinal in range(len(self._marks), len(talks)):
            self._marks.append(self._next(talks[ordinal]))
        for ordinal in range(previous, len(talks)):
            _, first, started, ended = self._marks[ordinal]
            if ordinal > first and started is not None and ended is not None:
                segments[first] = Segment(f"s{talks[first].id[1:]}", first, ordinal, started, ended)
        return segments

    def _next(self, talk: Talk) -> _Mark:
        last = self._marks[-1] if self._marks else _Mark(None, 0, None, None)
        if talk.started is None or talk.ended is None:
            return _Mark(last.period_start, talk.ordinal, None, None)
        if last.period_start is None or talk.started - last.period_start >= self._pacing.fetch_period_ms:
            return _Mark(talk.started, talk.ordinal, talk.started, talk.ended)
        if last.ended is None or talk.started - last.ended >= self._pacing.idle_gap_ms:
            return _Mark(last.period_start, talk.ordinal, talk.started, talk.ended)
        return last._replace(ended=max(last.ended, talk.ended))


def membership(talk: Talk, segment: Segment) -> Relation:
    """Builds the relation of a Talk to its Segment.

    It is not stored, since a Segment's bounds say which Talks are in it.
    """
    return Relation(
        stable_id(f"in_segment/{talk.id}"),
        RelationKind.IN_SEGMENT,
        Target("talk", MAIN, talk.id),
        Target("segment", MAIN, segment.id),
        Resolution.STRONG_INFERENCE,
        "its recorded times are within the idle gap of a neighbouring Talk",
        (talk.input.location,) if talk.input else (),
    )
