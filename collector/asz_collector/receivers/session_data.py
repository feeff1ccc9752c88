"""The Ingest service, through which agents ship Session Data."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import grpc

from asz_collector.access.gate import Caller, bearer
from asz_collector.access.tokens import Scope
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import TooLarge
from asz_collector.core.portions import portions
from asz_collector.ingest import landing
from asz_collector.ingest.lander import Delivery
from asz_collector.queries.parameters import check_text
from asz_collector.receivers import counting
from asz_collector.receivers.intake import Intake
from asz_collector.receivers.statuses import aborting
from asz_collector.upkeep.adoption import adopt_resent, may_claim
from asz_proto.ingest_pb2 import Receipt, ShipRequest, ShipResponse, SyncRequest, SyncResponse
from asz_proto.session_data_pb2 import SourceState

STATES_PER_MESSAGE = 1000

Context = grpc.aio.ServicerContext[Any, Any]


async def admit(intake: Intake, context: Context, host: str = "") -> Caller:
    authorization = next((value for key, value in context.invocation_metadata() or () if key == "authorization"), None)
    return await intake.gate.admit(bearer(str(authorization or "")), Scope.INGEST, host=host)


class Ingest:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Sync": grpc.unary_stream_rpc_method_handler(
                self.Sync, SyncRequest.FromString, SyncResponse.SerializeToString
            ),
            "Ship": grpc.unary_unary_rpc_method_handler(self.Ship, None, ShipResponse.SerializeToString),
        }
        return grpc.method_handlers_generic_handler("asz.v1.Ingest", methods)

    async def Sync(self, request: SyncRequest, context: Context) -> AsyncIterator[SyncResponse]:
        async with aborting(context, self._intake.metrics):
            caller = await admit(self._intake, context, request.host)
            check_text("host", request.host)
            states = await asyncio.to_thread(self._states, caller.owner, request.host)
        for some in portions(states, STATES_PER_MESSAGE):
            yield SyncResponse(sources=some)
        context.set_trailing_metadata((("asz-time", str(now_ms())),))  # `asz-agent doctor` compares the clocks.

    async def Ship(self, data: bytes, context: Context) -> ShipResponse:
        """Takes bytes, to count before it decodes. An agent that is refused here calls `Sync`, which notes its host."""
        intake, lander = self._intake, self._intake.lander
        async with aborting(context, intake.metrics):
            caller = await admit(intake, context)
            request = await lander.decode(len(data), lambda: counting.parse(ShipRequest, data, record_depth=1))
            size = sum(min(batch.length, landing.MAX_BATCH_BYTES) for batch in request.batches if not batch.gap)
            if size > intake.settings.max_request_mib << 20:
                raise TooLarge(f"a request holds {intake.settings.max_request_mib} MiB at most, once decompressed")
            with lander.reserve() as take:
                take(size + len(data))
                checked = await lander.decode(size, lambda: [landing.check(batch) for batch in request.batches])
                if may_claim(caller.owner, checked):
                    await asyncio.to_thread(adopt_resent, intake.store, caller.owner, checked)
                status = request.status if request.status.host else None
                receipts = await lander.land(Delivery(caller.owner, checked, status=status))
        for receipt in receipts:
            intake.metrics.received.labels("session_data", Receipt.Outcome.Name(receipt.outcome).lower()).inc()
        return ShipResponse(receipts=receipts)

    def _states(self, owner: str, host: str) -> list[SourceState]:
        with self._intake.store.read() as connection:
            return list(landing.source_states(connection, owner, host))
