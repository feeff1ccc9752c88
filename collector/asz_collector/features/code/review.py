"""Answers for commits that are given as digests: who wrote one commit, and the review of several."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from asz_collector.core.keys import SessionKey
from asz_collector.features.code import attribution, session_work
from asz_collector.features.code.attribution import Authors, credited, line_counts
from asz_collector.features.code.changes import CommitChange, FileChange
from asz_collector.features.code.edit_index import MatchedCommit, match_commits
from asz_collector.features.code.matching import FileMatch, RecordedEdit
from asz_collector.features.code.session_work import Scope
from asz_collector.features.code.types import Attribution, Review, ReviewedCommit, ReviewedSession
from asz_collector.projections.line_digests import is_distinctive
from asz_collector.queries.session.citations import open_sessions
from asz_collector.queries.types import Known
from asz_collector.queries.view import View


class _Writer(NamedTuple):
    edit: RecordedEdit | None
    is_copy: bool

    @property
    def origin(self) -> tuple[SessionKey | None, bool]:
        """The edits of one session are not told apart."""
        return self.edit.session if self.edit else None, self.is_copy


_NOBODY = _Writer(None, False)


def attribute(view: View, change: CommitChange) -> Attribution:
    [commit] = matched = match_commits(view, [change])
    authors = Authors(view, matched)
    return Attribution(
        **line_counts(commit.files),
        sessions=authors.contributions(commit),
        files=[*map(authors.file_shares, commit.files)],
        page=_page(authors, matched, _scopes(authors, matched)),
    )


def review(view: View, changes: Sequence[CommitChange], whole: Sequence[FileChange]) -> Review:
    """Reviews commits.

    `changes` has parents before their children, and `whole` compares the last commit with the base.
    """
    matched = match_commits(view, changes)
    authors = Authors(view, matched)
    files, scopes = _surviving(matched, whole), _scopes(authors, matched)
    shares = authors.shares(files)
    sessions: list[ReviewedSession] = [
        {
            **session_work.session_work(authors.prompts[key], scope),
            **(shares.get(key) or authors.share(key, Counter())),
            "qualification": _qualification(matched, key),
        }
        for key, scope in scopes.items()
    ]
    costs, counts = [it["cost_usd"] for it in sessions if it["cost_usd"] is not None], line_counts(files)
    return Review(
        added_lines=counts["added_lines"],
        removed_lines=counts["removed_lines"],
        attributed_lines=counts["attributed_lines"],
        commits=[_reviewed(view, authors, it) for it in matched],
        sessions=sessions,
        files=[*map(authors.file_shares, files)],
        cost_usd=round(sum(costs), 9) if costs else None,
        cost_rule=session_work.COST_RULE,
        page=_page(authors, matched, scopes),
    )


def _reviewed(view: View, authors: Authors, commit: MatchedCommit) -> ReviewedCommit:
    counts, committers = line_counts(commit.files), open_sessions(view, map(SessionKey.in_row, commit.made_by))
    return ReviewedCommit(
        sha=commit.change.sha,
        added_lines=counts["added_lines"],
        removed_lines=counts["removed_lines"],
        attributed_lines=counts["attributed_lines"],
        sessions=list(authors.shares(commit.files).values()),
        committed_by=sorted(it.row.native_id for it in committers.values()),
    )


def _scopes(authors: Authors, matched: Sequence[MatchedCommit]) -> dict[SessionKey, Scope]:
    """Returns each session's scope, in the order of their last edits."""
    edits: dict[SessionKey, set[RecordedEdit]] = defaultdict(set)
    committed: dict[SessionKey, int] = defaultdict(int)
    changed: dict[SessionKey, set[str]] = defaultdict(set)
    for commit in matched:
        found = credited(commit.files)
        for edit in found:
            edits[edit.session].add(edit)
            # A rebase moves the time of the commit, but not that of its author.
            authored = commit.change.authored or 0
            time = authored if edit.time <= authored else commit.change.committed or 0
            committed[edit.session] = max(committed[edit.session], time)
        for key in {it.session for it in found}:
            changed[key].update(path for file in commit.files for path in file.change.paths)
    scopes = {
        key: session_work.scope_of(authors.prompts[key], edits[key], changed[key], committed[key]) for key in edits
    }
    return dict(sorted(scopes.items(), key=lambda it: (it[1].last_edit, it[0])))


def _page(authors: Authors, matched: Sequence[MatchedCommit], scopes: dict[SessionKey, Scope]) -> str | None:
    ends = dict.fromkeys((it.change.sha or "")[:8] for it in (*matched[:1], *matched[-1:]))
    return session_work.page_of("-".join(ends), ((authors.names[key]["link_id"], it) for key, it in scopes.items()))


def _qualification(matched: Sequence[MatchedCommit], key: SessionKey) -> Known:
    own = (it for it in matched if any(edit.session == key for edit in credited(it.files)))
    return "observed" if all(attribution.session_certainty(it, key)[0] == "observed" for it in own) else "inferred"


def _surviving(matched: Sequence[MatchedCommit], whole: Sequence[FileChange]) -> list[FileMatch]:
    """Gives each line of the whole change the writer that it has in the commit that added it."""
    by_path: dict[str, dict[int, list[_Writer]]] = defaultdict(dict)
    anywhere: dict[int, list[_Writer]] = {}
    removers: dict[str, Counter[RecordedEdit]] = defaultdict(Counter)
    for file in (it for commit in matched for it in commit.files):
        path, old_path, removed = file.change.path, file.change.old_path, set(file.change.removed)
        if old_path:
            by_path[path], removers[path] = by_path.pop(old_path, {}), removers.pop(old_path, Counter())
        for at, digest in enumerate(file.change.added):
            writers, writer = by_path[path].setdefault(digest, []), _Writer(file.writers[at], at in file.copied)
            # A line that a commit only moves or indents keeps the writer that it had.
            if writer not in writers[-1:] and (writer.edit or not writers or digest not in removed):
                writers[:] = [*(it for it in writers if it.origin != writer.origin), writer]
            if writer.edit and is_distinctive(digest):
                anywhere[digest] = [writer]
        removers[path] += file.removers
    found = []
    for change in whole:
        chosen = _chosen([by_path[change.path].get(it) or anywhere.get(it) or [_NOBODY] for it in change.added])
        match = FileMatch(change, [it.edit for it in chosen], copied={at for at, it in enumerate(chosen) if it.is_copy})
        for edit, count in removers[change.path].items():
            if count := min(count, len(change.removed) - match.removers.total()):
                match.removers[edit] = count
        found.append(match)
    return found


def _chosen(options: Sequence[Sequence[_Writer]]) -> list[_Writer]:
    """Chooses each line's writer.

    A line that several added, such as a brace, goes with its neighbour, or else to the last.
    """
    following = [it[-1] for it in options]  # For each line, the writer of the next line that has only one.
    for at in range(len(options) - 2, -1, -1):
        if len(options[at]) > 1:
            following[at] = following[at + 1]
    chosen: list[_Writer] = []
    for writers, below in zip(options, following, strict=True):
        neighbours = (*chosen[-1:], below, writers[-1])
        chosen.append(next(it for near in neighbours for it in writers if it.origin == near.origin))
    return chosen
