"""The table of routes, from which the server, its access rules and the OpenAPI document are all made."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import msgspec
from aiohttp import web
from msgspec import Struct

from asz_collector.access.gate import Caller
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import BadRequest
from asz_collector.queries.filter_values import resolved
from asz_collector.queries.lookup import Session, find_session
from asz_collector.queries.parameters import Filters, ParametersT, parse
from asz_collector.queries.view import Json, View, viewing
from asz_collector.web.services import Services

JSON, HTML = "application/json", "text/html"


@dataclass
class Call:
    """One request that has been let in."""

    services: Services
    caller: Caller
    request: web.Request
    closing: ExitStack = field(default_factory=ExitStack)
    content: bytes = b""
    opened: set[tuple[str, str]] = field(default_factory=set)  # As in `View`.

    @cached_property
    def view(self) -> View:
        view = self.closing.enter_context(viewing(self.services.store, self.services.settings, self.caller.sight))
        self.opened = view.opened
        return view

    @cached_property
    def session(self) -> Session:
        """A request that changes something has to give the whole id."""
        return find_session(self.view, self.path["id"], by_prefix=self.request.method in ("GET", "HEAD"))

    @property
    def path(self) -> Mapping[str, str]:
        return self.request.match_info

    def body(self, cls: type[ParametersT]) -> ParametersT:
        """A JSON object, read as a query is."""
        try:
            return parse(cls, msgspec.json.decode(self.content or b"{}", type=dict))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise BadRequest("the body has to be a JSON object") from None

    @property
    def parameters(self) -> Mapping[str, str]:
        return self.request.query

    def query(self, cls: type[ParametersT]) -> ParametersT:
        parsed = parse(cls, self.parameters)
        return cast(ParametersT, resolved(self.view, parsed)) if isinstance(parsed, Filters) else parsed


Answer = Json | web.StreamResponse
Handler = Callable[[Call], Answer | Awaitable[Answer]]
"""One that is no coroutine runs in a thread, and may read the store."""
HandlerT = TypeVar("HandlerT", bound=Callable[[Call], Any])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Handler  # Its docstring describes the route.
    parameters: tuple[type[Struct], ...]
    scope: Scope | None  # None needs no token.
    media_type: str


class Routes(list[Route]):
    def __init__(self, media_type: str) -> None:
        self._media_type = media_type

    def on(
        self,
        path: str,
        *parameters: type[Struct],
        method: str = "GET",
        scope: Scope | None = Scope.READ,
        media_type: str | None = None,
    ) -> Callable[[HandlerT], HandlerT]:
        def register(handler: HandlerT) -> HandlerT:
            self.append(Route(method, path, handler, parameters, scope, media_type or self._media_type))
            return handler

        return register
