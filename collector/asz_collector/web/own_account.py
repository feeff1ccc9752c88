"""Restricts a server that asks for no token to root and the account that started it."""

import asyncio
import weakref

from aiohttp import web

from asz_collector.access import local_account
from asz_collector.access.gate import bearer
from asz_collector.web.services import Services

_COOKIE_SECONDS = 365 * 86_400


class OwnAccount:
    def __init__(self, services: Services) -> None:
        self._services = services
        # Reading the system's socket table takes milliseconds, so each connection is looked up once.
        self._own_connections: weakref.WeakSet[asyncio.BaseTransport] = weakref.WeakSet()

    async def check(self, request: web.Request) -> web.Response | None:
        """Raises Forbidden for anyone else. For a link with the secret, it returns a redirect that sets a cookie."""
        gate, settings = self._services.gate, self._services.settings
        if not gate.may_be_open:
            return None
        cookie = f"asz_secret_{settings.http.port}"  # Browsers share cookies among the ports of a host.
        if local_account.is_secret(settings, secret := request.query.get(local_account.PARAMETER, "")):
            response = web.Response(status=303, headers={"Location": "/"})
            response.set_cookie(cookie, secret, max_age=_COOKIE_SECONDS, httponly=True, samesite="Lax")
            return response
        given = request.cookies.get(cookie), bearer(request.headers.get("Authorization"))
        is_own = any(local_account.is_secret(settings, it) for it in given) or await self._is_own(request.transport)
        if not is_own and await gate.is_open():
            raise local_account.refusal(settings)
        return None

    async def _is_own(self, transport: asyncio.BaseTransport | None) -> bool:
        if transport is None:
            return False
        if transport not in self._own_connections:
            ends = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
            if not all(ends) or not await asyncio.to_thread(local_account.is_own_connection, *ends):
                return False
            self._own_connections.add(transport)
        return True
