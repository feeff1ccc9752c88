"""Annotations and the judge's record, in the API and in the pages."""

from typing import TypeVar

import msgspec
from aiohttp import web
from msgspec import Struct

from asz_collector.access.tokens import Scope
from asz_collector.annotations.drafts import Draft, Value
from asz_collector.core.errors import BadRequest
from asz_collector.features.annotations import editing
from asz_collector.features.judge import report
from asz_collector.queries import annotations
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import Json
from asz_collector.web.responses import render_filtered, render_tab
from asz_collector.web.routing import HTML, JSON, Call, Routes

T = TypeVar("T")

routes = Routes(JSON)


class Change(Struct, frozen=True):
    value: Value


class Place(Struct, frozen=True, kw_only=True):
    step: str | None = None


@routes.on("/api/sessions/{id}/annotations")
def get_annotations(call: Call) -> Json:
    """The titles, stars, tags, notes and scores of a session and its steps, oldest first."""
    return annotations.list_annotations(call.session)


@routes.on("/api/sessions/{id}/annotations", method="POST", scope=Scope.ANNOTATE)
def post_annotation(call: Call) -> Json:
    """Adds one, from a JSON object with `kind` and, as that needs, `name`, `value` and `step`."""
    (added,) = editing.edit(call.session, _author(call), [_body(call, Draft)])
    return annotations.describe(added, call.session.row)


@routes.on("/api/sessions/{id}/annotations/{annotation}", method="PATCH", scope=Scope.ANNOTATE)
def patch_annotation(call: Call) -> Json:
    """Gives one another `value`."""
    changed = editing.change(call.session, _author(call), call.path["annotation"], _body(call, Change).value)
    return annotations.describe(changed, call.session.row)


@routes.on("/api/sessions/{id}/annotations/{annotation}", method="DELETE", scope=Scope.ANNOTATE)
def delete_annotation(call: Call) -> Json:
    """Removes one. A note or a score can be removed by its author or an admin."""
    editing.edit(call.session, _author(call), removed=[call.path["annotation"]])
    return {"removed": call.path["annotation"]}


@routes.on("/api/judge", Filters)
def get_judge(call: Call) -> Json:
    """For each rubric and model: the verdicts, how often people agree with them, and what could not be judged."""
    return report.report(call.view, call.query(Filters))


@routes.on("/judge", Filters, media_type=HTML)
def judge_page(call: Call) -> web.Response:
    return render_filtered(call, "judge.html", lambda filters: report.report(call.view, filters))


@routes.on("/sessions/{id}/annotations", Place, media_type=HTML)
def annotations_page(call: Call) -> web.Response:
    step = call.query(Place).step
    return render_tab(call, "annotations.html", step=step and call.session.step(step).id)


def _author(call: Call) -> editing.Author:
    return editing.Author(call.caller.name, call.caller.may(Scope.ADMIN))


def _body(call: Call, cls: type[T]) -> T:
    """Unlike a query, it tells a number from text."""
    try:
        return msgspec.json.decode(call.content, type=cls)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequest(f"the body: {error}") from None
