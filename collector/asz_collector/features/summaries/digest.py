"""The work of a period, by project."""

from msgspec.structs import replace
from sqlalchemy import select

from asz_assembler.model import StepKind
from asz_assembler.records import MAIN
from asz_collector.core.clock import rfc3339
from asz_collector.features.code.commits import session_commits
from asz_collector.features.code.files import up_to_now
from asz_collector.features.summaries.brief import changed_files
from asz_collector.features.summaries.types import Digest, Project, Worked
from asz_collector.queries.findings import session_findings
from asz_collector.queries.lookup import Session, activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session import progress
from asz_collector.queries.session.citations import as_prompt, names, steps_of
from asz_collector.queries.stats import stats
from asz_collector.queries.types import Named, Note
from asz_collector.queries.view import View
from asz_collector.store.schema.structure import sessions

DEFAULT_PERIOD = "1d"
MAX_SESSIONS = 100  # The latest are told. The totals are of all.
MAX_ASKED = 10
ASKED_LENGTH = 160


def digest(view: View, filters: Filters) -> Digest:
    """Without `since` or `until`, of the last day."""
    if not (filters.since or filters.until):
        filters = replace(filters, since=DEFAULT_PERIOD)
    until, filters = rfc3339(filters.until_ms), up_to_now(filters)
    query = select(sessions).where(sessions.c.listed, *session_conditions(view, filters), *activity_conditions(filters))
    rows = view.connection.execute(query.order_by(sessions.c.last_activity.desc()).limit(MAX_SESSIONS + 1)).all()
    told = [Session(view, it) for it in rows[:MAX_SESSIONS]][::-1]
    named, totals = names(view, told), stats(view, filters, "project")
    projects = {it["key"]: Project(project=it["key"], totals=it, sessions=[]) for it in totals.pop("groups")}
    for session in told:
        if project := projects.get(session.row.project or None):
            project["sessions"].append(_worked(session, named[session.key], filters))
    return Digest(
        since=rfc3339(filters.since_ms),
        until=until,
        totals=totals,
        projects=list(projects.values()),
        has_more=len(rows) > MAX_SESSIONS,
        qualification="observed",
    )


def _worked(session: Session, name: Named, filters: Filters) -> Worked:
    since, until = filters.since_ms or 0, filters.until_ms or 2**62
    prompts = progress.prompts_of(session)
    asked = [it for it in prompts if not it.inherited and since <= (it.started or 0) < until]
    made = session_commits(session, filters, prompts=False)
    first, last = rfc3339(filters.since_ms) or "", rfc3339(filters.until_ms) or "~"
    found = (
        [it for it in session_findings(session) if first <= (it["time"] or "") < last] if session.row.findings else []
    )
    left_open = []
    if prompts and since <= session.row.last_activity < until:
        kinds = (it for it in StepKind if it not in (StepKind.MODEL_CALL, StepKind.THINKING, StepKind.INJECTED))
        own = [it.step for it in steps_of(session, *kinds) if it.stream == MAIN]
        left_open = progress.left_open(prompts[-1], own, progress.task_list(session, own))
    return Worked(
        **name,
        asked=[as_prompt(session, it, length=ASKED_LENGTH) for it in asked[:MAX_ASKED]],
        asked_left_out=len(asked[MAX_ASKED:]),
        files=changed_files(session, filters),
        commits=made["commits"],
        pull_requests=made["pull_requests"],
        failed=[Note(text=it["message"], step=it["steps"][0]) for it in found],
        left_open=left_open,
    )
