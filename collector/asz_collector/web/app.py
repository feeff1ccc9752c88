"""Builds the web application: the routes, behind the host check, authentication and the security headers."""

import contextlib
import functools
import inspect
import re
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from asz_agent.logs import log
from asz_collector import __version__, features
from asz_collector.access import claims
from asz_collector.access.callers import Caller
from asz_collector.access.gate import bearer
from asz_collector.access.hosts import check_host
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import AszError, Unauthenticated
from asz_collector.queries.remote import VERSION_HEADER
from asz_collector.queries.types import Json
from asz_collector.rendering import assets
from asz_collector.rendering.pages import PAGES
from asz_collector.rendering.responses import THEME_COOKIE, render_anonymous
from asz_collector.web import monitoring, openapi, origin, signin
from asz_collector.web.dispatch import respond, to_response
from asz_collector.web.own_account import OwnAccount
from asz_collector.web.routing import HTML, JSON, Call, Route, Routes, route_of_page, route_of_question
from asz_collector.web.services import Services

HEALTH_CHECKS = ("/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    VERSION_HEADER: __version__,
}

_own = Routes(JSON)


@_own.on("/api/openapi.json")
def get_openapi(call: Call) -> Json:
    """Returns this document."""
    return openapi.document(route for route in ROUTES if route.media_type != HTML)


def all_routes() -> tuple[Route, ...]:
    features.modules_named("pages")
    questions = [route_of_question(it) for it in features.all_questions() if it.path]
    return (*monitoring.routes, *questions, *_own, *map(route_of_page, PAGES), *signin.routes)


ROUTES = all_routes()


def application(services: Services) -> web.Application:
    claims.check_settings(services.settings)
    own_account = OwnAccount(services)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path not in HEALTH_CHECKS:
                check_host(request.host, services.settings.http, services.settings.allowed_hosts)
                if (redirect := await own_account.check(request)) is not None:
                    return redirect
            return await handler(request)
        except ConnectionError:
            return web.Response(status=400)  # The caller has gone.
        except Exception as raised:
            error = _as_known(raised, request)
            services.metrics.refusals.labels(error.status).inc()
            return await _failure(services, request, error)

    app = web.Application(middlewares=[guard], client_max_size=1 << 16)
    for route in ROUTES:
        # An id can hold braces, which aiohttp's own pattern leaves out.
        path = re.sub(r"{(\w+)}", r"{\1:[^/]+}", route.path)
        app.add_routes([web.route(route.method, path, functools.partial(_serve, services, route))])
    app.router.add_static(assets.URL, assets.FOLDER)
    app.router.add_static("/static", assets.FOLDER)
    app.on_response_prepare.append(_add_headers)
    return app


async def _serve(services: Services, route: Route, request: web.Request) -> web.StreamResponse:
    is_ours = request.method in origin.READING_METHODS or origin.check_origin(request)
    caller = await _admit(services, request, route.scope, is_ours) if route.scope else Caller()
    return await respond(services, route, request, caller)


async def _admit(services: Services, request: web.Request, scope: Scope, is_ours: bool) -> Caller:
    cookie = request.cookies.get(signin.COOKIE) if is_ours else None
    return await services.gate.admit(bearer(request.headers.get("Authorization")), scope, signin=cookie)


def _as_known(raised: Exception, request: web.Request) -> AszError:
    if isinstance(raised, AszError):
        return raised
    if isinstance(raised, web.HTTPException):
        error = AszError(raised.reason.lower())
        error.status = raised.status
        return error
    # An exception's message can quote a transcript, so only its type and place are logged.
    frame = inspect.trace(0)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    log.error("a request failed", method=request.method, error=type(raised).__name__, at=place)
    return AszError("asz failed on this request; its log says where")


async def _failure(services: Services, request: web.Request, error: AszError) -> web.StreamResponse:
    is_page = HTML in request.headers.get("Accept", "") and not request.path.startswith("/api/")
    if is_page and isinstance(error, Unauthenticated):
        return web.Response(status=303, headers={"Location": f"/signin?next={quote(request.raw_path, safe='')}"})
    if is_page:
        viewer = None
        with contextlib.suppress(AszError):
            check_host(request.host, services.settings.http, services.settings.allowed_hosts)
            viewer = await _admit(services, request, Scope.READ, True)
        theme = request.cookies.get(THEME_COOKIE)
        response = to_response(render_anonymous("error.html", error.status, error=error, viewer=viewer, theme=theme))
    else:
        response = to_response({"error": str(error), **error.details}, error.status)
    if isinstance(error, Unauthenticated):
        response.headers["WWW-Authenticate"] = "Bearer"
    if error.status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if request.path.startswith(assets.URL) and response.status == 200:
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
    else:
        response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"
