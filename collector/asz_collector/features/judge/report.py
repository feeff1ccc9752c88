"""The judge's verdicts by rubric, how often people agree with them, and the sessions that it could not judge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from sqlalchemy import select

from asz_collector.annotations.storage import Annotation
from asz_collector.annotations.verdicts import Details
from asz_collector.core.keys import SessionKey
from asz_collector.features.judge.types import Disagreement, JudgedSession, JudgeReport, RecordedFailure, RubricSummary
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import activity_conditions, link_ids, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store.schema.annotations import annotations, judge_tries
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

MAX_LISTED = 50

_SESSION = sessions.c["owner", "session", "runtime", "native_id", "title", "steps", "last_activity"]
_SCORES = (
    select(*_SESSION, *annotations.c[Annotation._fields])
    .join(annotations, same_session(annotations, sessions))
    .where(annotations.c.kind == "score", annotations.c.step == "", annotations.c.number.is_not(None))
)
_FAILURES = (
    select(*_SESSION, *judge_tries.c["rubric", "model", "error"])
    .join(judge_tries, same_session(judge_tries, sessions))
    .where(judge_tries.c.error.is_not(None))
    .order_by(judge_tries.c.held_until.desc())
    .limit(MAX_LISTED)
)


class _Group(NamedTuple):
    rubric: str
    version: str
    model: str


def report(view: View, filters: Filters) -> JudgeReport:
    chosen = *session_conditions(view, filters), *activity_conditions(filters)
    by_people, verdicts = defaultdict(list), defaultdict(list)
    for row in view.connection.execute(_SCORES.where(*chosen)):
        if row.origin == "person":
            by_people[SessionKey.in_row(row), row.name].append(row.number)
        elif row.origin == "judge":
            details = Details.of(Annotation.in_row(row))
            verdicts[_Group(row.name, details.rubric_version, details.model)].append(row)
    failures = view.connection.execute(_FAILURES.where(*chosen)).all()
    return {
        "rubrics": [_summary(view, group, verdicts[group], by_people) for group in sorted(verdicts)],
        "failures": [
            RecordedFailure(**session, rubric=row.rubric, model=row.model, error=row.error)
            for row, session in zip(failures, _sessions(view, failures), strict=True)
        ],
    }


def _summary(
    view: View, group: _Group, verdicts: list[AnyRow], by_people: Mapping[tuple[SessionKey, str], list[float]]
) -> RubricSummary:
    """Summarises a rubric.

    A stale verdict covers less of the session than people may have seen, so it is not compared.
    """
    current = [row for row in verdicts if not Details.of(Annotation.in_row(row)).is_stale(row)]
    pairs = [(row, score) for row in current for score in by_people.get((SessionKey.in_row(row), row.name), ())]
    differing = [(row, score) for row, score in pairs if score != row.number]
    listed = differing[:MAX_LISTED]
    return {
        "rubric": group.rubric,
        "rubric_version": group.version,
        "model": group.model,
        "verdicts": len(verdicts),
        "stale": len(verdicts) - len(current),
        "mean": fmean(row.number for row in verdicts),
        "compared": len(pairs),
        "agreed": len(pairs) - len(differing),
        "mean_difference": fmean(abs(row.number - score) for row, score in pairs) if pairs else None,
        "disagreements": [
            Disagreement(**session, judge=row.number, person=score)
            for (row, score), session in zip(listed, _sessions(view, [row for row, _ in listed]), strict=True)
        ],
    }


def _sessions(view: View, rows: Sequence[AnyRow]) -> list[JudgedSession]:
    links, titles = link_ids(view, rows), session_labels.titles(view, rows)
    return [
        {"session_id": row.native_id, "link_id": links[key], "title": titles[key]}
        for row, key in zip(rows, map(SessionKey.in_row, rows), strict=True)
    ]
