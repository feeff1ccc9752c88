"""The home page, the list of sessions beside a replay, and the search box that every list has."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from asz_collector.core.errors import BadRequest
from asz_collector.features.sessions import home, search_box
from asz_collector.queries import filter_values, sessions
from asz_collector.queries.arguments import parse
from asz_collector.queries.lookup import OF_STEPS
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session.parameters import Listing
from asz_collector.rendering.pages import PAGES, Html, PageRequest, Redirect, page
from asz_collector.rendering.responses import part, render_filtered

_NOT_NARROWING = {"sort", "order", "cursor", "back", "limit", "tz", "all"}


class Typed(Struct, frozen=True, kw_only=True):
    find: str = ""  # What is in the search box.
    to: str = "/"  # The page that the box is on.


@page("/", Filters, Listing, Paging)
def index_page(request: PageRequest) -> Html:
    def results(filters: Filters) -> dict[str, Any]:
        index = _index(request, filters)
        is_home = index["sessions"] and request.given.keys() <= {"tz"}
        return {"index": index, "home": home.overview(request.view, filters, index["sessions"]) if is_home else None}

    return render_filtered(request, "sessions/index.html", results)


@page("/parts/sessions", Filters, Listing, Paging)
def index_part(request: PageRequest) -> Html:
    return part("sessions/table.html", "table", _index(request, request.parameters(Filters)))


@page("/parts/session-list", Filters, Listing, Paging, Typed)
def sidebar_part(request: PageRequest) -> Html:
    """Renders the list beside a replay, where the words in the search box filter by title."""
    given = {name: it for name, it in request.given.items() if name != "find"}
    words, given = search_box.read(request.parameters(Typed).find, given)
    given |= {"title": words} if words else {}
    try:
        filters = filter_values.resolved(request.view, parse(Filters, given))
        found = sessions.list_sessions(request.view, filters, parse(Listing, given), parse(Paging, given))
    except BadRequest as error:
        return part("sessions/sidebar.html", "rows", {"problem": str(error)}, given)
    return part("sessions/sidebar.html", "rows", found, given)


@page("/find", Typed)
def find_page(request: PageRequest) -> Redirect:
    """Leads from the search box to the address of what was typed into it."""
    typed, given = _typed(request)
    return Redirect(search_box.address(typed.to, *search_box.read(typed.find, given)))


@page("/parts/suggestions", Typed)
def suggestions_part(request: PageRequest) -> Html:
    typed, given = _typed(request)
    return part("parts/filters.html", "suggestions", search_box.suggestions(request.view, typed.to, typed.find, given))


def _typed(request: PageRequest) -> tuple[Typed, Mapping[str, Any]]:
    typed = request.parameters(Typed)
    if typed.to not in {it.path for it in PAGES if Filters in it.parameters and "{" not in it.path}:
        typed = replace(typed, to="/")
    return typed, {name: it for name, it in request.given.items() if name not in Typed.__struct_fields__}


def _index(request: PageRequest, filters: Filters) -> dict[str, Any]:
    asked, paging = request.given, request.parameters(Paging)
    narrowed = not asked.keys() <= _NOT_NARROWING
    # A filter has to show every session that it matches, not only the latest of each conversation.
    listing = replace(request.parameters(Listing), fold=not narrowed)
    found = sessions.list_sessions(request.view, filters, listing, paging, with_total=True)
    home.add_details(request.view, found["sessions"])
    return {
        **found,
        "rows": home.with_scripts_grouped(found["sessions"]) if listing.sort == "activity" else found["sessions"],
        "listing": listing,
        "given": asked,
        "page_size": paging.size,
        "of_steps": {name: value for name, value in asked.items() if name in ("since", "until", "tz", *OF_STEPS)},
        "narrowed": narrowed,
        "local": request.local,
        "viewer": request.caller,
    }
