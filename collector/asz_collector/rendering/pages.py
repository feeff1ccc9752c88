"""How a feature declares its pages. A page is a function from a request to HTML, and knows nothing of HTTP."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from asz_collector.core.scopes import Scope
from asz_collector.queries.request import Request

Given = dict[str, str | list[str]]


@dataclass(kw_only=True)
class PageRequest(Request):
    address: str  # The path as the browser sent it.
    query: Mapping[str, str | tuple[str, ...]]
    cookies: Mapping[str, str]

    @property
    def given(self) -> Given:
        """The arguments in the address that are not empty."""
        listed = {name: [value] if isinstance(value, str) else value for name, value in self.query.items()}
        values = {name: [it for it in found if it.strip()] for name, found in listed.items()}
        return {name: found[0] if len(found) == 1 else found for name, found in values.items() if found}


class Html(NamedTuple):
    text: str
    status: int = 200


class Redirect(NamedTuple):
    location: str


PageFunction = Callable[[PageRequest], Html | Redirect]


class Page(NamedTuple):
    path: str
    function: PageFunction
    parameters: tuple[type[Struct], ...]
    scope: Scope


PAGES: list[Page] = []
BANNERS: list[Callable[[PageRequest], str]] = []
"""Functions that each render a notice, or nothing, above the results of every page that has the filter bar."""


def page(path: str, *parameters: type[Struct], scope: Scope = Scope.READ) -> Callable[[PageFunction], PageFunction]:
    """Declares a page.

    Unlike an API route, it ignores unknown arguments, which links gain as they are passed around.
    """

    def register(function: PageFunction) -> PageFunction:
        PAGES.append(Page(path, function, parameters, scope))
        return function

    return register
