"""Takes an end user's feedback on a run of an app, as one JSON object that is posted with the app's ingest token.

It is stored as an OTLP evaluation record. So it can arrive before or after the spans, and is masked, exported and
forgotten with them.
"""

import functools
import time
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta, Struct
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from asz_collector.access.gate import bearer
from asz_collector.access.tokens import Scope
from asz_collector.annotations import drafts
from asz_collector.annotations.types import Draft
from asz_collector.core.errors import BadRequest, TooLarge, UnsupportedType
from asz_collector.dialects.otel.evaluations import EVALUATION
from asz_collector.dialects.otel.feedback import FEEDBACK_SCOPE
from asz_collector.receivers import otlp, statuses
from asz_collector.receivers.intake import Intake
from asz_collector.receivers.otlp_http import JSON, read_body

MAX_BODY_BYTES = 1 << 17

_LOGS = next(signal for signal in otlp.SIGNALS if signal.name == "logs")


class Feedback(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    value: float | bool | str
    comment: Annotated[str, Meta(max_length=drafts.MAX_NOTE_LENGTH)] | None = None
    thread_id: Annotated[str, Meta(min_length=1, max_length=200)] | int | None = None
    trace_id: Annotated[str, Meta(pattern=r"^(?!0{32})[0-9a-fA-F]{32}\Z")] | None = None

    def __post_init__(self) -> None:
        if self.thread_id is None and self.trace_id is None:
            raise ValueError("give a thread_id or a trace_id")


def routes(intake: Intake) -> list[web.RouteDef]:
    return [web.post("/v1/feedback", functools.partial(_serve, intake))]


async def _serve(intake: Intake, request: web.Request) -> web.Response:
    try:
        await _store(intake, request)
    except ConnectionError:
        return web.json_response({"error": "the request was cut short"}, status=400)
    except Exception as raised:
        error = statuses.as_known(raised)
        statuses.note_refusal(intake.metrics, error.status, str(error))
        headers = {"Retry-After": str(statuses.RETRY_SECONDS)} if statuses.is_retryable(error.status) else {}
        return web.json_response({"error": str(error)}, status=error.status, headers=headers)
    return web.json_response({"stored": True})


async def _store(intake: Intake, request: web.Request) -> None:
    caller = await intake.gate.admit(bearer(request.headers.get("Authorization")), Scope.INGEST)
    # A page on another site cannot send this type, so it cannot write to a collector that asks for no token.
    if request.content_type != JSON:
        raise UnsupportedType(f"Content-Type must be {JSON}")
    with intake.lander.reserve() as take:
        data = await read_body(request, MAX_BODY_BYTES, take, _too_large)
        try:
            record = _as_log_record(msgspec.json.decode(data, type=Feedback))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BadRequest(f"the feedback is not valid: {error}") from None
        answer = await otlp.export(intake, _LOGS, caller, len(data), lambda: record, take)
    if answer.HasField("partial_success"):
        raise BadRequest(getattr(answer, "partial_success").error_message)  # noqa: B009


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"feedback may hold {limit >> 10} KiB at most")


def _as_log_record(feedback: Feedback) -> ExportLogsServiceRequest:
    score = drafts.annotation_of(Draft(kind="score", name=feedback.name, value=feedback.value), "", "")
    request = ExportLogsServiceRequest()
    scope = request.resource_logs.add().scope_logs.add(scope={"name": FEEDBACK_SCOPE})
    trace = bytes.fromhex(feedback.trace_id or "")
    record = scope.log_records.add(time_unix_nano=time.time_ns(), event_name=EVALUATION, trace_id=trace)
    texts = {
        "gen_ai.evaluation.name": score.name,
        "gen_ai.evaluation.score.label": score.text,
        "gen_ai.evaluation.explanation": feedback.comment,
        "session.id": None if feedback.thread_id is None else str(feedback.thread_id),
    }
    for key, text in texts.items():
        if text:
            record.attributes.add(key=key, value={"string_value": text})
    if score.number is not None:
        record.attributes.add(key="gen_ai.evaluation.score.value", value={"double_value": score.number})
    return request
