"""The pages on which people look after their tokens, machines and shares, and admins after people."""

from aiohttp import web
from msgspec import Struct

from asz_collector.access import enrolment, sharing
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import NotFound, Overloaded
from asz_collector.features.team import audit
from asz_collector.queries.parameters import Paging
from asz_collector.web import access_api
from asz_collector.web.responses import render, render_tab
from asz_collector.web.routing import HTML, Call, Routes

routes = Routes(HTML)


class Typed(Struct, frozen=True, kw_only=True):
    code: str = ""


@routes.on("/account")
def account_page(call: Call) -> web.Response:
    found = access_api.get_tokens(call) if call.caller.may(Scope.MANAGE) else {"tokens": []}
    return render(call, "access/account.html", **found)


@routes.on("/audit", audit.EventListing, Paging)
def audit_page(call: Call) -> web.Response:
    return render(call, "access/audit.html", **access_api.get_audit(call))


@routes.on("/people", scope=Scope.ADMIN)
def people_page(call: Call) -> web.Response:
    return render(call, "access/people.html", **access_api.get_people(call))


@routes.on("/enrol", Typed, scope=Scope.MANAGE)
def enrol_page(call: Call) -> web.Response:
    if not (code := call.query(Typed).code):
        return render(call, "access/enrol.html")
    try:
        machine = access_api.waiting_machine(call, code)
    except (NotFound, Overloaded) as error:
        return render(call, "access/enrol.html", error.status, code=code, problem=str(error))
    others = enrolment.owners_of(call.view.connection, machine.host) - {call.caller.owner}
    return render(call, "access/enrol.html", code=code, machine=machine, others=sorted(others))


@routes.on("/sessions/{id}/sharing", scope=Scope.MANAGE)
def sharing_page(call: Call) -> web.Response:
    row = call.session.row
    if not call.caller.controls(row.owner):
        return render_tab(call, "access/sharing.html", owner=row.owner)
    events = audit.list_events(call.view, row.owner, audit.EventListing(session_id=row.native_id), Paging())
    shares, teams = sharing.describe(call.view.connection, call.session.key), sorted(call.services.settings.sso_teams)
    return render_tab(call, "access/sharing.html", owner=row.owner, shares=shares, teams=teams, **events)
