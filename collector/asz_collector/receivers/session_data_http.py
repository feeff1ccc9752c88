"""The Ingest and Enrolment services over HTTP, for agents that can reach only the address of the pages.

A call is a POST of the request message, and the answer is the response message or {"error": "..."}.
"""

import functools
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from google.protobuf.message import Message

from asz_agent.shipping.http_transport import PATH, PROTOBUF
from asz_collector.access.callers import Caller
from asz_collector.access.gate import bearer
from asz_collector.access.tokens import Scope
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import TooLarge, UnsupportedType
from asz_collector.receivers import record_counts, session_data, statuses
from asz_collector.receivers.intake import Intake
from asz_collector.receivers.otlp_http import read_body
from asz_proto.ingest_pb2 import FinishRequest, StartRequest, SyncRequest

MessageT = TypeVar("MessageT", bound=Message)
Method = Callable[[Intake, web.Request], Awaitable[Message]]

# These requests are read before their caller is admitted.
_SMALL_REQUEST_BYTES = 1 << 20


def routes(intake: Intake) -> list[web.RouteDef]:
    methods = {"Ingest/Sync": _sync, "Ingest/Ship": _ship, "Enrolment/Start": _start, "Enrolment/Finish": _finish}
    return [web.post(f"{PATH}/{name}", functools.partial(_serve, intake, it)) for name, it in methods.items()]


async def _serve(intake: Intake, method: Method, request: web.Request) -> web.Response:
    try:
        # A page on another site cannot send this type, so it cannot write to a collector that asks for no token.
        if request.content_type != PROTOBUF:
            raise UnsupportedType(f"Content-Type must be {PROTOBUF}")
        response = web.Response(body=(await method(intake, request)).SerializeToString(), content_type=PROTOBUF)
    except ConnectionError:
        response = web.json_response({"error": "the request was cut short"}, status=400)
    except Exception as raised:
        error = statuses.as_known(raised)
        statuses.note_refusal(intake.metrics, error.status, str(error))
        response = web.json_response({"error": str(error)}, status=error.status)
        if statuses.is_retryable(error.status):
            response.headers["Retry-After"] = str(statuses.RETRY_SECONDS)
    response.headers["asz-time"] = str(now_ms())
    return response


async def _sync(intake: Intake, request: web.Request) -> Message:
    asked = await _small_message(SyncRequest, request)
    return await session_data.sync(intake, await _admit(intake, request, asked.host), asked)


async def _ship(intake: Intake, request: web.Request) -> Message:
    caller = await _admit(intake, request)
    with intake.lander.reserve() as take:
        data = await read_body(request, intake.settings.max_request_mib << 20, take)
    return await session_data.ship(intake, caller, data)


async def _start(intake: Intake, request: web.Request) -> Message:
    return await session_data.start_enrolment(intake, await _small_message(StartRequest, request), request.remote or "")


async def _finish(intake: Intake, request: web.Request) -> Message:
    return await session_data.finish_enrolment(intake, await _small_message(FinishRequest, request))


async def _admit(intake: Intake, request: web.Request, host: str = "") -> Caller:
    return await intake.gate.admit(bearer(request.headers.get("Authorization")), Scope.INGEST, host=host)


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"this request may hold {limit >> 20} MiB at most")


async def _small_message(cls: type[MessageT], request: web.Request) -> MessageT:
    data = await read_body(request, _SMALL_REQUEST_BYTES, lambda _: None, _too_large)
    return record_counts.parse(cls, data, record_depth=1)
