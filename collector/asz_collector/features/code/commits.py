"""The step and the prompt that made a commit, and the steps that only showed its hash."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from sqlalchemy import or_, select

from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.features.code.files import in_period
from asz_collector.features.code.types import Commit, CommitQuery, FoundCommits, Mention, PullRequest, SessionCommits
from asz_collector.features.search.hits import Finder, parsed
from asz_collector.features.search.types import Search
from asz_collector.projections.gist import one_line
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.citations import named, names, open_sessions, prompt_of
from asz_collector.queries.types import Named
from asz_collector.queries.view import View
from asz_collector.store.schema.work import commits
from asz_collector.store.sql import AnyRow

SHORT = 7  # The least that git prints.
MAX_COMMITS = 50
MAX_MENTIONS = 10

_HASH = re.compile(r"[0-9a-f]{4,64}")


def find_commits(view: View, query: CommitQuery) -> FoundCommits:
    sha = checked(query.sha)
    made = describe_commits(view, commit_rows(view, sha))
    making = {(it["link_id"], it["step"]) for it in made}
    mentions = {(it["link_id"], it["step"]): it for it in _mentions(view, sha, MAX_MENTIONS + len(made))}
    return FoundCommits(commits=made, mentions=[it for key, it in mentions.items() if key not in making][:MAX_MENTIONS])


def session_commits(session: Session, filters: Filters | None = None, *, prompts: bool = True) -> SessionCommits:
    query = select(commits).where(session.owns(commits), *in_period(commits.c.time, filters or Filters()))
    rows = _once(session.view.connection.execute(query.order_by(commits.c.time, commits.c.step)))
    name = named(session) if rows else None
    return SessionCommits(
        commits=[_commit(session, name, it, prompts) for it in rows if name and not it.is_pull_request],
        pull_requests=[
            PullRequest(url=it.name, step=it.step, time=rfc3339(it.time)) for it in rows if it.is_pull_request
        ],
    )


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
    known = names(view, opened.values())
    return [_commit(opened[key], known[key], it) for it in rows if (key := SessionKey.in_row(it)) in opened]


def _mentions(view: View, sha: str, limit: int) -> Iterator[Mention]:
    """The search index knows every hash that was shown, so none is stored a second time."""
    query = Search(q=f"{sha[:SHORT]}*")
    hits = list(islice(Finder(view, query, Filters()).newest(parsed(query)), limit))
    known = names(view, (it.session for it in hits))
    shown = re.compile(rf"{sha[:SHORT]}[0-9a-f]{{{max(SHORT - len(sha), 0)},}}\b")
    for hit in hits:
        found = (it for text, _ in hit.texts() for it in shown.finditer(text))
        if match := next((it for it in found if it[0].startswith(sha) or sha.startswith(it[0])), None):
            snippet = "…" * (match.start() > 40) + one_line(match.string[max(match.start() - 40, 0) :], 140)
            yield Mention(**known[hit.session.key], step=hit.step.id, time=rfc3339(hit.step.time), snippet=snippet)


def _once(rows: Iterable[AnyRow]) -> list[AnyRow]:
    """A script and the command that ran within it print the same. The later step is the nearer."""
    return list({(it.owner, it.session, it.name): it for it in rows}.values())


def _commit(session: Session, name: Named, row: AnyRow, with_prompt: bool = True) -> Commit:
    return Commit(
        **name,
        sha=row.name,
        branch=row.branch,
        subject=row.subject,
        step=row.step,
        stream=row.stream,
        time=rfc3339(row.time),
        prompt=prompt_of(session, row.stream, row.talk) if with_prompt else None,
        qualification="inferred" if row.inferred else "observed",
    )
