"""A browser gives its token once, and from then on sends it in a cookie that scripts cannot read."""

import re
from urllib.parse import urlsplit

from aiohttp import web

from asz_collector.access.tokens import Scope
from asz_collector.core.errors import Forbidden, Unauthenticated
from asz_collector.web.responses import page
from asz_collector.web.routing import HTML, Call, Routes

COOKIE = "asz_token"
COOKIE_SECONDS = 30 * 86_400
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

routes = Routes(HTML)


def check_origin(request: web.Request) -> None:
    """A page from elsewhere can post a form here, and its browser then says where it is from."""
    if (origin := request.headers.get("Origin")) is not None and urlsplit(origin).netloc != request.host:
        raise Forbidden("the request comes from another site")


@routes.on("/signin", scope=None)
def signin_page(call: Call) -> web.Response:
    return page("signin.html", next=call.request.query.get("next", "/"), problem=None)


@routes.on("/signin", method="POST", scope=None)
async def sign_in(call: Call) -> web.Response:
    form = await call.request.post()
    token, target = str(form.get("token", "")).strip(), str(form.get("next", ""))
    try:
        caller = await call.services.gate.admit(token, Scope.READ)
    except (Unauthenticated, Forbidden) as error:
        return page("signin.html", status=error.status, next=target, problem=str(error))
    response = web.Response(status=303, headers={"Location": target if _OWN_PATH.fullmatch(target) else "/"})
    if caller.token:
        secure = call.request.secure or call.request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(COOKIE, token, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax", secure=secure)
    return response


@routes.on("/signout", method="POST", scope=None)
async def sign_out(call: Call) -> web.Response:
    response = web.Response(status=303, headers={"Location": "/signin"})
    response.del_cookie(COOKIE)
    return response
