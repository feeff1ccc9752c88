"""The calls through which agents get a token and send Session Data. The gRPC and HTTP receivers both use them."""

import asyncio

from asz_collector.access import enrolment
from asz_collector.access.callers import Caller
from asz_collector.core.errors import BadRequest, Forbidden, TooLarge
from asz_collector.ingest import landing
from asz_collector.ingest.lander import Delivery
from asz_collector.queries.arguments import check_text
from asz_collector.receivers import record_counts
from asz_collector.receivers.intake import Intake
from asz_collector.upkeep.adoption import adopt_resent, may_claim
from asz_proto.ingest_pb2 import (
    FinishRequest,
    FinishResponse,
    Receipt,
    ShipRequest,
    ShipResponse,
    StartRequest,
    StartResponse,
    SyncRequest,
    SyncResponse,
)

# Callers with no token share one rate limit. No token can have this name.
_WITHOUT_TOKEN = "(enrolment)"
_NO_TEXT = "this collector accepts figures but no text from this sender (content: none)"


async def sync(intake: Intake, caller: Caller, request: SyncRequest) -> SyncResponse:
    def read() -> SyncResponse:
        with intake.store.read() as connection:
            sources = landing.source_states(connection, caller.owner, request.host)
            return SyncResponse(sources=sources, refuses_text=intake.refuses_text(caller))

    check_text("host", request.host)
    if intake.refuses_text(caller) and not request.can_omit_text:
        raise Forbidden(f"{_NO_TEXT}; upgrade asz-agent")
    return await asyncio.to_thread(read)


async def ship(intake: Intake, caller: Caller, data: bytes) -> ShipResponse:
    """Stores an agent's batches. It takes the request as bytes, so that its records can be counted before decoding."""
    lander = intake.lander
    request = await lander.decode(len(data), lambda: record_counts.parse(ShipRequest, data, record_depth=1))
    if intake.refuses_text(caller) and not all(it.without_text or it.gap for it in request.batches):
        raise Forbidden(_NO_TEXT)
    size = sum(min(batch.length, landing.MAX_BATCH_BYTES) for batch in request.batches if not batch.gap)
    if size > intake.settings.max_request_mib << 20:
        raise TooLarge(f"a request may hold {intake.settings.max_request_mib} MiB at most, once decompressed")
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


async def start_enrolment(intake: Intake, request: StartRequest, peer_address: str) -> StartResponse:
    settings = intake.settings
    intake.gate.requests.spend(_WITHOUT_TOKEN)
    if await intake.gate.is_open():
        raise BadRequest("this collector asks for no token, so `asz-agent` can send to it without a login")
    secret, code = await asyncio.to_thread(enrolment.start, intake.store, request.host, peer_address)
    pages = settings.public_url or f"http{'s' * bool(settings.tls_cert)}://{{host}}:{settings.http.port}"
    url = f"{pages.rstrip('/')}/enrol"
    return StartResponse(secret=secret, code=code, url=url, lifetime_seconds=enrolment.LIFETIME_SECONDS)


async def finish_enrolment(intake: Intake, request: FinishRequest) -> FinishResponse:
    intake.gate.requests.spend(_WITHOUT_TOKEN)
    issued = await asyncio.to_thread(enrolment.finish, intake.store, request.secret)
    token, owner = issued or (None, None)
    return FinishResponse(token=token, owner=owner)
