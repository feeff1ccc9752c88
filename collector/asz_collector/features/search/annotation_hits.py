"""Searches annotations. They are few and can change, so they are scanned and have no index."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator

from sqlalchemy import ColumnElement, func, select

from asz_assembler.records import MAIN
from asz_collector.queries.lookup import Session
from asz_collector.queries.view import View
from asz_collector.store.index.base import Match, SearchFilter
from asz_collector.store.index.terms import ParsedQuery, Phrase, Term
from asz_collector.store.index.words import words
from asz_collector.store.schema.annotations import annotations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import steps
from asz_collector.store.sql import AnyRow, select_in

_WRITTEN = select(*annotations.c["owner", "session", "id", "step", "name", "text"]).where(
    annotations.c.kind.in_(["title", "tag", "note", "score"]),
    annotations.c.origin == "person",
    annotations.c.number.is_(None),
)
_earlier = steps.alias("earlier")
_FIRST_OWN = select(func.min(_earlier.c.number)).where(
    same_session(_earlier, annotations), _earlier.c.stream == MAIN, ~_earlier.c.inherited
)
_MATCH = func.coalesce(steps.c.time, 0).label("time"), steps.c.owner, steps.c.session, steps.c.id.label("step")
_PLACED = select(*_MATCH, annotations.c.id).join(annotations, same_session(annotations, steps))
_PLACES = (
    (steps.c.id == annotations.c.step,),
    (
        annotations.c.step == "",
        steps.c.stream == MAIN,
        steps.c.number == _FIRST_OWN.correlate(annotations).scalar_subquery(),
    ),
)


def matches(view: View, wanted: ParsedQuery, within: SearchFilter, before: Match | None = None) -> list[Match]:
    """Returns matches, newest first.

    An annotation of a whole session is found at its first step that is not inherited.
    """
    written = view.connection.execute(_WRITTEN.where(view.visible(annotations)))
    holds = _test_of(wanted)
    chosen = {(it.owner, it.session, it.id) for it in written if holds(_text(it))}
    rows = (row for place in _PLACES for row in _placed(view, within, place, {session for _, session, _ in chosen}))
    found = {Match(it.time, it.owner, it.session, it.step) for it in rows if (it.owner, it.session, it.id) in chosen}
    return sorted((it for it in found if before is None or it < before), reverse=True)


def _placed(
    view: View, within: SearchFilter, place: Iterable[ColumnElement[bool]], sessions: set[int]
) -> Iterator[AnyRow]:
    placed = _PLACED.where(*place).subquery()
    query = within.apply(select(placed), placed).add_columns(placed.c.id)
    return select_in(view.connection, lambda some: query.where(placed.c.session.in_(some)), sessions)


def texts(session: Session, step: str) -> Iterator[str]:
    """Returns the texts of the annotations on the step and on its whole session."""
    session.view.opened.add((session.row.owner, session.row.native_id))
    own = _WRITTEN.where(session.owns(annotations), annotations.c.step.in_([step, ""]))
    return map(_text, session.view.connection.execute(own).all())


def _text(annotation: AnyRow) -> str:
    return f"{annotation.name} {annotation.text}".strip()


def _test_of(wanted: ParsedQuery) -> Callable[[str], bool]:
    terms, without = ([_pattern(it) for it in some] for some in (wanted.terms, wanted.without))
    enough = all if wanted.needs_all else any

    def holds(text: str) -> bool:
        spaced = _spaced(text)
        return enough(it.match(spaced) for it in terms) and not any(it.match(spaced) for it in without)

    return holds


@functools.lru_cache(maxsize=1 << 15)
def _spaced(text: str) -> str:
    """Normalises a text's words. It is cached, because a search that finds nothing tries several similar ones."""
    return f" {' '.join(words(text))} "


def _pattern(term: Term) -> re.Pattern[str]:
    ways = ("".join(f"(?=.*{re.escape(_spelled(phrase))})" for phrase in way) for way in term.ways)
    return re.compile("|".join(ways))


def _spelled(phrase: Phrase) -> str:
    return f" {' '.join(phrase.words)}{'' if phrase.is_prefix else ' '}"
