"""Two groups of sessions side by side, per session, with intervals so that noise does not read as a change."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import fmean, median
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from asz_collector.core.counters import COUNTERS
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.features.compare import intervals
from asz_collector.features.compare.types import Compared, Sides, Summary, Verdict
from asz_collector.queries import filter_values, label_filters
from asz_collector.queries.arguments import grouped, parse
from asz_collector.queries.lookup import SessionCache, activity_conditions, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session.outline import outline
from asz_collector.queries.session.parameters import Outlining
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.annotations import annotations, evaluations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

CONFIDENCE = 0.95
LISTED_SESSIONS = 200
PAIRED_TALKS = 200
TALK_CHARACTERS = 2000
OFFERED = 30

_COMPARED = ("cost", "tokens", "active_ms", "talks", "llm_calls", "tool_calls", "errors", "tool_rejections")
_INCOMPLETE = "calls_with_incomplete_usage"
_ORIGINS = {"person": "by people", "judge": "a model's opinion", "app": "by the app"}


class _Side(NamedTuple):
    about: Json
    rows: dict[SessionKey, AnyRow]
    values: dict[str, dict[SessionKey, float]]  # By measure.


def compare(view: View, sides: Sides, shared: Filters) -> Json:
    """Sessions count whole. The intervals of the differences hold together, since many measures are looked at."""
    a, b = _side(view, "a", sides.a, shared), _side(view, "b", sides.b, shared)
    keys = [*_COMPARED, "findings", *sorted({*a.values, *b.values} - {*_COMPARED, "findings"})]
    if sides.measure not in (None, *keys):
        raise BadRequest(f"measure: expected one of {', '.join(keys)}")
    varying = sum(len({*a.values[it].values(), *b.values[it].values()}) > 1 for it in keys)
    confidence = 1 - (1 - CONFIDENCE) / max(varying, 1)
    return {
        "a": a.about | _listed(view, a, sides.measure),
        "b": b.about | _listed(view, b, sides.measure),
        "in_both": len(a.rows.keys() & b.rows.keys()),
        "confidence": CONFIDENCE,
        "measures": [_compared(key, a, b, confidence) for key in keys],
        "talks": _paired_talks(view, a, b) if len(a.rows) == len(b.rows) == 1 else None,
    }


def offers(view: View) -> list[str]:
    """Sides that exist: the most used attributes, tags and models."""
    found = [f"attr={it}" for it in label_filters.existing(view, "attr")[:OFFERED]]
    found += [f"{name}={it}" for name in ("tag", "model") for it in filter_values.existing(view, name)[:OFFERED]]
    return [it if len(it.split()) == 1 else f'"{it}"' for it in found]


def _side(view: View, name: str, given: str, shared: Filters) -> _Side:
    own = _filters(name, given, shared)
    filters = filter_values.resolved(view, own)
    conditions = [
        *(it for one in (shared, filters) for it in (*session_conditions(view, one), *activity_conditions(one))),
        *([] if filters.session else [sessions.c.listed]),
    ]
    columns = sessions.c["owner", "session", "runtime", "native_id", "title", "findings", *COUNTERS]
    rows = {SessionKey(*row[:2]): row for row in view.connection.execute(select(*columns).where(*conditions))}
    values: dict[str, dict[SessionKey, float]] = defaultdict(dict)
    for key, row in rows.items():
        sums = row._asdict()
        values["findings"][key] = row.findings
        for it in map(MEASURES.__getitem__, _COMPARED):
            if not any(sums[gap] for gap in it.gaps if gap != _INCOMPLETE):
                values[it.key][key] = it.amount(sums)
    for measure, key, score in _scores(view, conditions):
        values[measure][key] = score
    about = {"given": given, "sessions": len(rows), "notes": list(filter_values.notes(view, own).values())}
    return _Side(about, rows, values)


def _filters(name: str, given: str, shared: Filters) -> Filters:
    lexer = shlex.shlex(given, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        words = [it.partition("=") for it in lexer]
    except ValueError:
        raise BadRequest(f"{name}: a quote is not closed") from None
    pairs = [(key.lower(), value) if equals else ("session", key) for key, equals, value in words]
    known = Filters.__struct_fields__
    if not pairs or not all(key in known and value for key, value in pairs):
        names = ", ".join(it for it in known if it != "tz")
        raise BadRequest(f"{name}: expected a session's id, or NAME=VALUE such as attr=service.version=2, of {names}")
    return parse(Filters, {"tz": shared.tz, **grouped(pairs)})


def _scores(view: View, conditions: Sequence[ColumnElement[bool]]) -> Iterator[tuple[str, SessionKey, float]]:
    """A session's is the mean of those on it and on its steps. People's, a judge's and the app's are never mixed."""
    for table in (annotations, evaluations):
        apart = table.c["origin", "name", "owner", "session"]
        query = select(*apart, func.avg(table.c.number)).where(same_session(table, sessions), *conditions)
        query = query.where(table.c.kind == "score", table.c.number.is_not(None)).group_by(*apart)
        for origin, name, owner, session, score in map(list, view.connection.execute(query)):
            yield f"score:{origin}:{name}", SessionKey(owner, session), score


def _compared(key: str, a: _Side, b: _Side, confidence: float) -> Compared:
    before, after = (list(it.values[key].values()) for it in (a, b))
    interval = intervals.of_difference(before, after, confidence)
    difference = fmean(after) - fmean(before) if before and after else None
    verdict: Verdict = "too few sessions" if interval is None else "no clear change"
    # Equal amounts can differ in their last bits once they are added up.
    if interval and not interval[0] <= 0 <= interval[1] and not math.isclose(fmean(before), fmean(after)):
        verdict = "higher" if interval[0] > 0 else "lower"
    return {
        "key": key,
        "name": _name(key),
        "a": _summary(key, a),
        "b": _summary(key, b),
        "difference": difference,
        "interval": interval,
        "verdict": verdict,
    }


def _name(key: str) -> str:
    if key.startswith("score:"):
        _, origin, name = key.split(":", 2)
        return f"Score {name} ({_ORIGINS.get(origin, origin)})"
    return MEASURES[key].name if key in MEASURES else key.capitalize()


def _summary(key: str, side: _Side) -> Summary:
    values = list(side.values[key].values())
    interval = intervals.of_mean(values, CONFIDENCE)
    can_lack = key in MEASURES and _INCOMPLETE in MEASURES[key].gaps
    return {
        "sessions": len(values),
        "mean": fmean(values) if values else None,
        "median": median(values) if values else None,
        "interval": interval and (max(interval[0], 0) if min(values) >= 0 else interval[0], interval[1]),
        "lower_bound": can_lack and any(getattr(side.rows[it], _INCOMPLETE) for it in side.values[key]),
    }


def _listed(view: View, side: _Side, measure: str | None) -> Json:
    """The sessions behind a figure, the highest first. A lone session is always named."""
    values: dict[SessionKey, Any] = (
        side.values[measure] if measure else dict.fromkeys(side.rows if len(side.rows) == 1 else ())
    )
    keys = sorted(values, key=lambda it: (-(values[it] or 0), it))[:LISTED_SESSIONS]
    links = link_ids(view, (side.rows[it] for it in keys))
    return {
        "members": [
            {
                "session_id": side.rows[it].native_id,
                "link_id": links[it],
                "title": side.rows[it].title,
                "value": values[it],
            }
            for it in keys
        ]
    }


def _paired_talks(view: View, *sides: _Side) -> list[Json]:
    opened = [SessionCache(view).of(key) for it in sides for key in it.rows]
    view.opened.update((it.row.owner, it.row.native_id) for it in opened)
    links = link_ids(view, (it.row for it in opened))
    lines = [
        [
            {**line, "link_id": links[it.key]}
            for line in outline(it, Outlining(), Paging(limit=PAIRED_TALKS), TALK_CHARACTERS)["talks"]
        ]
        for it in opened
    ]
    return [{"a": one, "b": other} for one, other in zip_longest(*lines)]
