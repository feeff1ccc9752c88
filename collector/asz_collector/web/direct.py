"""Answers a GET of the API inside this process, for a caller who can open the store anyway."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import cast
from urllib.parse import unquote

import msgspec
from multidict import MultiDict

from asz_collector.access.gate import Caller
from asz_collector.core.errors import NotFound
from asz_collector.core.settings import Settings
from asz_collector.queries.lookup import Session, find_session
from asz_collector.queries.view import Json, View, viewing
from asz_collector.store import open_store
from asz_collector.web.app import ROUTES
from asz_collector.web.routing import JSON, Call

_READING = [
    (re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", it.path)), it.handler)
    for it in ROUTES
    if it.method == "GET" and it.media_type == JSON
]


class _DirectCall(Call):
    """It has no request and no services, so it serves the routes that only read."""

    def __init__(self, settings: Settings, path: Mapping[str, str], query: Mapping[str, str]) -> None:
        self.caller, self.closing = Caller(), ExitStack()
        self._settings, self._path, self._query = settings, path, query

    @cached_property
    def view(self) -> View:
        store = self.closing.enter_context(open_store(self._settings.store, read_only=True))
        return self.closing.enter_context(viewing(store, self._settings))

    @cached_property
    def session(self) -> Session:
        return find_session(self.view, self.path["id"], by_prefix=True)

    @property
    def path(self) -> Mapping[str, str]:
        return self._path

    @property
    def parameters(self) -> Mapping[str, str]:
        return self._query


def get(settings: Settings, path: str, query: list[tuple[str, str]]) -> Json:
    for pattern, handler in _READING:
        if match := pattern.fullmatch(path):
            call = _DirectCall(
                settings, {name: unquote(it) for name, it in match.groupdict().items()}, MultiDict(query)
            )
            with call.closing:
                return cast(Json, msgspec.to_builtins(handler(call)))
    raise NotFound("not found")
