"""Summarises a collapsed Talk: what the person typed in it, its files and commits, and its sub-agents."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import func, select

from asz_assembler.model import Step, StepKind
from asz_assembler.records import MAIN, Category, Refuser
from asz_collector.core import counters
from asz_collector.queries.lookup import Session
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, talks
from asz_collector.store.schema.work import commits, edits
from asz_collector.store.sql import select_in

TalkPlace = tuple[str, int]  # A stream, and the number of a Talk in it.


class Typed(NamedTuple):
    step: str
    kind: str  # "message", "refusal" or "answer".
    text: str


class Stories:
    """Summarises the Talks of one session, given its streams and relations as the API describes them."""

    def __init__(self, session: Session, streams: Mapping[str, Json], relations: Iterable[Json]) -> None:
        self._session, self._streams = session, streams
        self._calls = {
            it["to"]["id"]: it["from"]["id"]
            for it in relations
            if it["kind"] == "starts" and it["from"] and it["to"] and streams.get(it["to"]["id"], {}).get("parent")
        }

    def of(self, talk: Json) -> Json:
        """Summarises a Talk. Its files, commits and `whole` totals include the work of its sub-agents."""
        place = talk["stream"], talk["number"]
        children = self._children[place]
        below = {place, *((stream, None) for stream in self._descendants(children))}
        return {
            "typed": list(self._typed(talk)),
            "files": sorted({path for it in below for path in self._paths[it]}),
            "commits": sum(self._commits[it] for it in below),
            "children": children,
            "children_totals": _added(it["rolled_up"] for it in children),
            "whole": _added([talk["totals"], *(it["rolled_up"] for it in children)]),
        }

    def cost_outside_talks(self, whole: float | None) -> float:
        """Returns the cost that belongs to no Talk, such as that of a sub-agent which no known call started."""
        own = select(func.sum(talks.c.cost)).where(self._session.owns(talks), talks.c.stream == MAIN)
        children = (child for (stream, _), found in self._children.items() if stream == MAIN for child in found)
        in_talks = int(self._session.view.connection.scalar(own) or 0) / counters.NANO
        return float((whole or 0) - in_talks - sum(it["rolled_up"]["cost_usd"] or 0 for it in children))

    @cached_property
    def _children(self) -> defaultdict[TalkPlace, list[Json]]:
        found: defaultdict[TalkPlace, list[Json]] = defaultdict(list)
        query = select(*steps.c["id", "stream", "talk"]).where(self._session.owns(steps))
        rows = select_in(
            self._session.view.connection, lambda some: query.where(steps.c.id.in_(some)), set(self._calls.values())
        )
        places = {row.id: (row.stream, row.talk) for row in rows}
        for stream in self._streams.values():
            if place := places.get(self._calls.get(stream["id"])):
                found[place].append(stream)
        return found

    def _descendants(self, children: list[Json]) -> set[str]:
        found, level = set[str](), {it["id"] for it in children}
        while level:
            found |= level
            level = {name for name, it in self._streams.items() if it["parent"] in level} - found
        return found

    @cached_property
    def _paths(self) -> defaultdict[tuple[str, int | None], set[str]]:
        """The edited paths by stream and Talk. Under the Talk number None are those of the whole stream."""
        found = defaultdict(set)
        query = select(*edits.c["stream", "talk", "path"]).where(self._session.owns(edits)).distinct()
        for row in self._session.view.connection.execute(query):
            for talk in (row.talk, None):
                found[row.stream, talk].add(row.path)
        return found

    @cached_property
    def _commits(self) -> Counter[tuple[str, int | None]]:
        query = select(*commits.c["stream", "talk"]).where(self._session.owns(commits), ~commits.c.is_pull_request)
        return Counter(
            (row.stream, it) for row in self._session.view.connection.execute(query) for it in (row.talk, None)
        )

    def _typed(self, talk: Json) -> Iterator[Typed]:
        """Yields what the person typed in the Talk after the prompt itself."""
        query = select(steps.c.body).where(
            self._session.owns(steps),
            steps.c.stream == talk["stream"],
            steps.c.number.between(talk["first_step"], talk["last_step"]),
            steps.c.talk == talk["number"],
            steps.c.kind.in_([StepKind.INPUT, StepKind.COMMAND, StepKind.TOOL, StepKind.AGENT_CALL]),
        )
        for body in self._session.view.connection.scalars(query.order_by(steps.c.number)).all():
            step = bodies.decode(Step, body)
            if step.kind in (StepKind.INPUT, StepKind.COMMAND):
                kind, ref = "message", step.content if step.content != talk["input_ref"] else None
            elif step.refusal:
                kind, ref = "refusal", step.refusal.reason if step.refusal.by is Refuser.PERSON else None
            else:
                kind, ref = (
                    "answer",
                    step.result if step.request and step.request.category is Category.QUESTION else None,
                )
            if ref and (text := self._session.evidence.text(ref)):
                yield Typed(step.id, kind, text)


def _added(sums: Iterable[Mapping[str, Any]]) -> Json:
    """Adds up totals. If no part of the cost is known, it stays unknown."""
    parts = list(sums)
    added: Json = {name: sum(it[name] or 0 for it in parts) for name in counters.COUNTERS if name != "cost"}
    cost = sum(it["cost_usd"] or 0 for it in parts)
    return {**added, "cost_usd": None if not cost and any(it["cost_usd"] is None for it in parts) else cost}
