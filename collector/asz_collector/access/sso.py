"""Implements OpenID Connect's code flow with PKCE through Authlib, and explains Authlib's errors."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, InvalidIDTokenError
from authlib.integrations.base_client.async_app import AsyncOAuth2Mixin
from authlib.integrations.base_client.async_openid import AsyncOpenIDMixin
from authlib.integrations.httpx_client import AsyncOAuth2Client

from asz_collector.access.claims import are_complete
from asz_collector.core.errors import AszError, Forbidden
from asz_collector.core.settings import Settings

CALLBACK = "/signin/callback"
_TIMEOUT_SECONDS = 10
_CLOCKS_MAY_DIFFER_SECONDS = 60
_CLOCK_IS_BEHIND = (
    f"it is dated in the future, so the collector's clock is more than {_CLOCKS_MAY_DIFFER_SECONDS} seconds behind the "
    "provider's. Set the collector's clock"
)
# The cause to show, by a word in Authlib's error message.
_FAULTS = {
    "nonce": "its nonce belongs to another sign-in",
    "'aud'": "its audience is another application",
    "azp": "its audience is another application",
    "'iss'": "it names another issuer",
    "expired": "it has expired; if that repeats, check the collector's clock",
    "future": _CLOCK_IS_BEHIND,
    "not yet valid": _CLOCK_IS_BEHIND,
    "signature": "its signature is wrong",
    "key": "its signature matches none of the provider's keys",
}


class ProviderUnavailable(AszError):
    status = 502


class Attempt(NamedTuple):
    """What the browser keeps while it is at the provider, so that it can come back to any collector."""

    state: str
    nonce: str
    verifier: str
    target: str


class _Client(AsyncOAuth2Mixin[Any], AsyncOpenIDMixin, BaseApp[Any]):
    client_cls = AsyncOAuth2Client


async def begin(settings: Settings, target: str) -> tuple[str, Attempt]:
    """Starts a sign-in, and returns the URL to send the browser to."""
    with _explained():
        made = await _client(settings).create_authorization_url(_callback(settings))
    return made["url"], Attempt(made["state"], made["nonce"], made["code_verifier"], target)


async def finish(settings: Settings, attempt: Attempt, code: str) -> dict[str, Any]:
    """Returns the verified claims."""
    client = _client(settings)
    with _explained():
        token = await client.fetch_access_token(_callback(settings), code=code, code_verifier=attempt.verifier)
        if not (claims := await client.parse_id_token(token, attempt.nonce, leeway=_CLOCKS_MAY_DIFFER_SECONDS)):
            raise Forbidden("the provider gave no ID token")
        if not are_complete(claims, settings) and client.server_metadata.get("userinfo_endpoint"):
            more = dict(await client.userinfo(token={**token, "userinfo": claims}))
            if more.get("email") != claims.get("email", more.get("email")):
                more.pop("email_verified", None)  # It is about another address than the ID token's.
            return {**more, **claims}
    return dict(claims)


def _client(settings: Settings) -> _Client:
    """Returns a new client. Nothing is cached, because people sign in rarely and the provider's keys change."""
    return _Client(
        FrameworkIntegration("asz"),
        client_id=settings.sso_client_id,
        client_secret=settings.sso_client_secret,
        server_metadata_url=f"{(settings.sso_issuer or '').rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *settings.sso_scopes.split()])),
            "code_challenge_method": "S256",
            "timeout": _TIMEOUT_SECONDS,
        },
    )


def _callback(settings: Settings) -> str:
    return (settings.public_url or "").rstrip("/") + CALLBACK


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InvalidIDTokenError as error:
        fault = next((words for sign, words in _FAULTS.items() if sign in str(error)), error.error)
        raise Forbidden(f"the provider's ID token cannot be accepted: {fault}") from None
    except AuthlibBaseError as error:
        raise Forbidden(f"the provider did not confirm the sign-in: {error}") from None
    except httpx2.HTTPError as error:
        cause = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
        raise ProviderUnavailable(f"the provider cannot be reached ({cause}); try again later") from None
    except (ValueError, RuntimeError):
        raise ProviderUnavailable("the provider's answer is not OpenID Connect; see the setting sso_issuer") from None
