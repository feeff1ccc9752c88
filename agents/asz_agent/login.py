"""Implements `asz-agent login`, which gets a token that a person approves in a browser."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from asz_agent.config import load
from asz_agent.credentials import store_credentials
from asz_agent.settings import COLLECTOR_KEYS, AgentSettings, Unset
from asz_agent.shipping.client import Client
from asz_agent.shipping.transport import Address, CallFailed
from asz_agent.sink import Unavailable
from asz_agent.startup import agent_settings
from asz_agent.state import StateError

_ASK_SECONDS = 1


def log_in(options: Mapping[str, Any]) -> Iterator[str]:
    """Yields what to tell the user, as it happens."""
    settings = agent_settings(options)
    # The answer will carry a token, so connections that are unsafe for sending one are refused here too.
    with contextlib.closing(Client(replace(settings, token="new"))) as collector:
        try:
            started = collector.start_enrolment(settings.host)
        except Unavailable as error:
            raise StateError(f"cannot log in at {error}") from None
        yield f"Open {_approval_page(started.url, collector.address)}"
        yield f"and enter the code {started.code} within {started.lifetime_seconds // 60} minutes."
        token, owner = _await_approval(collector, started.secret, time.monotonic() + started.lifetime_seconds)
    path = store_credentials(settings, token, options.get("host") or os.environ.get("ASZ_HOST"))
    yield f"This machine, {settings.host}, now sends as {owner}. Only you can read its token, in {path}."
    configured = load(AgentSettings, options.get("config"), {}, COLLECTOR_KEYS)
    if configured.token:
        yield "Warning: ASZ_TOKEN or `token` in the settings is used in place of the new token. Remove it."
    if not isinstance(configured.collector, Unset) and configured.collector != settings.collector:
        yield f"Warning: the settings name another collector, {configured.collector}, which will not get this token."
    yield "`asz-agent install` starts the agent as a service, or restarts it."


def _approval_page(url: str, address: Address) -> str:
    """Returns the address of the approval page. A collector that does not know its own name writes "{host}" for it."""
    if address.url and "{host}" in url:
        return f"{address.url}/{url.rpartition('/')[2]}"
    return url.replace("{host}", str(address).rpartition(":")[0])


def _await_approval(collector: Client, secret: str, deadline: float) -> tuple[str, str]:
    while time.monotonic() < deadline:
        time.sleep(_ASK_SECONDS)
        try:
            if (answer := collector.finish_enrolment(secret)).token:
                return answer.token, answer.owner
        except CallFailed as error:
            if error.status == 404:
                break
    raise StateError("the machine was refused, or not approved in time")
