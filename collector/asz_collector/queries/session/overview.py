"""Views over all of one session's steps: the time axis, the files that it changed, and the steps behind a number."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from sqlalchemy import ColumnElement, func, literal, select, tuple_

from asz_assembler.model import Relation, RelationKind, Step, StepKind
from asz_assembler.records import Category
from asz_collector.projections import tallies, totals
from asz_collector.queries import attributes
from asz_collector.queries.findings import session_findings
from asz_collector.queries.lookup import OF_STEPS, Session
from asz_collector.queries.parameters import Filters, Number, Paging
from asz_collector.queries.session.parameters import StepListing
from asz_collector.queries.session.structure import describe_relation, describe_streams, objects
from asz_collector.queries.talks import describe_step
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import relations, steps
from asz_collector.store.sql import AnyRow

PREVIEW_CHARACTERS = 300
TIMELINE_COLUMNS = ("id", "kind", "time", "result_time", "name", "failed", "context_tokens", "duration_ms")
# Parts of a model call, which stands for them on the axis.
_NOT_DRAWN = (StepKind.TEXT.value, StepKind.THINKING.value)


def timeline(session: Session) -> Json:
    """Returns the time axis. A lane's steps are rows of `columns`, with times in milliseconds since 1970."""
    lanes = defaultdict(list)
    drawn = steps.c.kind.not_in(_NOT_DRAWN), steps.c.time.is_not(None), ~steps.c.inherited
    failed_ids = set(session.view.connection.scalars(select(steps.c.id).where(session.owns(steps), steps.c.failed)))
    for stream, step in _steps(session, *drawn):
        context = totals.context_tokens(step.usage) if step.usage else None
        failed = step.id in failed_ids
        lanes[stream].append(
            (step.id, step.kind, step.time, step.result_time, step.name, failed, context, step.duration_ms)
        )
    failures = select(*steps.c["id", "stream", "number", "time"]).where(session.owns(steps), steps.c.failed)
    failures = failures.where(~steps.c.inherited).order_by(func.coalesce(steps.c.time, 0), *steps.primary_key)
    links = (
        it for it in objects(session, relations, Relation) if it.kind in (RelationKind.STARTS, RelationKind.REPORTS)
    )
    return {
        "columns": TIMELINE_COLUMNS,
        "lanes": [
            {**{name: it[name] for name in ("id", "kind", "label", "role", "parent")}, "steps": lanes[it["id"]]}
            for it in describe_streams(session)
        ],
        "links": [{**describe_relation(it), "evidence": None} for it in links],
        "findings": session_findings(session),
        "failures": [row._asdict() for row in session.view.connection.execute(failures)],
    }


def changed_files(session: Session) -> Json:
    """Lists the files that successful edits and writes changed. What a shell command changed is not recorded."""
    files = defaultdict(list)
    for _, step in _steps(session, steps.c.kind == StepKind.TOOL.value, ~steps.c.inherited):
        if step.request and step.request.category in (Category.EDIT, Category.WRITE) and step.went_through:
            for path in step.request.paths:
                files[path].append(step.id)
    return {"files": [{"path": path, "steps": ids} for path, ids in sorted(files.items())]}


def list_steps(session: Session, listing: StepListing, filters: Filters, paging: Paging) -> Json:
    """Lists the steps that totals with the same filters count, with the start of their text."""
    rows = list(islice(_matching(session, listing, filters, paging.position(tuple[str, Number])), paging.size + 1))
    page, following = paging.page(rows, lambda last: (last.stream, last.number))
    return {"steps": [describe_step(session, row, PREVIEW_CHARACTERS) for row in page], "next": following}


def _steps(session: Session, *where: ColumnElement[bool]) -> Iterator[tuple[str, Step]]:
    query = select(steps.c.stream, steps.c.body).where(session.owns(steps), *where).order_by(*steps.primary_key)
    return ((stream, bodies.decode(Step, body)) for stream, body in session.view.connection.execute(query).all())


def _matching(
    session: Session, listing: StepListing, filters: Filters, after: tuple[str, int] | None
) -> Iterator[AnyRow]:
    conditions = [session.owns(steps), ~steps.c.inherited, *attributes.conditions(filters.values("attr"), steps)]
    conditions += [steps.c.stream == listing.stream] if listing.stream else []
    conditions += [steps.c.kind == listing.kind.value] if listing.kind else []
    conditions += [steps.c.failed] if listing.failed else []
    conditions += [] if (since := filters.since_ms) is None else [steps.c.time >= since]
    conditions += [] if (until := filters.until_ms) is None else [steps.c.time < until]
    conditions += [tuple_(steps.c.stream, steps.c.number) > tuple_(*map(literal, after))] if after else []
    for row in session.view.connection.execute(select(steps).where(*conditions).order_by(*steps.primary_key)).all():
        bucket = tallies.stored_step_share(row).bucket
        if all(filters.allows(name, getattr(bucket, name)) for name in OF_STEPS):
            yield row
