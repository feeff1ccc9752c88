"""The runs behind a figure of an app: those of its Talks, or of one node, tool or model."""

from functools import partial

from sqlalchemy import select

from asz_assembler.model import Step, Talk
from asz_collector.core.clock import rfc3339
from asz_collector.core.figures import one_line
from asz_collector.features.apps.figures import of_app
from asz_collector.features.apps.types import AppRun, AppRuns, RunListing
from asz_collector.projections.causes import MESSAGE_CHARACTERS, cause_of
from asz_collector.projections.timings import RunKind
from asz_collector.projections.verdicts import FailureKind, origin_of_crash
from asz_collector.queries.lookup import Session, SessionCache, link_ids
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.timings import selected_runs
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, talks
from asz_collector.store.schema.timings import timings
from asz_collector.store.sql import AnyRow

TRACEBACK_CHARACTERS = 8000
LAST_ERRORS = 20  # How many of a Talk's errors are read to find where it crashed.


def list_runs(view: View, app: str, filters: Filters, listing: RunListing, paging: Paging) -> AppRuns:
    filters, column = of_app(filters, app), timings.c
    conditions = selected_runs(view, filters, RunKind(listing.kind), Period.of(filters))
    if listing.name is not None:
        conditions.append(column.name == listing.name)
    first = {"slowest": [column.duration_ms.desc().nulls_last()], "failed": [column.failed.desc()], "newest": []}
    query = select(timings).where(*conditions).order_by(*first[listing.sort], column.time.desc(), *timings.primary_key)
    rows = view.connection.execute(query.offset(paging.skipped).limit(paging.size + 1)).all()
    page, following = paging.page(rows)
    opened = SessionCache(view)
    links = link_ids(view, {opened.of(row).row for row in page})
    return {
        "runs": [_run(session := opened.of(row), links[session.key], row) for row in page],
        "next": following,
    }


def _run(session: Session, link_id: str, row: AnyRow) -> AppRun:
    place = session.owns(talks), talks.c.stream == row.stream, talks.c.number == row.talk
    talk = bodies.decode(Talk, session.view.connection.execute(select(talks.c.body).where(*place)).scalar_one())
    is_talk = row.kind == RunKind.TALK
    failed = None
    if row.failed:
        failed = _failed_step(session, row.stream, talk) if is_talk else bodies.decode(Step, session.step(row.id).body)
    ref = failed and (failed.result if failed.request else failed.content)
    traceback = session.evidence.content(ref).traceback if ref else None
    error = _error(session, failed) if failed else None
    return {
        "session_id": session.row.native_id,
        "link_id": link_id,
        "talk": talk.id,
        "step": failed.id if failed else None if is_talk else row.id,
        "name": (failed.node or failed.name if is_talk and failed else row.name) or None,
        "version": row.app_version or None,
        "time": rfc3339(row.time) if row.time >= 0 else None,
        "duration_ms": row.duration_ms,
        "failed": row.failed,
        "retry": row.retry,
        "input": one_line(session.evidence.text(talk.input), MESSAGE_CHARACTERS),
        "error": one_line(error, MESSAGE_CHARACTERS),
        "traceback": traceback[-TRACEBACK_CHARACTERS:] if traceback else None,
    }


def _failed_step(session: Session, stream: str, talk: Talk) -> Step | None:
    within = steps.c.stream == stream, steps.c.number.between(talk.first_seq, talk.last_seq)
    query = select(steps.c.body).where(session.owns(steps), *within, steps.c.talk == talk.ordinal, steps.c.failed)
    latest = session.view.connection.scalars(query.order_by(steps.c.number.desc()).limit(LAST_ERRORS)).all()
    errors = [bodies.decode(Step, body) for body in reversed(latest)]
    return origin_of_crash(errors, partial(_error, session)) if errors else None


def _error(session: Session, step: Step) -> str:
    return cause_of(step, FailureKind.NODE, session.evidence.content).line
