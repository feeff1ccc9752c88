"""The pages of a file's history and of a session's changes."""

from typing import Any

from msgspec.structs import replace

from asz_collector.core.errors import BadRequest
from asz_collector.features.code import blame, commits, diffs, files
from asz_collector.features.code.types import CommitQuery, DiffQuery, FileQuery, Line
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render, render_tab


@page("/files")
def file_page(request: PageRequest) -> Html:
    query, commit = request.parameters(FileQuery), request.parameters(CommitQuery)
    line = Line(path=query.path, text=request.parameters(Line).text)  # The form's commit is a question of its own.
    found: dict[str, Any] = {}
    try:
        if query.path:
            found["history"] = files.file_history(
                request.view, replace(query, prompts=True), Filters(), request.parameters(Paging)
            )
        if query.path and line.text.strip():
            found["blamed"] = blame.blame(request.view, [line])["lines"][0]
        if commit.sha:
            found["made"] = commits.find_commits(request.view, commit)
    except BadRequest as error:
        return render(request, "code/files.html", 400, problem=str(error))
    return render(request, "code/files.html", **found)


@page("/sessions/{id}/changes")
def changes_tab(request: PageRequest) -> Html:
    net = diffs.net_diff(request.session, request.parameters(DiffQuery))
    return render_tab(request, "code/changes.html", net=net, made=commits.session_commits(request.session))
