"""Reads the texts of a session's steps for the projections."""

from collections.abc import Iterator, Mapping

from sqlalchemy import Connection

from asz_agent.logs import log
from asz_assembler.model import Step, StepKind
from asz_assembler.records import Location, Ref
from asz_collector.core.errors import StoreError
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Content
from asz_collector.dialects.contents import EvidenceReader
from asz_collector.dialects.without_text import content_of


def searchable_refs(step: Step) -> Iterator[Ref]:
    """Yields a step's texts, except injected context: that repeats in every session, and would bury real hits."""
    if step.kind is not StepKind.INJECTED:
        if step.content is not None:
            yield step.content
        if step.result is not None:
            yield step.result
        yield from step.attachments
        if step.refusal and step.refusal.reason is not None:
            yield step.refusal.reason
        if step.ran is not None:
            yield step.ran
        yield from (score.explanation for score in step.scores if score.explanation)


class Texts:
    """Takes text from the units just read where it can, and otherwise from the store."""

    def __init__(
        self,
        connection: Connection,
        owner: str,
        runtime: str,
        fresh: Mapping[Location, tuple[Source, Unit]] | None = None,
    ) -> None:
        self._stored = EvidenceReader(connection, owner, runtime)
        self._dialect = dialect_for(runtime)
        self._fresh = fresh or {}
        self._kept: dict[Ref, Content | None] = {}

    def of(self, ref: Ref) -> str | None:
        """Returns a text without caching it, since the search index reads every text and runs last."""
        content = self._kept[ref] if ref in self._kept else self._extract(ref)
        return content.text if content else None

    def content(self, ref: Ref) -> Content | None:
        """Returns content and caches it until the round ends, so that the projections extract each text only once."""
        if ref not in self._kept:
            self._kept[ref] = self._extract(ref)
        return self._kept[ref]

    def record(self, location: Location) -> tuple[Source, Unit]:
        return self._fresh.get(location) or (self._stored.source(location.source), self._stored.unit(location))

    def _extract(self, ref: Ref) -> Content | None:
        try:
            fresh = self._fresh.get(ref.location)
            return self._stored.content(ref) if fresh is None else content_of(self._dialect, *fresh, ref.part)
        except StoreError:
            raise
        except Exception as error:
            log.error("cannot extract a text", source=f"{ref.location.source:x}", error=type(error).__name__)
            return None
