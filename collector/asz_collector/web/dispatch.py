"""Reads a request's arguments, runs its route's handler, and turns the result into an HTTP response."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast
from urllib.parse import quote

import msgspec
from aiohttp import web

from asz_agent.logs import log
from asz_collector.access.callers import Caller
from asz_collector.core.errors import BadRequest
from asz_collector.queries.arguments import grouped, refuse_unknown
from asz_collector.queries.declarations import Download
from asz_collector.rendering.pages import Html, Redirect
from asz_collector.web import read_audit
from asz_collector.web.routing import FILE, HTML, JSON, Answer, Call, Route
from asz_collector.web.services import Services

MAX_BODY_BYTES = 32 << 20  # This applies to a question, whose caller is authenticated before the body is read.
STALLED_SECONDS = 60  # A download ends when its reader takes nothing for this long.
_CHUNK_BYTES = 1 << 16
# A download holds its thread and a connection to the store while it lasts, so it must not use those of other requests.
_downloads = ThreadPoolExecutor(4, "download")


async def respond(services: Services, route: Route, request: web.Request, caller: Caller) -> web.StreamResponse:
    query = grouped(request.query.items())
    call = Call(
        open_store=lambda: services.store,
        settings=services.settings,
        arguments=await _arguments(route, request, query),
        caller=caller,
        writes=bool(route.question and route.question.writes),
        gate=services.gate,
        local=services.local,
        address=request.rel_url.raw_path,
        query=query,
        cookies=request.cookies,
        services=services,
        request=request,
    )
    if inspect.iscoroutinefunction(route.handler):
        return to_response(await route.handler(call))
    loop = asyncio.get_running_loop()
    response = await loop.run_in_executor(_downloads if route.media_type == FILE else None, _answer, route, call, loop)
    if call.writes:
        services.changes.note_commit()
    return response


def to_response(answer: Answer, status: int = 200) -> web.StreamResponse:
    if isinstance(answer, Html):
        return web.Response(text=answer.text, content_type=HTML, status=answer.status)
    if isinstance(answer, Redirect):
        return web.Response(status=302, headers={"Location": answer.location})
    if isinstance(answer, web.StreamResponse):
        return answer
    return web.Response(body=msgspec.json.encode(answer), content_type=JSON, status=status)


async def _arguments(route: Route, request: web.Request, query: Mapping[str, Any]) -> dict[str, Any]:
    given = query
    if route.question:
        known = route.question.parameters.keys() - route.question.in_path
        if route.question.has_body:
            if query:
                raise BadRequest("this route takes its arguments in a JSON body, and none in the query string")
            given = _json_object(await request.clone(client_max_size=MAX_BODY_BYTES).read())
        refuse_unknown(given, known)
    elif route.path.startswith("/api/"):
        refuse_unknown(given, ())
    return {**given, **request.match_info}


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BadRequest("the body has to be a JSON object") from None


def _answer(route: Route, call: Call, loop: asyncio.AbstractEventLoop) -> web.StreamResponse:
    with call.closing:
        answer = cast(Answer, route.handler(call))
        if isinstance(answer, Download):
            return _send(answer, call.request, loop, lambda: read_audit.record_reading(route, call))
        response = to_response(answer)
    read_audit.record_reading(route, call)
    return response


def _send(
    download: Download, request: web.Request, loop: asyncio.AbstractEventLoop, audit: Callable[[], None]
) -> web.StreamResponse:
    """Streams a download from the thread that holds the view, handing each chunk to the event loop."""

    def wait_for(sending: Any) -> None:
        asyncio.run_coroutine_threadsafe(asyncio.wait_for(sending, STALLED_SECONDS), loop).result(STALLED_SECONDS + 1)

    chunks = _chunks(download.pieces)
    first = next(chunks, b"")  # A failure up to here still gets its own status.
    audit()
    disposition = f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"
    response = web.StreamResponse(headers={"Content-Type": download.media_type, "Content-Disposition": disposition})
    try:
        wait_for(response.prepare(request))
        wait_for(response.write(first))
        for chunk in chunks:
            wait_for(response.write(chunk))
    except Exception as error:
        # Breaking the connection is the only way left to tell the client that the file is incomplete.
        log.warning("a download was cut short", error=type(error).__name__)
        if request.transport:
            loop.call_soon_threadsafe(request.transport.abort)
    return response


def _chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for piece in pieces:
        held += piece
        if len(held) >= _CHUNK_BYTES:
            yield bytes(held)
            held.clear()
    if held:
        yield bytes(held)
