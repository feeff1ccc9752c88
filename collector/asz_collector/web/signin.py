"""The routes for signing in and out.

A browser signs in with a token or through the provider, and then sends a cookie that scripts cannot read. The command
line gets a token of its own once someone approves it in a browser.
"""

import asyncio
import base64
import importlib.util
import re

import msgspec
from aiohttp import web

from asz_collector.access import enrolment, people, signins
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import AszError, BadRequest, Forbidden, NotFound, Unauthenticated
from asz_collector.queries.types import Json
from asz_collector.rendering.responses import THEME_COOKIE, render_anonymous
from asz_collector.web.dispatch import to_response
from asz_collector.web.routing import HTML, Call, Routes

COOKIE = "asz_signin"
# The first release kept the token itself in this cookie, so it is deleted wherever it is found.
_TOKEN_COOKIE = "asz_token"
_ATTEMPT_COOKIE, _ATTEMPT_SECONDS = "asz_attempt_", 600
_WITHOUT_TOKEN = "(login)"  # No token can have this name.
_OWN_PATH = re.compile(r"/(?![/\\]|signout|signin)[!-~]{0,2000}")

routes = Routes(HTML)


@routes.on("/signin", scope=None)
async def signin_page(call: Call) -> web.StreamResponse:
    return _form(call, call.request.query.get("next", "/"))


@routes.on("/signin", method="POST", scope=None)
async def sign_in(call: Call) -> web.StreamResponse:
    form = await call.request.post()
    token, target = str(form.get("token", "")).strip(), str(form.get("next", ""))
    try:
        caller = await call.services.gate.admit(token, Scope.READ)
    except (Unauthenticated, Forbidden) as error:
        return _form(call, target, error)
    return await _start_signin(call, target, token=token) if caller.token else _redirect(_safe_target(target))


@routes.on("/signin/provider", scope=None)
async def go_to_provider(call: Call) -> web.StreamResponse:
    target = _safe_target(call.request.query.get("next", ""))
    try:
        _check_provider(call)
        from asz_collector.access import sso

        address, attempt = await sso.begin(call.services.settings, target)
    except AszError as error:
        return _form(call, target, error)
    response = _redirect(address)
    encoded = base64.urlsafe_b64encode(msgspec.json.encode(attempt)).decode().rstrip("=")
    # Each attempt has its own cookie, so that two tabs can sign in at once.
    _set_cookie(call, response, _ATTEMPT_COOKIE + attempt.state, encoded, _ATTEMPT_SECONDS, path="/signin")
    return response


@routes.on("/signin/callback", scope=None)
async def return_from_provider(call: Call) -> web.StreamResponse:
    services, query, target = call.services, call.request.query, "/"
    name = _ATTEMPT_COOKIE + query.get("state", "")
    try:
        _check_provider(call)
        from asz_collector.access import sso

        if "error" in query:
            raise Forbidden(f"the provider did not sign you in: {re.sub(r'[^a-z_]', '', query['error'])[:40]}")
        try:
            attempt = msgspec.json.decode(base64.urlsafe_b64decode(call.request.cookies[name] + "=="), type=sso.Attempt)
        except (KeyError, ValueError, msgspec.DecodeError):
            raise BadRequest(
                "the state of this sign-in is unknown: it was begun in another browser, too long ago, "
                f"or at another address than {services.settings.public_url}"
            ) from None
        target = attempt.target
        claims = await sso.finish(services.settings, attempt, query.get("code", ""))
        identity = await asyncio.to_thread(people.admit_identity, services.store, services.settings, claims)
        response = await _start_signin(call, target, identity=identity)
    except AszError as error:
        response = _form(call, target, error)
    if name in call.request.cookies:
        response.del_cookie(name, path="/signin")
    return response


@routes.on("/signout", method="POST", scope=None)
async def sign_out(call: Call) -> web.StreamResponse:
    await _end_current_signin(call)
    response = _redirect("/signin")
    response.del_cookie(COOKIE)
    if _TOKEN_COOKIE in call.request.cookies:
        response.del_cookie(_TOKEN_COOKIE)
    return response


@routes.on("/signin/command", method="POST", scope=None)
async def start_login(call: Call) -> Json:
    """Gives `asz login` a code for its user to approve, and a secret to fetch the token with."""
    services, host = call.services, await _field(call, "host")
    if await services.gate.is_open():
        raise BadRequest("this collector asks for no token, so commands can ask it without a login")
    address = call.request.remote or ""
    secret, code = await asyncio.to_thread(enrolment.start, services.store, host, address, is_login=True)
    url = services.settings.public_url
    return {"secret": secret, "code": code, "url": url, "lifetime_seconds": enrolment.LIFETIME_SECONDS}


@routes.on("/signin/command/token", method="POST", scope=None)
async def finish_login(call: Call) -> Json:
    issued = await asyncio.to_thread(enrolment.finish, call.services.store, await _field(call, "secret"))
    token, owner = issued or (None, None)
    return {"token": token, "owner": owner}


@routes.on("/signout/command", method="POST")
async def end_login(call: Call) -> Json:
    await asyncio.to_thread(enrolment.end_login, call.services.store, call.caller)
    call.services.changes.wake_readers()
    return {}


async def _field(call: Call, name: str) -> str:
    """Reads the JSON body of a caller who has no token yet. All such callers share one rate limit."""
    call.services.gate.requests.spend(_WITHOUT_TOKEN)
    try:
        return msgspec.json.decode(await call.request.read(), type=dict[str, str])[name]
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError):
        raise BadRequest(f"the body has to be a JSON object with the text `{name}`") from None


async def _start_signin(call: Call, target: str, **proof: str) -> web.StreamResponse:
    seconds = call.services.settings.signin_lifetime
    await _end_current_signin(call)
    signin = await asyncio.to_thread(signins.begin, call.services.store, round(seconds * 1000), **proof)
    response = _redirect(_safe_target(target))
    _set_cookie(call, response, COOKIE, signin, max(round(seconds), 1))
    if _TOKEN_COOKIE in call.request.cookies:
        response.del_cookie(_TOKEN_COOKIE)
    return response


async def _end_current_signin(call: Call) -> None:
    if signin := call.request.cookies.get(COOKIE):
        await asyncio.to_thread(signins.end, call.services.store, signin)
        call.services.changes.wake_readers()


def _check_provider(call: Call) -> None:
    if not call.services.settings.sso_issuer:
        raise NotFound("this collector has no identity provider; the setting sso_issuer names one")
    if not importlib.util.find_spec("authlib"):
        raise AszError("single sign-on needs the extra `sso`: pip install 'asz[sso]'")


def _form(call: Call, target: str, error: AszError | None = None) -> web.StreamResponse:
    context = {"has_provider": bool(call.services.settings.sso_issuer), "theme": call.request.cookies.get(THEME_COOKIE)}
    status = error.status if error else 200
    return to_response(render_anonymous("signin.html", status, next=_safe_target(target), problem=error, **context))


def _safe_target(target: str) -> str:
    return target if _OWN_PATH.fullmatch(target) else "/"


def _redirect(address: str) -> web.StreamResponse:
    return web.Response(status=303, headers={"Location": address})


def _set_cookie(call: Call, response: web.StreamResponse, name: str, value: str, seconds: int, path: str = "/") -> None:
    request = call.request
    secure = request.secure or request.headers.get("X-Forwarded-Proto") == "https"
    response.set_cookie(name, value, max_age=seconds, path=path, httponly=True, samesite="Lax", secure=secure)
