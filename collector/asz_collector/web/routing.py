"""The table of routes, from which the server, its access rules and the OpenAPI document are all made."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web
from msgspec import Struct

from asz_collector.core.scopes import Scope
from asz_collector.queries.declarations import AuditAction, Download, Question
from asz_collector.rendering.pages import Html, Page, PageRequest, Redirect
from asz_collector.web.services import Services

JSON, HTML, FILE = "application/json", "text/html", "application/octet-stream"


@dataclass(kw_only=True)
class Call(PageRequest):
    """One HTTP request whose caller has been admitted."""

    services: Services
    request: web.Request


Answer = Mapping[str, Any] | Html | Redirect | Download | web.StreamResponse
Handler = Callable[[Call], Answer | Awaitable[Answer]]
"""A handler that is not a coroutine runs in a thread, and may read the store."""
HandlerT = TypeVar("HandlerT", bound=Callable[[Call], Any])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Handler
    parameters: tuple[type[Struct], ...]
    scope: Scope | None  # None needs no token.
    media_type: str
    audit: AuditAction | None = "read"
    question: Question[Any] | None = None


def route_of_question(question: Question[Any]) -> Route:
    def handler(call: Call) -> Any:
        return call.answer(question)

    media_type = FILE if question.result is Download else JSON
    path, structs = str(question.path), question.structs
    return Route(question.method, path, handler, structs, question.scope, media_type, question.audit, question)


def route_of_page(page: Page) -> Route:
    audit: AuditAction = "search" if any("q" in it.__struct_fields__ for it in page.parameters) else "read"
    return Route("GET", page.path, page.function, page.parameters, page.scope, HTML, audit)


class Routes(list[Route]):
    """Routes that need HTTP itself, such as cookies or a stream. All others are questions or pages of a feature."""

    def __init__(self, media_type: str) -> None:
        self._media_type = media_type

    def on(
        self, path: str, *, method: str = "GET", scope: Scope | None = Scope.READ, media_type: str | None = None
    ) -> Callable[[HandlerT], HandlerT]:
        def register(handler: HandlerT) -> HandlerT:
            self.append(Route(method, path, handler, (), scope, media_type or self._media_type))
            return handler

        return register
