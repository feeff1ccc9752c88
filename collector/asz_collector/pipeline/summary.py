"""A session's row in the index."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection

from asz_agent.attributes import REPOSITORY
from asz_assembler.model import TalkKind
from asz_assembler.records import MAIN, Ref, SessionFacts, StreamKind
from asz_assembler.structure import Structure
from asz_collector.core.clock import is_plausible
from asz_collector.core.sources import Source
from asz_collector.dialects.kit.markup import plan_heading
from asz_collector.evidence import filed
from asz_collector.projections.base import Subject
from asz_collector.projections.texts import Texts
from asz_collector.projections.worktrees import split_worktree
from asz_collector.store.bodies import encode

TITLE_LENGTH = 160
TITLE_CANDIDATES = 8

_BARE_COMMAND = re.compile(r"/[\w:-]+")


class Summary:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._shortened: dict[Ref, str | None] = {}

    def columns(self, connection: Connection, texts: Texts, sources: Iterable[Source], now: int) -> dict[str, Any]:
        structure = self._subject.structure
        started, last_activity = self._span(connection, now)
        return {
            "runtime": self._subject.name.runtime,
            "native_id": self._subject.name.id,
            "title": self._title(texts),
            "project": project_of(structure.facts),
            "host": host_of(sources),
            "started": started,
            "last_activity": last_activity,
            "listed": has_prompt_or_child(structure),
            "streams": len(structure.streams),
            "segments": len(structure.segments),
            "open_references": len(structure.open_references),
            "changed_at": now,
            "body": encode(structure.facts),
        } | self._subject.columns

    def _title(self, texts: Texts) -> str | None:
        structure = self._subject.structure
        if structure.facts.title:
            return shorten(structure.facts.title)
        bare_command = None
        for prompt in itertools.islice(prompts(structure), TITLE_CANDIDATES):
            if prompt not in self._shortened:
                text = texts.of(prompt) or ""
                self._shortened[prompt] = shorten(plan_heading(text) or text)
            if (title := self._shortened[prompt]) and not _BARE_COMMAND.fullmatch(title):
                return title
            bare_command = bare_command or title
        return bare_command

    def _span(self, connection: Connection, now: int) -> tuple[int | None, int]:
        """Returns the start and the last activity. An implausible time of a step decides neither."""
        structure = self._subject.structure
        timed = [it for it in structure.streams.values() if it.started is not None]
        # A warm-up can come days before the work.
        streams, stated = [it for it in timed if it.kind is not StreamKind.AUXILIARY] or timed, structure.facts.started
        started = (
            min((it.started for it in streams if it.started is not None), default=None) if stated is None else stated
        )
        ends = [it for it in (started, *(stream.ended for stream in streams)) if it is not None]
        if all(is_plausible(it, now) for it in ends):
            return started, max(ends, default=0)
        times = [
            it for it in (*ends, *(step.time for step in structure.steps.values())) if it and is_plausible(it, now)
        ]
        if times:
            return started if started in times else min(times), max(times)
        modified = filed.last_modified(connection, self._subject.key)
        return None, min(modified, now) if is_plausible(modified, now) else now


def project_of(facts: SessionFacts) -> str | None:
    if repository := min((value for key, value in facts.attributes if key == REPOSITORY), default=None):
        return repository
    path = facts.repository or facts.cwd
    return path and (split_worktree(path)[0].rstrip("/\\") or path)


def host_of(sources: Iterable[Source]) -> str | None:
    return min((source.host for source in sources if source.host), default=None)


def prompts(structure: Structure) -> Iterator[Ref]:
    """Yields the prompts that could be the title. Inherited ones come last, so a fork is not named after its parent."""
    for inherited in (False, True):
        for number in range(structure.streams[MAIN].talks):
            talk = structure.talks[MAIN, number]
            if talk.kind is TalkKind.PROMPT and talk.input is not None and talk.inherited == inherited:
                yield talk.input
    if not any(
        talk.kind is TalkKind.PROMPT and talk.input for (name, _), talk in structure.talks.items() if name == MAIN
    ):
        children = (name for name, it in structure.streams.items() if it.kind is StreamKind.CHILD and it.talks)
        if (first := min(children, default=None)) and (asked := structure.talks[first, 0].input):
            yield asked


def has_prompt_or_child(structure: Structure) -> bool:
    talks = (structure.talks[MAIN, number] for number in range(structure.streams[MAIN].talks))
    return any(talk.kind is TalkKind.PROMPT for talk in talks) or any(
        stream.kind is StreamKind.CHILD for stream in structure.streams.values()
    )


def shorten(text: str | None) -> str | None:
    line = " ".join((text or "")[: 4 * TITLE_LENGTH].replace("\x00", " ").split())
    return (line if len(line) <= TITLE_LENGTH else line[: TITLE_LENGTH - 1] + "…") or None
