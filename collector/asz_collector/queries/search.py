"""Full-text search, newest first. Snippets are cut from the evidence."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import bindparam, literal, select, tuple_

from asz_assembler.model import Step, StepKind
from asz_assembler.records import Ref
from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.projections.texts import searchable_refs
from asz_collector.queries.lookup import Session, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging, cursor_at
from asz_collector.queries.view import Json, View
from asz_collector.store import bodies, search_text
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.search import documents
from asz_collector.store.schema.structure import sessions, steps, talks
from asz_collector.store.search_text import Term
from asz_collector.store.sql import AnyRow

SNIPPET_BEFORE = 60
SNIPPET_LENGTH = 220
MAX_CANDIDATES = 20_000

# Built once, since that takes longer than running them.
_SESSION = select(sessions).where(sessions.c.owner == bindparam("owner"), sessions.c.session == bindparam("session"))
_STEP = (
    select(steps, talks.c.id.label("talk_id"))
    .outerjoin(
        talks, same_session(talks, steps) & (talks.c.stream == steps.c.stream) & (talks.c.number == steps.c.talk)
    )
    .where(
        steps.c.owner == bindparam("owner"), steps.c.session == bindparam("session"), steps.c.id == bindparam("step")
    )
)


class HitPaging(Paging, frozen=True, kw_only=True):
    """A hit's snippet is cut from the evidence, so a page of them is shorter."""

    limit: Annotated[int, Meta(ge=1)] = 20


class Search(Struct, frozen=True, kw_only=True):
    q: str = ""
    kind: StepKind | None = None
    failed: bool = False


class _Hit(Struct):
    document: AnyRow
    row: AnyRow
    step: Step
    ref: Ref


def search(view: View, query: Search, filters: Filters, paging: Paging) -> Json:
    if not query.q.strip():
        raise BadRequest("q: give some text to search for")
    terms = search_text.parse(query.q)
    hits = list(islice(_hits(view, terms, query, filters, paging), paging.size + 1)) if terms else []
    page = hits[: paging.size]
    found = {
        key: Session(view, view.connection.execute(_SESSION, key._asdict()).one())
        for key in {_key(hit) for hit in page}
    }
    links, pattern = link_ids(view, (it.row for it in found.values())), _pattern(terms)
    return {
        "hits": [_describe(hit, found[_key(hit)], links[_key(hit)], pattern) for hit in page],
        "next": cursor_at((page[-1].document.time, page[-1].document.id)) if len(hits) > len(page) else None,
    }


def _hits(view: View, terms: Sequence[Term], query: Search, filters: Filters, paging: Paging) -> Iterator[_Hit]:
    """Sorts the matches by their small rows alone, and looks at steps only as far as a page needs."""
    matches = view.store.search.documents_with(terms).where(view.visible(documents))
    if len(conditions := session_conditions(view, filters)) > 1:
        matches = matches.join(sessions, same_session(sessions, documents)).where(*conditions)
    if (since := filters.since_ms) is not None:
        matches = matches.where(documents.c.time >= since)
    if (until := filters.until_ms) is not None:
        matches = matches.where(documents.c.time < until)
    after, size, seen = paging.position(tuple[Number, Number]), 2 * paging.size + 10, set()
    while True:
        batch = (
            matches.where(tuple_(documents.c.time, documents.c.id) < tuple_(*map(literal, after))) if after else matches
        )
        found = view.connection.execute(
            batch.order_by(documents.c.time.desc(), documents.c.id.desc()).limit(size)
        ).all()
        for document in found:
            key = SessionKey(document.owner, document.session)
            hit = None if (key, document.step) in seen else _current(view, key, document)
            if hit and _passes(hit, query, filters):
                seen.add((key, document.step))
                yield hit
        if len(found) < size:
            return
        after, size = (found[-1].time, found[-1].id), min(size * 8, MAX_CANDIDATES)


def _current(view: View, key: SessionKey, document: AnyRow) -> _Hit | None:
    """A document outlives its step, or the step's use of that text."""
    row = view.connection.execute(_STEP, {**key._asdict(), "step": document.step}).first()
    if row is None:
        return None
    step, ref = bodies.decode(Step, row.body), bodies.decode(Ref, document.ref)
    return _Hit(document, row, step, ref) if ref in searchable_refs(step) else None


def _passes(hit: _Hit, query: Search, filters: Filters) -> bool:
    step = hit.step
    return (
        (not step.inherited or filters.session is not None)
        and query.kind in (None, step.kind)
        and (hit.row.failed or not query.failed)
        and filters.allows("tool", step.name)
    )


def _key(hit: _Hit) -> SessionKey:
    return SessionKey(hit.document.owner, hit.document.session)


def _describe(hit: _Hit, session: Session, link_id: str, pattern: re.Pattern[str]) -> Json:
    step, stream = hit.step, hit.row.stream
    snippet, highlights = _snippet(session.evidence.text(hit.ref) or "", pattern)
    return {
        "session_id": session.row.native_id,
        "link_id": link_id,
        "title": session.row.title,
        "project": session.row.project,
        "runtime": session.row.runtime,
        "stream": stream,
        "talk": hit.row.talk_id,
        "step": step.id,
        "kind": step.kind,
        "name": step.name,
        "in_result": hit.ref != step.content,
        "failed": hit.row.failed,
        "time": rfc3339(step.time),
        "snippet": snippet,
        "highlights": highlights,
    }


def _pattern(terms: Sequence[Term]) -> re.Pattern[str]:
    """Finds the terms in folded text, as whole words where the script has spaces."""
    phrases = (r"[\W_]{0,40}".join(map(re.escape, re.findall(r"[^\W_]+", _fold(term.typed)))) for term in terms)
    return re.compile("|".join(_as_words(phrase) for phrase in phrases if phrase) or "(?!)")


def _as_words(phrase: str) -> str:
    # The check follows the first letter, so that the search can still skip ahead to that letter.
    start = f"{phrase[0]}(?<![a-z0-9].)" if phrase[0].isascii() else phrase[0]
    return start + phrase[1:] + ("(?![a-z0-9])" if phrase[-1].isascii() else "")


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        folded = self[code] = unicodedata.normalize("NFD", chr(code).lower())[0]
        return folded


_FOLDING = _Folding()
_ALPHABETS = re.compile("[\x80-\u1fff]+")


def _fold(text: str) -> str:
    """Lower case with no accents, character for character, so that positions stay true."""
    return (text if text.isascii() else _ALPHABETS.sub(lambda run: run[0].translate(_FOLDING), text)).lower()


def _snippet(text: str, pattern: re.Pattern[str]) -> tuple[str, list[tuple[int, int]]]:
    """The text around the first match, and where the matches are in it, in code points."""
    text = search_text.without_colours(text)
    first = pattern.search(_fold(text))
    start = max(first.start() - SNIPPET_BEFORE, 0) if first else 0
    cut = " ".join(text[start : start + SNIPPET_LENGTH].split())
    snippet = "…" * (start > 0) + cut + "…" * (start + SNIPPET_LENGTH < len(text))
    return snippet, [match.span() for match in pattern.finditer(_fold(snippet))]
