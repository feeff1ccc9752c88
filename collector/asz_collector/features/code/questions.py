"""The questions on code history."""

from functools import partial
from typing import TYPE_CHECKING

from asz_collector.features.code import review_text, text
from asz_collector.features.code.types import (
    AttributedCommit,
    Blame,
    CommitAnswer,
    CommitGiven,
    CommitQuery,
    CommitsGiven,
    DiffQuery,
    FileHistory,
    FileQuery,
    FoundCommits,
    Line,
    LineAuthors,
    NetDiff,
    Place,
    RangeGiven,
    Review,
    Revision,
    RevisionRange,
    SessionCommits,
)
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, Tool, client_question, question
from asz_collector.queries.parameters import Filters, Paging

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question(
    "/api/files",
    command=Command(
        "files", text.print_files, arguments=("path",), defaults=lambda given: {"prompts": not given.get("json")}
    ),
    tool=Tool("files", text.describe_files, hidden=("prompts",), defaults={"limit": 10, "prompts": True}),
)
def get_file_history(request: "Request", query: FileQuery, filters: Filters, paging: Paging) -> FileHistory:
    """Lists the sessions and edits that changed a file. The end of its path is enough, and the latest come first."""
    from asz_collector.features.code.files import file_history

    return file_history(request.view, query, filters, paging)


@question(
    "/api/sessions/{id}/diff",
    command=Command("diff", text.print_diff, arguments=("id", "[path]")),
    tool=Tool("diff", text.describe_diff),
)
def get_diff(request: "Request", query: DiffQuery) -> NetDiff:
    """Prints what a session did to each file, as a patch.

    `git apply` takes it in the session's folder. A partial file, and one outside that folder, is printed as a comment.
    """
    from asz_collector.features.code.diffs import net_diff

    return net_diff(request.session, query)


@question("/api/commits")
def get_commits(request: "Request", query: CommitQuery) -> FoundCommits:
    """Lists the steps whose git command made a commit, and apart from them the steps that only showed its hash."""
    from asz_collector.features.code.commits import find_commits

    return find_commits(request.view, query)


@question("/api/sessions/{id}/commits")
def get_session_commits(request: "Request") -> SessionCommits:
    """Lists the commits and pull requests that the session made."""
    from asz_collector.features.code.commits import session_commits

    return session_commits(request.session)


@question("/api/blame")
def get_blame(request: "Request", line: Line) -> Blame:
    """Returns the step and the prompt that wrote one line of a file, given with what `git blame` says of it."""
    from asz_collector.features.code.blame import blame_text

    return blame_text(request.view, line)


@question("/api/commits", method="POST")
def post_commits(request: "Request", given: CommitGiven) -> AttributedCommit:
    """Returns the sessions whose edits a commit holds, and the steps whose git command made it. It changes nothing."""
    from asz_collector.features.code.commits import find_commits
    from asz_collector.features.code.review import attribute

    sha = given.commit.sha
    by_hash = find_commits(request.view, CommitQuery(sha=sha)) if sha else FoundCommits(commits=[], mentions=[])
    return AttributedCommit(**attribute(request.view, given.commit), **by_hash)


@question("/api/blame", method="POST")
def post_blame(request: "Request", given: CommitsGiven) -> LineAuthors:
    """Returns the edit and the prompt behind each line that some commits add. It changes nothing."""
    from asz_collector.features.code.blame import line_authors

    return line_authors(request.view, given.commits)


@question("/api/review", method="POST")
def post_review(request: "Request", given: RangeGiven) -> Review:
    """Returns the sessions, requests, tests and cost behind a range of commits. It changes nothing."""
    from asz_collector.features.code.review import review

    return review(request.view, given.commits, given.files)


@client_question(
    command=Command("commit", text.print_commit, arguments=("sha",)), tool=Tool("commit", text.describe_commit)
)
def commit(client: Client, wanted: Revision) -> CommitAnswer:
    """Finds the sessions and prompts that wrote a commit. It also gives the step that ran the git command.

    In a working copy it matches the commit's lines against recorded edits. Elsewhere it only looks up the hash.
    """
    from asz_collector.features.code import working_copy

    return working_copy.commit(wanted.sha, partial(client.ask, get_commits), partial(client.ask, post_commits))


@client_question(
    command=Command("review", review_text.print_review, arguments=("[range]",)),
    tool=Tool("review", review_text.describe_review),
)
def review(client: Client, wanted: RevisionRange) -> Review:
    """Tells how a branch was made. It gives the requests, sessions, tests and cost, and the lines that no agent wrote.

    It runs in a git working copy.
    """
    from asz_collector.features.code import working_copy

    return working_copy.review(wanted.range, partial(client.ask, post_review))


@client_question(
    command=Command("blame", text.print_blame, arguments=("place",)), tool=Tool("blame", text.describe_blame)
)
def blame(client: Client, wanted: Place) -> Blame:
    """Leads from lines of code to the prompts that wrote them. The file is in a git working copy."""
    from asz_collector.features.code import working_copy

    return working_copy.blame(wanted.place, partial(client.ask, post_blame))
