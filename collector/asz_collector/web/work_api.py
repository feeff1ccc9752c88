"""The routes under /api that tell what sessions did: to files, to repositories and to their context."""

from asz_collector.features.code import blame, commits, diffs, files
from asz_collector.features.cost import context
from asz_collector.features.summaries import brief, digest
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import Json
from asz_collector.web.routing import JSON, Call, Routes

routes = Routes(JSON)


@routes.on("/api/files", files.FileQuery, Filters, Paging)
def get_file_history(call: Call) -> Json:
    """The sessions whose edit tools changed a file whose path ends so, with their edits."""
    return dict(files.file_history(call.view, call.query(files.FileQuery), call.query(Filters), call.query(Paging)))


@routes.on("/api/sessions/{id}/diff", diffs.DiffQuery)
def get_diff(call: Call) -> Json:
    """What the session did to each file, as one unified diff."""
    return dict(diffs.net_diff(call.session, call.query(diffs.DiffQuery)))


@routes.on("/api/commits", commits.CommitQuery)
def get_commits(call: Call) -> Json:
    """The step that made a commit, and apart from it those that only showed its hash."""
    return dict(commits.find_commits(call.view, call.query(commits.CommitQuery)))


@routes.on("/api/sessions/{id}/commits")
def get_session_commits(call: Call) -> Json:
    """The commits and pull requests that the session made."""
    return dict(commits.session_commits(call.session))


@routes.on("/api/blame", blame.Line)
def get_blame(call: Call) -> Json:
    """The step and the prompt that wrote one line of a file, given with what `git blame` says of it."""
    return dict(blame.blame(call.view, [call.query(blame.Line)]))


@routes.on("/api/sessions/{id}/context")
def get_context(call: Call) -> Json:
    """Where the session's input tokens and their cost went. The split between the parts is an estimate."""
    return dict(context.context_bill(call.session))


@routes.on("/api/sessions/{id}/brief")
def get_brief(call: Call) -> Json:
    """The session in one page, for whoever takes it over."""
    return dict(brief.brief(call.session))


@routes.on("/api/digest", Filters)
def get_digest(call: Call) -> Json:
    """The work of a period, by project. Without `since` or `until`, of the last day."""
    return dict(digest.digest(call.view, call.query(Filters)))
