"""The Ingest and Enrolment services over gRPC."""

from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import unquote

import grpc

from asz_collector.access.callers import Caller
from asz_collector.access.gate import bearer
from asz_collector.access.tokens import Scope
from asz_collector.core.clock import now_ms
from asz_collector.core.portions import portions
from asz_collector.receivers import session_data
from asz_collector.receivers.intake import Intake
from asz_collector.receivers.statuses import aborting
from asz_proto.ingest_pb2 import (
    FinishRequest,
    FinishResponse,
    ShipResponse,
    StartRequest,
    StartResponse,
    SyncRequest,
    SyncResponse,
)

STATES_PER_MESSAGE = 1000

Context = grpc.aio.ServicerContext[Any, Any]


async def admit(intake: Intake, context: Context, host: str = "") -> Caller:
    authorization = next((value for key, value in context.invocation_metadata() or () if key == "authorization"), None)
    return await intake.gate.admit(bearer(str(authorization or "")), Scope.INGEST, host=host)


class AgentServices:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    def ingest_handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Sync": grpc.unary_stream_rpc_method_handler(
                self.Sync, SyncRequest.FromString, SyncResponse.SerializeToString
            ),
            "Ship": grpc.unary_unary_rpc_method_handler(self.Ship, None, ShipResponse.SerializeToString),
        }
        return grpc.method_handlers_generic_handler("asz.v1.Ingest", methods)

    async def Sync(self, request: SyncRequest, context: Context) -> AsyncIterator[SyncResponse]:
        async with aborting(context, self._intake.metrics):
            response = await session_data.sync(self._intake, await admit(self._intake, context, request.host), request)
        states = list(response.sources)
        response.ClearField("sources")
        if response.ByteSize():
            yield response
        for some in portions(states, STATES_PER_MESSAGE):
            yield SyncResponse(sources=some)
        context.set_trailing_metadata((("asz-time", str(now_ms())),))  # `asz-agent doctor` compares the clocks.

    async def Ship(self, data: bytes, context: Context) -> ShipResponse:
        """Stores batches.

        An agent that is refused here goes on to call `Sync`, which records the refusal under its host.
        """
        async with aborting(context, self._intake.metrics):
            return await session_data.ship(self._intake, await admit(self._intake, context), data)

    async def Start(self, request: StartRequest, context: Context) -> StartResponse:
        async with aborting(context, self._intake.metrics):
            address = unquote(context.peer()).partition(":")[2].rpartition(":")[0]
            return await session_data.start_enrolment(self._intake, request, address)

    async def Finish(self, request: FinishRequest, context: Context) -> FinishResponse:
        async with aborting(context, self._intake.metrics):
            return await session_data.finish_enrolment(self._intake, request)
