"""The questions on code history."""

from typing import TYPE_CHECKING

from asz_collector.features.code import text
from asz_collector.features.code.types import (
    Blame,
    CommitQuery,
    DiffQuery,
    FileHistory,
    FileQuery,
    FoundCommits,
    Line,
    Lines,
    NetDiff,
    Place,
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


@question(
    "/api/commits",
    command=Command("commit", text.print_commits, arguments=("sha",)),
    tool=Tool("commit", text.describe_commits),
)
def get_commits(request: "Request", query: CommitQuery) -> FoundCommits:
    """Finds the session, the step and the prompt that made a commit. Steps that only showed its hash stand apart."""
    from asz_collector.features.code.commits import find_commits

    return find_commits(request.view, query)


@question("/api/sessions/{id}/commits")
def get_session_commits(request: "Request") -> SessionCommits:
    """The commits and pull requests that the session made."""
    from asz_collector.features.code.commits import session_commits

    return session_commits(request.session)


@question("/api/blame")
def get_blame(request: "Request", line: Line) -> Blame:
    """The step and the prompt that wrote one line of a file, given with what `git blame` says of it."""
    from asz_collector.features.code.blame import blame

    return blame(request.view, [line])


@question("/api/blame", method="POST")
def post_blame(request: "Request", given: Lines) -> Blame:
    """The steps and prompts that wrote several lines. It only reads."""
    from asz_collector.features.code.blame import blame

    return blame(request.view, given.lines)


@client_question(
    command=Command("blame", text.print_blame, arguments=("place",)), tool=Tool("blame", text.describe_blame)
)
def blame(client: Client, wanted: Place) -> Blame:
    """Leads from lines of code to the prompts that wrote them. The file is in a git working copy."""
    from asz_collector.features.code.working_copy import blamed_lines

    return client.ask(post_blame, lines=blamed_lines(wanted.place))
