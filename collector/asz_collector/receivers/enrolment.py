"""The Enrolment service, through which `asz-agent login` gets a token."""

import asyncio
from urllib.parse import unquote

from asz_collector.access import enrolment
from asz_collector.core.errors import BadRequest
from asz_collector.receivers.intake import Intake
from asz_collector.receivers.session_data import Context
from asz_collector.receivers.statuses import aborting
from asz_proto.ingest_pb2 import FinishRequest, FinishResponse, StartRequest, StartResponse

# Callers with no token share one allowance. No token can have this name.
_STRANGERS = "(enrolment)"


class Enrolment:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    async def Start(self, request: StartRequest, context: Context) -> StartResponse:
        intake, settings = self._intake, self._intake.settings
        async with aborting(context, intake.metrics):
            intake.gate.requests.spend(_STRANGERS)
            if await intake.gate.is_open():
                raise BadRequest("this collector asks for no token, so `asz-agent` can send to it as it is")
            address = unquote(context.peer()).partition(":")[2].rpartition(":")[0]
            secret, code = await asyncio.to_thread(enrolment.start, intake.store, request.host, address)
        pages = settings.public_url or f"http{'s' * bool(settings.tls_cert)}://{{host}}:{settings.http.port}"
        url = f"{pages.rstrip('/')}/enrol"
        return StartResponse(secret=secret, code=code, url=url, lifetime_seconds=enrolment.LIFETIME_SECONDS)

    async def Finish(self, request: FinishRequest, context: Context) -> FinishResponse:
        async with aborting(context, self._intake.metrics):
            self._intake.gate.requests.spend(_STRANGERS)
            issued = await asyncio.to_thread(enrolment.finish, self._intake.store, request.secret)
        return FinishResponse(token=issued[0], owner=issued[1]) if issued else FinishResponse()
