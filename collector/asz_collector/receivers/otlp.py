"""What the two OTLP transports share: the signals that asz accepts, and how they are stored."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from asz_agent.privacy.redaction import Masker
from asz_collector.access.callers import Caller
from asz_collector.ingest import loops, otlp_admission, otlp_messages, otlp_text
from asz_collector.ingest.lander import Delivery
from asz_collector.ingest.otlp_messages import Edit, SplitRequest
from asz_collector.receivers import record_counts
from asz_collector.receivers.intake import Intake

FORGOTTEN = "the session was forgotten, and nothing more of it is kept; use a new thread or session id"


class Signal(NamedTuple):
    name: str
    service: str
    request: type[Message]
    response: Callable[..., Message]
    rejected_field: str
    take_apart: Callable[[Any, Masker, int, Edit | None], SplitRequest]

    def parse(self, data: bytes) -> Message:
        return record_counts.parse(self.request, data, record_depth=3)  # Resource, scope, record.


SIGNALS = (
    Signal(
        "traces",
        "opentelemetry.proto.collector.trace.v1.TraceService",
        traces.ExportTraceServiceRequest,
        traces.ExportTraceServiceResponse,
        "rejected_spans",
        otlp_messages.spans,
    ),
    Signal(
        "logs",
        "opentelemetry.proto.collector.logs.v1.LogsService",
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        "rejected_log_records",
        otlp_messages.log_records,
    ),
)


def _take_apart(intake: Intake, signal: Signal, caller: Caller, request: Message) -> SplitRequest:
    looped = loops.drop_own_spans(intake.store, request) if isinstance(request, traces.ExportTraceServiceRequest) else 0
    withheld = otlp_admission.withhold(request, intake.local.admits) if intake.local else 0
    edit: Edit | None = None
    if intake.refuses_text(caller):
        edit = functools.partial(otlp_text.strip, stripper=intake.stripper)
    elif intake.local and intake.settings.no_content:
        edit = otlp_text.strip_unless(intake.local.admits_text, intake.stripper)
    taken = signal.take_apart(request, intake.masker, intake.settings.max_request_mib << 20, edit)
    rejections = (taken.rejected, taken.reason), (withheld, otlp_admission.LEFT_OUT), (looped, loops.LOOPED)
    return SplitRequest(taken.messages, *_combined(*rejections))


def _combined(*rejections: tuple[int, str]) -> tuple[int, str]:
    """Takes counts of rejected records with their reasons, and returns the total and the reasons that apply."""
    return sum(count for count, _ in rejections), "; ".join(reason for count, reason in rejections if count)


async def export(
    intake: Intake,
    signal: Signal,
    caller: Caller,
    size: int,
    decode: Callable[[], Message],
    take: Callable[[int], None],
) -> Message:
    """Stores a request, and answers only after a durable commit.

    Its `size` on arrival is already reserved with `take`.
    """
    taken = await intake.lander.decode(size, lambda: _take_apart(intake, signal, caller, decode()))
    take(max(sum(len(it.message) for it in taken.messages) - size, 0))
    delivery = Delivery(caller.owner, telemetry=taken.messages)
    if taken.messages:
        await intake.lander.land(delivery)
    counts = {
        "stored": len(taken.messages) - delivery.forgotten,
        "refused": taken.rejected,
        "forgotten": delivery.forgotten,
    }
    for outcome, count in counts.items():
        intake.metrics.received.labels(signal.name, outcome).inc(count)
    rejected, reasons = _combined((taken.rejected, taken.reason), (delivery.forgotten, FORGOTTEN))
    if not rejected:
        return signal.response()
    return signal.response(partial_success={signal.rejected_field: rejected, "error_message": reasons})
