"""Receives OTLP over HTTP."""

import functools
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf import json_format
from google.protobuf.message import Message

from asz_collector.access.gate import bearer
from asz_collector.access.hosts import check_host
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import TooLarge, UnsupportedType
from asz_collector.receivers import otlp, otlp_encodings, statuses
from asz_collector.receivers.intake import Intake

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# A body that is compressed can be this many times larger, which decides whether it is decoded on the event loop.
_EXPANSION = 1000


def application(intake: Intake) -> web.Application:
    @web.middleware
    async def as_status(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            check_host(request.host, intake.settings.otlp_http, intake.settings.allowed_hosts)
            return await handler(request)
        except web.HTTPException as error:
            # 404 rather than 501 for a signal that asz has no use for: some exporters retry every 5xx.
            status, message = error.status, "asz accepts POST /v1/traces and /v1/logs, and stores no other signal"
        except ConnectionError:
            status, message = 400, "the request was cut short"
        except Exception as raised:
            known = statuses.as_known(raised)
            status, message = known.status, str(known)
        statuses.note_refusal(intake.metrics, status, message)
        response = _respond(request, statuses.status_message(status, message), status)
        if statuses.is_retryable(status):
            response.headers["Retry-After"] = str(statuses.RETRY_SECONDS)
        return response

    app = web.Application(middlewares=[as_status], handler_args={"auto_decompress": False})
    app.add_routes(web.post(f"/v1/{it.name}", functools.partial(_export, intake, it)) for it in otlp.SIGNALS)
    return app


async def _export(intake: Intake, signal: otlp.Signal, request: web.Request) -> web.Response:
    caller = await intake.gate.admit(bearer(request.headers.get("Authorization")), Scope.INGEST)
    if request.content_type not in (PROTOBUF, JSON):
        raise UnsupportedType(f"Content-Type must be {PROTOBUF} or {JSON}")
    limit, lander = intake.settings.max_request_mib << 20, intake.lander
    with lander.reserve() as take:
        data = await read_body(request, limit, take)
        if encoding := request.headers.get("Content-Encoding", "").strip().lower():
            data = await lander.decode(len(data) * _EXPANSION, lambda: otlp_encodings.decompress(data, encoding, limit))
            take(len(data))

        def decode() -> Message:
            if request.content_type == JSON:
                return otlp_encodings.parse_json(data, signal.request())
            return signal.parse(data)

        return _respond(request, await otlp.export(intake, signal, caller, len(data), decode, take))


async def read_body(
    request: web.Request,
    limit: int,
    take: Callable[[int], None],
    too_large: Callable[[int], TooLarge] = otlp_encodings.too_large,
) -> bytes:
    """Reads a request's body. `too_large` makes the error for one that is over the limit."""
    if (request.content_length or 0) > limit:
        raise too_large(limit)
    pieces, size = [], 0
    async for piece in request.content.iter_any():
        size += len(piece)
        if size > limit:
            raise too_large(limit)
        take(len(piece))
        pieces.append(piece)
    return b"".join(pieces)


def _respond(request: web.Request, message: Message, status: int = 200) -> web.Response:
    if request.content_type == JSON:
        return web.json_response(json_format.MessageToDict(message, use_integers_for_enums=True), status=status)
    return web.Response(body=message.SerializeToString(), status=status, content_type=PROTOBUF)
