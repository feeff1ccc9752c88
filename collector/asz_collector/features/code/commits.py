"""The step and the prompt that made a commit, and the steps that only showed its hash."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sqlalchemy import func, or_, select

from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.features.code import paths
from asz_collector.features.code.files import in_period
from asz_collector.features.code.types import Commit, CommitQuery, FoundCommits, Mention, PullRequest, SessionCommits
from asz_collector.features.search.hits import Finder, parsed
from asz_collector.features.search.types import Search
from asz_collector.projections.short_text import one_line
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.citations import named, names, open_sessions
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.types import Named, Prompt
from asz_collector.queries.view import View
from asz_collector.store.schema.work import commits, edit_lines
from asz_collector.store.sql import AnyRow

SHORT = 7  # The fewest digits of a hash that git prints.
MAX_COMMITS = 50
MAX_MENTIONS = 10
RECENT = 15

_HASH = re.compile(r"[0-9a-f]{4,64}")


class PromptEdits(NamedTuple):
    prompt: Prompt | None
    files: dict[str, str]  # The first edit's step, by path.


def find_commits(view: View, query: CommitQuery) -> FoundCommits:
    sha = checked(query.sha)
    made = describe_commits(view, commit_rows(view, sha))
    making = {(it["link_id"], it["step"]) for it in made}
    mentions = {(it["link_id"], it["step"]): it for it in _mentions(view, sha, MAX_MENTIONS + len(made))}
    return FoundCommits(commits=made, mentions=[it for key, it in mentions.items() if key not in making][:MAX_MENTIONS])


def session_commits(session: Session, filters: Filters | None = None, *, prompts: bool = True) -> SessionCommits:
    query = select(commits).where(session.owns(commits), *in_period(commits.c.time, filters or Filters()))
    rows = _once(session.view.connection.execute(query.order_by(commits.c.time, commits.c.step)))
    name, asked = named(session) if rows else None, Prompts(session) if prompts else None
    return SessionCommits(
        commits=[_commit(name, it, asked) for it in rows if name and not it.is_pull_request],
        pull_requests=[
            PullRequest(url=it.name, step=it.step, time=rfc3339(it.time)) for it in rows if it.is_pull_request
        ],
    )


def recent_commits(view: View) -> list[Commit]:
    query = select(commits).where(view.visible(commits), ~commits.c.is_pull_request, commits.c.time.is_not(None))
    return describe_commits(view, _once(view.connection.execute(query.order_by(commits.c.time.desc()).limit(RECENT))))


def edits_before(view: View, made: AnyRow) -> list[PromptEdits]:
    """Returns a session's edits between its previous commit and this one, by prompt.

    The commit need not hold them all.
    """
    [session] = open_sessions(view, [SessionKey.in_row(made)]).values()
    earlier = (session.owns(commits), ~commits.c.is_pull_request, commits.c.time < (made.time or 0))
    # An amended commit keeps its subject, and holds the edits of the commit that it replaces.
    previous = select(func.max(commits.c.time)).where(*earlier, commits.c.subject.is_distinct_from(made.subject))
    period = edit_lines.c.time.between((view.connection.scalar(previous) or -1) + 1, made.time or 0)
    query = select(*edit_lines.c["step", "path", "stream", "talk"]).where(session.owns(edit_lines), period)
    prompts, found = Prompts(session), dict[int | None, PromptEdits]()
    for row in view.connection.execute(query.order_by(edit_lines.c.time)):
        whole = paths.resolved(row.path, session.facts.cwd)
        if path := paths.within(whole, session.facts) if session.facts.cwd else whole:
            new = PromptEdits(prompts.behind(row.stream, row.talk), {})
            found.setdefault(prompts.main_talk(row.stream, row.talk), new).files.setdefault(path, row.step)
    return list(found.values())


def checked(sha: str) -> str:
    if not _HASH.fullmatch(sha := sha.strip().lower()):
        raise BadRequest("sha: expected a commit's hash, or its first 4 or more digits")
    return sha


def commit_rows(view: View, sha: str) -> list[AnyRow]:
    starts = [sha[:length] for length in range(SHORT, len(sha))]
    matches = or_(commits.c.name.in_(starts), (commits.c.name >= sha) & (commits.c.name < f"{sha}g"))
    query = select(commits).where(matches, view.visible(commits)).order_by(commits.c.time, commits.c.step)
    return _once(view.connection.execute(query.limit(MAX_COMMITS)))


def describe_commits(view: View, rows: Collection[AnyRow]) -> list[Commit]:
    opened = open_sessions(view, {SessionKey.in_row(it) for it in rows})
    known, prompts = names(view, opened.values()), {key: Prompts(it) for key, it in opened.items()}
    return [_commit(known[key], it, prompts[key]) for it in rows if (key := SessionKey.in_row(it)) in opened]


def _mentions(view: View, sha: str, limit: int) -> Iterator[Mention]:
    """Yields the steps that showed a hash, from the search index."""
    query = Search(q=f"{sha[:SHORT]}*")
    hits = list(islice(Finder(view, query, Filters()).newest(parsed(query)), limit))
    known = names(view, (it.session for it in hits))
    shown = re.compile(rf"{sha[:SHORT]}[0-9a-f]{{{max(SHORT - len(sha), 0)},}}\b")
    for hit in hits:
        found = (it for text, _ in hit.texts() for it in shown.finditer(text))
        if match := next((it for it in found if it[0].startswith(sha) or sha.startswith(it[0])), None):
            start = max(match.start() - 40, 0)
            snippet = ("…" if start else "") + one_line(match.string[start:], 140)
            yield Mention(**known[hit.session.key], step=hit.step.id, time=rfc3339(hit.step.time), snippet=snippet)


def _once(rows: Iterable[AnyRow]) -> list[AnyRow]:
    """Lists each commit once, although a command and a later poll of its output can both show it."""
    return list({(it.owner, it.session, it.name): it for it in rows}.values())


def _commit(name: Named, row: AnyRow, prompts: Prompts | None) -> Commit:
    return Commit(
        **name,
        sha=row.name,
        branch=row.branch,
        subject=row.subject,
        step=row.step,
        stream=row.stream,
        time=rfc3339(row.time),
        prompt=prompts.behind(row.stream, row.talk) if prompts else None,
        qualification="inferred" if row.inferred else "observed",
    )
