"""Finds steps by their words, or Talks by their meaning. Snippets are cut from the evidence."""

import functools
from collections.abc import Iterator
from heapq import merge
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, exists, func, select

from asz_assembler.model import Step, StepKind
from asz_collector.core.clock import CLOCK_SKEW_MS, now_ms, rfc3339
from asz_collector.core.counters import quarter
from asz_collector.core.errors import BadRequest
from asz_collector.features.search import annotation_hits, meaning, suggestions
from asz_collector.features.search.snippets import Cutter, Snippet
from asz_collector.features.search.types import Hits, Search, SearchHit
from asz_collector.projections.texts import searchable_refs
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import OF_STEPS, Session, SessionCache, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.index import terms
from asz_collector.store.index.base import Match, SearchFilter, newest_first
from asz_collector.store.index.terms import ParsedQuery
from asz_collector.store.index.words import mark
from asz_collector.store.schema.base import of_bound_session, same_session
from asz_collector.store.schema.structure import rollups, sessions, steps, talks
from asz_collector.store.sql import AnyRow

WITHOUT_TEXT = (StepKind.MODEL_CALL, StepKind.INJECTED, StepKind.BOUNDARY)

# Built once, since that takes longer than running them.
_STEP = (
    select(steps, talks.c.id.label("talk_id"))
    .outerjoin(
        talks, same_session(talks, steps) & (talks.c.stream == steps.c.stream) & (talks.c.number == steps.c.talk)
    )
    .where(of_bound_session(steps), steps.c.id == bindparam("step"))
)
_CALL_FROM = (
    select(steps.c.body)
    .where(of_bound_session(steps), steps.c.stream == bindparam("stream"), steps.c.number >= bindparam("number"))
    .where(steps.c.kind == StepKind.MODEL_CALL.value)
    .order_by(steps.c.number)
    .limit(1)
)


class Hit(NamedTuple):
    match: Match
    session: Session
    row: AnyRow
    step: Step

    def texts(self) -> Iterator[tuple[str, bool]]:
        """Yields each text, and whether it is part of the step's result."""
        for ref in searchable_refs(self.step):
            if text := self.session.evidence.text(ref):
                yield text, ref not in (self.step.content, self.step.ran)
        yield from ((text, False) for text in annotation_hits.texts(self.session, self.step.id))


def parsed(query: Search) -> ParsedQuery:
    without = query.without if isinstance(query.without, str) else " ".join(query.without or ())
    return ParsedQuery(terms.parse(query.q), not query.any, terms.parse(without))


def search(view: View, query: Search, filters: Filters, paging: Paging) -> Hits:
    if not query.q.strip() and (not query.failed or query.without or query.mode == "meaning"):
        raise BadRequest("q: give some text to search for")
    finder, wanted = Finder(view, query, filters), parsed(query)
    by_meaning = query.mode == "meaning"
    if by_meaning and query.without:
        raise BadRequest("without: a search by meaning cannot exclude words")
    if by_meaning or (query.sort == "relevance" and wanted.terms):
        ranked = finder.closest(query.q) if by_meaning else finder.best(wanted)
        skipped = paging.skipped
        hits = list(islice(ranked, skipped, skipped + paging.size + 1))
        page, following = paging.page(hits)
    else:
        before = paging.position(tuple[Number, str, Number, str])
        hits = list(islice(finder.newest(wanted, before and Match(*before)), paging.size + 1))
        page, following = paging.page(hits, lambda last: last.match)
    cutter = Cutter(() if by_meaning else wanted.terms)
    found = Hits(hits=describe(view, [(it, *_snippet(it, cutter)) for it in page]), next=following, suggestions=[])
    if by_meaning:
        found["indexed"] = meaning.indexed(view)
    elif not hits and not paging.cursor:
        found["suggestions"] = suggestions.suggest(wanted, finder.texts)
    return found


class Finder:
    """Yields the steps that pass a caller's filters. It reads only as many as the caller takes."""

    def __init__(self, view: View, query: Search, filters: Filters) -> None:
        self._view, self._query, self._filters = view, query, filters
        self._sessions = SessionCache(view)
        self._of_sessions = session_conditions(view, filters)[1:]  # The first only says whose they are.
        self._of_sessions += [
            exists().where(same_session(rollups, sessions), rollups.c[name].in_(values))
            for name in OF_STEPS
            if (values := filters.values(name)) and not filters.session
        ]
        marked = {"kind": query.kinds, "tool": filters.values("tool")}
        self._marks = tuple(terms.one_of([mark(name, it) for it in given]) for name, given in marked.items() if given)
        self.within = SearchFilter(self._conditions, filters.since_ms, filters.until_ms)

    def newest(self, wanted: ParsedQuery, before: Match | None = None) -> Iterator[Hit]:
        """Yields hits, newest first.

        Steps that a wrong clock dated in the future come last, or they would always be first.
        """
        within, future = self.within, now_ms() + CLOCK_SKEW_MS
        if not before or before.time < future:
            until = future if within.until is None else min(within.until, future)
            yield from self.hits(self._matches(wanted, within._replace(until=until), before))
            before = None
        later = select(sessions.c.owner).where(self._view.visible(sessions), sessions.c.last_quarter >= quarter(future))
        if self._view.connection.execute(later.limit(1)).first():
            yield from self.hits(self._matches(wanted, within._replace(since=max(within.since or 0, future)), before))

    def _matches(self, wanted: ParsedQuery, within: SearchFilter, before: Match | None) -> Iterator[Match]:
        view = self._view
        if wanted.terms:
            indexed = view.store.search.newest(view.connection, wanted._replace(marks=self._marks), within, before)
            return merge(indexed, annotation_hits.matches(view, wanted, within, before), reverse=True)
        if self._query.q.strip():
            return iter(())
        time = func.coalesce(steps.c.time, 0).label("time")
        failed = select(time, *steps.c["owner", "session"], steps.c.id.label("step")).where(steps.c.failed).subquery()
        return newest_first(view.connection, within.apply(select(failed), failed), before)

    def best(self, wanted: ParsedQuery) -> Iterator[Hit]:
        wanted = wanted._replace(marks=self._marks)
        annotated = dict.fromkeys(annotation_hits.matches(self._view, wanted, self.within))
        indexed = self._view.store.search.best(self._view.connection, wanted, self.within)
        return self.hits(chain(annotated, (it for it in indexed if it not in annotated)))

    def closest(self, text: str) -> Iterator[Hit]:
        seen = set()
        for hit in self.hits(meaning.closest(self._view, text, self.within)):
            if (talk := (hit.session.key, hit.row.talk)) not in seen:
                seen.add(talk)
                yield hit

    def texts(self, wanted: ParsedQuery) -> Iterator[Any]:
        return (functools.partial(_plain_texts, it) for it in self.newest(wanted))

    def hits(self, matches: Iterator[Match]) -> Iterator[Hit]:
        for match, _ in groupby(matches):
            if row := self._view.connection.execute(_STEP, match._asdict()).first():
                hit = Hit(match, self._sessions.of(match), row, bodies.decode(Step, row.body))
                if self._passes(hit):
                    yield hit

    def _conditions(self, found: Any) -> list[ColumnElement[bool]]:
        conditions = [self._view.visible(found)]
        if self._of_sessions:
            conditions.append(exists().where(same_session(sessions, found), *self._of_sessions))
        of_step: list[ColumnElement[bool]] = [steps.c.kind.in_(kinds)] if (kinds := self._query.kinds) else []
        of_step += [steps.c.failed] if self._query.failed else []
        if of_step:
            conditions.append(exists().where(same_session(steps, found), steps.c.id == found.c.step, *of_step))
        return conditions

    def _passes(self, hit: Hit) -> bool:
        filters, step = self._filters, hit.step
        return (
            (not step.inherited or bool(filters.session))
            and filters.allows("tool", step.name)
            and (not filters.branch or filters.allows("branch", step.branch or hit.session.facts.branch))
            and (not filters.model or filters.allows("model", self._model(hit)))
        )

    def _model(self, hit: Hit) -> str | None:
        """Returns the model that wrote the step, or else the one that was called next in its Talk."""
        step = hit.step
        if step.model:
            return step.model
        place = {
            **hit.match._asdict(),
            "stream": hit.row.stream,
            "number": step.seq if step.call is None else step.call,
        }
        body = self._view.connection.scalar(_CALL_FROM, place)
        call = body and bodies.decode(Step, body)
        return call.name if call and call.talk == step.talk else None


def _plain_texts(hit: Hit) -> list[str]:
    return [text for text, _ in hit.texts()]


def _snippet(hit: Hit, cutter: Cutter) -> tuple[Snippet, bool]:
    """Cuts a snippet from the text that has most of the terms. If none has any, it is the start of the last text."""
    best, best_in_result, row = Snippet("", [], 0), False, hit.session.row
    for text, in_result in hit.texts():
        snippet = cutter.cut(text)
        if snippet.terms > best.terms or not best.terms:
            best, best_in_result = snippet, in_result
        if snippet.terms and cutter.is_complete(snippet):
            break
    if not best.terms and (named := cutter.cut(f"{row.title or ''} {row.native_id}")).terms:
        return named, False
    return best, best_in_result


def describe(view: View, found: list[tuple[Hit, Snippet, bool]]) -> list[SearchHit]:
    shown = {hit.session.row for hit, _, _ in found}
    links, titles = link_ids(view, shown), session_labels.titles(view, shown)
    return [
        {
            "session_id": session.row.native_id,
            "link_id": links[session.key],
            "title": titles[session.key],
            "project": session.row.project,
            "runtime": session.row.runtime,
            "stream": row.stream,
            "talk": row.talk_id,
            "step": step.id,
            "kind": step.kind,
            "name": step.name,
            "in_result": in_result,
            "failed": row.failed,
            "time": rfc3339(step.time),
            "snippet": snippet.text,
            "highlights": snippet.highlights,
        }
        for (_, session, row, step), snippet, in_result in found
    ]
