"""The pages of files and commits, of a session's changes and of a review."""

from typing import Any

from msgspec.structs import replace

from asz_collector.core.errors import BadRequest, NotFound
from asz_collector.features.code import blame, commits, diff_rows, diffs, files, review_text, session_work
from asz_collector.features.code.types import CommitQuery, DiffQuery, FileQuery, Line, ReviewLink
from asz_collector.queries.lookup import find_session
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.view import View
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import part, render, render_tab


@page("/files")
def file_page(request: PageRequest) -> Html:
    view, query, commit = request.view, request.parameters(FileQuery), request.parameters(CommitQuery)
    line = Line(path=query.path, text=request.parameters(Line).text)  # The form's commit is a question of its own.
    found: dict[str, Any] = {}
    try:
        if query.path:
            paging = request.parameters(Paging)
            found["history"] = files.file_history(view, replace(query, prompts=True), Filters(), paging)
        if query.path and line.text.strip():
            found["blamed"] = blame.blame_text(view, line)["lines"][0]
        if commit.sha:
            found |= _commit(view, commit)
    except BadRequest as error:
        return render(request, "code/files.html", 400, problem=str(error))
    if not found:
        found = {"recent_files": files.recent_files(view, Filters()), "recent_commits": commits.recent_commits(view)}
    return render(request, "code/files.html", **found)


@page("/parts/files")
def matching_files(request: PageRequest) -> Html:
    typed = request.parameters(FileQuery).path
    return part("code/parts.html", "matches", files.recent_files(request.view, Filters(), typed), typed)


@page("/sessions/{id}/changes")
def changes_tab(request: PageRequest) -> Html:
    net = diffs.net_diff(request.session, request.parameters(DiffQuery))
    shown, made = list(diff_rows.shown_files(net["files"])), commits.session_commits(request.session)
    return render_tab(request, "code/changes.html", net=net, diffs=shown, made=made)


@page("/review")
def review_page(request: PageRequest) -> Html:
    link = request.parameters(ReviewLink)
    scopes = [session_work.parse_scope(it) for it in ([link.work] if isinstance(link.work, str) else link.work or ())]
    found = []
    for link_id, scope in scopes:
        try:
            found.append(session_work.session_work(Prompts(find_session(request.view, link_id)), scope))
        except NotFound:
            continue
    costs = [it["cost_usd"] for it in found if it["cost_usd"] is not None]
    return render(
        request,
        "code/review.html",
        hashes=[*filter(None, link.of.split("-"))],
        sessions=found,
        missing=len(scopes) - len(found),
        cost=sum(costs) if costs else None,
        cost_rule=session_work.COST_RULE,
        cost_line=review_text.cost_line,
    )


def _commit(view: View, query: CommitQuery) -> dict[str, Any]:
    rows = commits.commit_rows(view, commits.checked(query.sha))
    behind = [
        (made, commits.edits_before(view, it)) for it in rows[:3] for made in commits.describe_commits(view, [it])
    ]
    return {"made": commits.find_commits(view, query), "behind": behind}
