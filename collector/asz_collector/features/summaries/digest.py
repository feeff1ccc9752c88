"""The work of a period by project, as a stand-up note: what was achieved on each branch, and what is open."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace
from sqlalchemy import select

from asz_assembler.model import StepKind
from asz_assembler.records import MAIN
from asz_collector.core import figures
from asz_collector.core.clock import rfc3339
from asz_collector.features.code.commits import session_commits
from asz_collector.features.code.files import up_to_now
from asz_collector.features.summaries.brief import changed_files
from asz_collector.features.summaries.types import (
    BranchWork,
    Digest,
    MadePullRequest,
    OpenNote,
    Project,
    ScriptedRuns,
    Worked,
)
from asz_collector.queries import test_runs
from asz_collector.queries.findings import session_findings
from asz_collector.queries.lookup import Session, activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session import progress
from asz_collector.queries.session.citations import names, steps_of
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.stats import stats
from asz_collector.queries.totals.types import Stats, StatsGroup
from asz_collector.queries.types import Named, Note
from asz_collector.queries.view import View
from asz_collector.store.schema.structure import sessions

DEFAULT_PERIOD = "1d"
MAX_SESSIONS = 200  # The latest are described. The totals cover all of them.
MAX_ASKED = 10
ASKED_LENGTH = 160
# Where a client does not record who started it, this many sessions with the same single prompt come from a script.
SCRIPTED_REPEATS = 3
PULL_REQUEST_WEIGHT = 3  # In ordering branches, one counts as this many commits.


def digest(view: View, filters: Filters) -> Digest:
    if filters.is_empty:
        filters = replace(filters, since=DEFAULT_PERIOD).pinned(view.now_ms)
    until, filters = rfc3339(filters.until_ms), up_to_now(filters)
    query = select(sessions).where(sessions.c.listed, *session_conditions(view, filters), *activity_conditions(filters))
    active = [Session(view, row) for row in view.connection.execute(query.order_by(sessions.c.last_activity))]
    by_people, by_scripts = _split_scripted(active)
    described = by_people[-MAX_SESSIONS:]
    named = names(view, [*described, *(runs[-1] for runs in by_scripts)])
    worked, scripted = defaultdict(list), defaultdict(list)
    for session in described:
        worked[session.row.project or None].append(_worked(session, named[session.key], filters))
    for runs in by_scripts:
        failed, latest = sum(bool(it.row.failed_talks) for it in runs), named[runs[-1].key]
        scripted[latest["project"] or None].append(
            ScriptedRuns(title=latest["title"], runs=len(runs), failed=failed, link_id=latest["link_id"])
        )
    totals = stats(view, filters, "project")
    return Digest(
        since=rfc3339(filters.since_ms),
        until=until,
        projects=[
            _project(group, worked[group["key"]], scripted[group["key"]], filters) for group in totals.pop("groups")
        ],
        totals=cast(Stats, totals),
        has_more=len(by_people) > MAX_SESSIONS,
        qualification="observed",
    )


def _split_scripted(active: Sequence[Session]) -> tuple[list[Session], list[list[Session]]]:
    """Returns the sessions of people, and those of scripts in groups, the largest first."""

    def kind_of(session: Session) -> tuple[str | None, str]:
        return session.row.project, re.sub(r"\d+", "", session.row.title or "")[:40]

    single = Counter((it.row.project, it.row.title) for it in active if it.row.talks == 1 and it.row.title)
    by_people, groups = [], defaultdict(list)
    for session in active:
        row, scripted = session.row, session.facts.scripted
        if scripted or (scripted is None and row.talks == 1 and single[row.project, row.title] >= SCRIPTED_REPEATS):
            groups[kind_of(session)].append(session)
        else:
            by_people.append(session)
    return by_people, sorted(groups.values(), key=len, reverse=True)


def _project(totals: StatsGroup, worked: list[Worked], scripted: list[ScriptedRuns], filters: Filters) -> Project:
    branches = [it for it in _branches(worked) if not it["branch"] or filters.allows("branch", it["branch"])]
    counts = {
        "commit": sum(len(it["commits"]) for it in branches),
        "pull request": sum(len(it["pull_requests"]) for it in branches),
    }
    made = [figures.counted(count, noun) for noun, count in counts.items() if count]
    summary = (
        f"{' and '.join(made) or 'No commit is recorded'} in "
        f"{figures.counted(totals.get('sessions_involved', 0), 'session')}, at an estimated {figures.cost(totals)}."
    )
    return Project(
        project=totals["key"],
        summary=summary,
        totals=totals,
        branches=branches,
        open=_open_notes(worked),
        scripted=scripted,
        sessions=worked,
    )


def _branches(worked: Sequence[Worked]) -> list[BranchWork]:
    """Groups the work by branch, given the oldest session first.

    A pull request belongs to the branch of the commit before it.
    """
    found: dict[str | None, BranchWork] = {}

    def branch(name: str | None) -> BranchWork:
        empty = BranchWork(branch=name, sessions=0, commits=[], pull_requests=[], tests=None, topics=[])
        return found.setdefault(name, empty)

    for session in worked:
        touched = {session["branch"]}
        for commit in session["commits"]:
            touched.add(name := commit["branch"] or session["branch"])
            # An amended commit keeps its subject, and replaces the one before.
            others = [it for it in branch(name)["commits"] if not it["subject"] or it["subject"] != commit["subject"]]
            branch(name)["commits"] = [*others, commit]
        for request in session["pull_requests"]:
            before = [it["branch"] for it in session["commits"] if (it["time"] or "") <= (request["time"] or "")]
            name = next(filter(None, reversed(before)), session["branch"])
            branch(name)["pull_requests"].append(MadePullRequest(**request, link_id=session["link_id"]))
        for work in map(branch, sorted(touched, key=lambda it: it or "")):
            work["sessions"] += 1
            work["topics"] = list(dict.fromkeys(filter(None, (session["title"], *work["topics"]))))
        if session["tests"] and figures.tests(session["tests"]):
            branch(session["branch"])["tests"] = session["tests"]
    return sorted(
        found.values(),
        key=lambda it: (-PULL_REQUEST_WEIGHT * len(it["pull_requests"]) - len(it["commits"]), -it["sessions"]),
    )


def _open_notes(worked: Sequence[Worked]) -> list[OpenNote]:
    """Returns what is open.

    Only the last session on a branch counts, since it may have finished what an earlier one left.
    """
    notes = []
    latest = {session["branch"] or session["link_id"]: session["link_id"] for session in worked}
    for session in (it for it in reversed(worked) if it["link_id"] in latest.values()):
        # A file often just ends before the reply.
        found = [note for note in session["left_open"] if not note["text"].endswith(progress.NO_REPLY)]
        tests = session["tests"]
        if tests and tests["result"] == "failed" and tests["step"]:
            found = [Note(text="The last test run failed", step=tests["step"]), *found]
        place = f"{session['branch']}: " if session["branch"] else ""
        notes += [
            OpenNote(
                text=place + note["text"],
                step=note["step"],
                session_id=session["session_id"],
                link_id=session["link_id"],
            )
            for note in found
        ]
    return notes


def _worked(session: Session, name: Named, filters: Filters) -> Worked:
    since, until = filters.since_ms or 0, filters.until_ms or 2**62
    talks, prompts = progress.prompts_of(session), Prompts(session)
    in_period = [it for it in talks if not it.inherited and since <= (it.started or 0) < until]
    made = session_commits(session, filters, prompts=False)
    first, last = rfc3339(filters.since_ms) or "", rfc3339(filters.until_ms) or "~"  # "~" sorts after any time.
    found = session_findings(session) if session.row.findings else []
    has_ended, left_open = since <= session.row.last_activity < until, []
    if talks and has_ended:
        kinds = (it for it in StepKind if it not in (StepKind.MODEL_CALL, StepKind.THINKING, StepKind.INJECTED))
        own = [it.step for it in steps_of(session, *kinds) if it.stream == MAIN]
        left_open = progress.left_open(talks[-1], own, progress.task_list(session, own))
    return Worked(
        **name,
        branch=(in_period[-1].branch if in_period and not has_ended else None) or session.facts.branch,
        tests=test_runs.of_session(session.row) if has_ended else None,
        asked=[prompts.explained(talk, length=ASKED_LENGTH) for talk in in_period[:MAX_ASKED]],
        asked_left_out=len(in_period[MAX_ASKED:]),
        files=changed_files(session, filters),
        commits=made["commits"],
        pull_requests=made["pull_requests"],
        failed=[Note(text=it["message"], step=it["steps"][0]) for it in found if first <= (it["time"] or "") < last],
        left_open=left_open,
    )
