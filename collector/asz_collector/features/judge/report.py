"""What the judge has said, how often people agree with it, and what it could not judge."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from sqlalchemy import select

from asz_collector.annotations.storage import Annotation
from asz_collector.annotations.verdicts import Details
from asz_collector.core.keys import SessionKey
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import activity_conditions, link_ids, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.annotations import annotations, judge_tries
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

LISTED = 50

_SESSION = sessions.c["owner", "session", "runtime", "native_id", "title", "steps", "last_activity"]


def report(view: View, filters: Filters) -> Json:
    chosen = *session_conditions(view, filters), *activity_conditions(filters)
    scores = select(*_SESSION, *annotations.c[Annotation._fields]).join(
        annotations, same_session(annotations, sessions)
    )
    scores = scores.where(
        *chosen, annotations.c.kind == "score", annotations.c.step == "", annotations.c.number.is_not(None)
    )
    people, verdicts = defaultdict(list), defaultdict(list)
    for row in view.connection.execute(scores):
        if row.origin == "person":
            people[row.owner, row.session, row.name].append(row.number)
        elif row.origin == "judge":
            details = Details.of(Annotation(*row[len(_SESSION) :]))
            verdicts[row.name, details.rubric_version, details.model].append((row, details.is_stale(row)))
    failed = select(*_SESSION, *judge_tries.c["rubric", "model", "error"]).join(
        judge_tries, same_session(judge_tries, sessions)
    )
    failed = failed.where(*chosen, judge_tries.c.error.is_not(None)).order_by(judge_tries.c.held_until.desc())
    failures = view.connection.execute(failed.limit(LISTED)).all()
    return {
        "rubrics": [
            {"rubric": name, "rubric_version": version, "model": model, **_summary(view, found, people)}
            for (name, version, model), found in sorted(verdicts.items())
        ],
        "failures": [
            {**named, "rubric": row.rubric, "model": row.model, "error": row.error}
            for row, named in zip(failures, _named(view, failures), strict=True)
        ],
    }


def _summary(view: View, found: list[tuple[AnyRow, bool]], people: dict[tuple[str, int, str], list[float]]) -> Json:
    """A stale verdict is of less than the people may have seen, so it is compared with nothing."""
    pairs = [
        (row, it)
        for row, is_stale in found
        if not is_stale
        for it in people.get((row.owner, row.session, row.name), ())
    ]
    differing = [(row, it) for row, it in pairs if it != row.number]
    listed = differing[:LISTED]
    return {
        "verdicts": len(found),
        "stale": sum(is_stale for _, is_stale in found),
        "mean": fmean(row.number for row, _ in found),
        "compared": len(pairs),
        "agreed": len(pairs) - len(differing),
        "mean_difference": fmean(abs(row.number - it) for row, it in pairs) if pairs else None,
        "disagreements": [
            {**named, "judge": row.number, "person": it}
            for (row, it), named in zip(listed, _named(view, [row for row, _ in listed]), strict=True)
        ],
    }


def _named(view: View, rows: Sequence[AnyRow]) -> list[Json]:
    links, titles = link_ids(view, rows), session_labels.titles(view, rows)
    return [
        {"session_id": it.native_id, "link_id": links[key], "title": titles[key]}
        for it in rows
        for key in [SessionKey.in_row(it)]
    ]
