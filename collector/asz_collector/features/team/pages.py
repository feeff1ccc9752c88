"""The pages on which people manage their tokens, machines and shares, and admins manage people."""

from urllib.parse import quote

from msgspec import Struct

from asz_collector.access import enrolment
from asz_collector.core.errors import NotFound, Overloaded
from asz_collector.core.scopes import Scope
from asz_collector.features.team import listings, machines, questions
from asz_collector.features.team.rights import controlled_session, waiting_machine
from asz_collector.features.team.types import EventListing
from asz_collector.queries.lookup import qualified_id
from asz_collector.queries.parameters import Paging
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import part, render, render_tab
from asz_collector.upkeep import removal


class EnteredCode(Struct, frozen=True, kw_only=True):
    code: str = ""


@page("/account")
def account_page(request: PageRequest) -> Html:
    found = request.ask(questions.get_tokens) if request.caller.may(Scope.MANAGE) else {"tokens": []}
    return render(request, "team/account.html", teams=sorted(request.settings.sso_teams), **found)


@page("/audit", EventListing, Paging)
def audit_page(request: PageRequest) -> Html:
    return render(request, "team/audit.html", **request.ask(questions.get_audit))


@page("/people", scope=Scope.ADMIN)
def people_page(request: PageRequest) -> Html:
    return render(request, "team/people.html", **request.ask(questions.get_people))


@page("/enrol", EnteredCode)
def enrol_page(request: PageRequest) -> Html:
    if not (code := request.parameters(EnteredCode).code):
        return render(request, "team/enrol.html")
    try:
        machine = waiting_machine(request, code)
    except (NotFound, Overloaded) as error:
        return render(request, "team/enrol.html", error.status, code=code, problem=str(error))
    others = enrolment.owners_of(request.view.connection, machine.host) - {request.caller.owner}
    return render(request, "team/enrol.html", code=code, machine=machine, others=sorted(others))


@page("/sessions/{id}/sharing", scope=Scope.MANAGE)
def sharing_page(request: PageRequest) -> Html:
    row = request.session.row
    if not request.caller.controls(row.owner):
        return render_tab(request, "team/sharing.html", owner=row.owner)
    events = listings.list_events(request.view.connection, row.owner, EventListing(session_id=row.native_id), Paging())
    shares = listings.list_shares(request.view.connection, request.session.key)
    teams = sorted(request.settings.sso_teams)
    return render_tab(request, "team/sharing.html", owner=row.owner, shares=shares, teams=teams, **events)


@page("/parts/sessions/{id}/forget", scope=Scope.FORGET)
def forget_part(request: PageRequest) -> Html:
    row = controlled_session(request)
    forks = listings.describe_forks(request.view, removal.forks_of(request.view.connection, [row]))
    return part("team/forget.html", "choices", f"/api/sessions/{quote(qualified_id(row), safe='')}", forks)


@page("/agents", Paging)
def agents_page(request: PageRequest) -> Html:
    return render(request, "team/machines.html", **machines.list_agents(request.view, request.parameters(Paging)))
