"""Tells a sender whether to try again, as the OTLP specification's sections on failures and throttling require."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from asz_agent.logs import log
from asz_collector.core.errors import AszError, StoreError, StoreUnavailable, TooLarge
from asz_collector.core.metrics import Metrics

# This is short, because an exporter drops a batch at once if the delay exceeds its deadline.
RETRY_SECONDS = 1

Code = grpc.StatusCode

# Over HTTP only 429, 502, 503 and 504 are retried. Over gRPC, RESOURCE_EXHAUSTED with no RetryInfo is not.
_CODES = {
    400: Code.INVALID_ARGUMENT,
    401: Code.UNAUTHENTICATED,
    403: Code.PERMISSION_DENIED,
    404: Code.NOT_FOUND,
    405: Code.UNIMPLEMENTED,
    413: Code.RESOURCE_EXHAUSTED,
    415: Code.INVALID_ARGUMENT,
    429: Code.UNAVAILABLE,
    503: Code.UNAVAILABLE,
}


def as_known(error: Exception) -> AszError:
    """Turns a fault of the store or of asz into an error that tells the sender to keep its data and retry."""
    if isinstance(error, AszError) and not isinstance(error, StoreError):
        return error
    log.error("cannot store a request", reason=str(error) if isinstance(error, AszError) else type(error).__name__)
    return StoreUnavailable("the collector cannot store anything just now")


def note_refusal(metrics: Metrics, status: int, message: str) -> None:
    metrics.refusals.labels(status).inc()
    metrics.ingest_refusals.labels(status).inc()
    if status == TooLarge.status:
        log.warning("refused a request, which its sender will drop", reason=message)


def code_of(status: int) -> grpc.StatusCode:
    return _CODES.get(status, Code.INTERNAL)


def is_retryable(status: int) -> bool:
    return code_of(status) is Code.UNAVAILABLE


def status_message(status: int, message: str) -> Status:
    described = Status(code=code_of(status).value[0], message=message)
    if is_retryable(status):
        retry = RetryInfo()
        retry.retry_delay.FromSeconds(RETRY_SECONDS)
        described.details.add().Pack(retry)
    return described


@asynccontextmanager
async def aborting(context: "grpc.aio.ServicerContext[Any, Any]", metrics: Metrics) -> AsyncIterator[None]:
    try:
        yield
    except Exception as raised:
        error = as_known(raised)
        note_refusal(metrics, error.status, str(error))
        status = status_message(error.status, str(error))
        # The Python exporter looks for the delay under a key of its own.
        trailers = [("grpc-status-details-bin", status.SerializeToString())]
        trailers += [("google.rpc.retryinfo-bin", detail.value) for detail in status.details]
        await context.abort(code_of(error.status), str(error), tuple(trailers))
