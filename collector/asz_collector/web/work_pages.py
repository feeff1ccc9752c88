"""The pages that tell what sessions did: to files, to repositories and to their context."""

from typing import Any

from aiohttp import web
from msgspec.structs import replace

from asz_collector.core.errors import BadRequest
from asz_collector.features.code import blame, commits, diffs, files
from asz_collector.features.cost import context
from asz_collector.features.summaries import brief, digest
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.web.responses import render, render_filtered, render_tab
from asz_collector.web.routing import HTML, Call, Routes

routes = Routes(HTML)


@routes.on("/files")
def file_page(call: Call) -> web.Response:
    query, commit = call.query(files.FileQuery), call.query(commits.CommitQuery)
    line = blame.Line(path=query.path, text=call.query(blame.Line).text)  # The form's commit is a question of its own.
    found: dict[str, Any] = {}
    try:
        if query.path:
            found["history"] = files.file_history(
                call.view, replace(query, prompts=True), Filters(), call.query(Paging)
            )
        if query.path and line.text.strip():
            found["blamed"] = blame.blame(call.view, [line])["lines"][0]
        if commit.sha:
            found["made"] = commits.find_commits(call.view, commit)
    except BadRequest as error:
        return render(call, "work/files.html", 400, problem=str(error))
    return render(call, "work/files.html", **found)


@routes.on("/digest")
def digest_page(call: Call) -> web.Response:
    if not (call.request.query.get("since") or call.request.query.get("until")):
        address = call.request.rel_url.update_query(since=digest.DEFAULT_PERIOD)
        return web.Response(status=302, headers={"Location": str(address)})
    return render_filtered(call, "work/digest.html", lambda filters: {"digest": digest.digest(call.view, filters)})


@routes.on("/sessions/{id}/changes")
def changes_tab(call: Call) -> web.Response:
    net = diffs.net_diff(call.session, call.query(diffs.DiffQuery))
    return render_tab(call, "work/changes.html", net=net, made=commits.session_commits(call.session))


@routes.on("/sessions/{id}/context")
def context_tab(call: Call) -> web.Response:
    return render_tab(call, "work/context.html", bill=context.context_bill(call.session))


@routes.on("/sessions/{id}/brief")
def brief_tab(call: Call) -> web.Response:
    return render_tab(call, "work/brief.html", brief=brief.brief(call.session))
