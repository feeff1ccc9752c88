"""Sends an app's spans to asz. An app needs just one of these instrumentations.

The exporters read OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS.
"""

import contextlib
import os
from collections.abc import Iterator

from langchain_core.tracers.langchain import wait_for_all_tracers
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def openinference(provider: TracerProvider) -> None:
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=provider)


def traceloop(provider: TracerProvider) -> None:
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    LangchainInstrumentor().instrument(tracer_provider=provider)


def langsmith(provider: TracerProvider) -> None:
    trace.set_tracer_provider(provider)
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_OTEL_ENABLED="true", LANGSMITH_OTEL_ONLY="true")


def genai(provider: TracerProvider) -> None:
    from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor

    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    LangChainInstrumentor().instrument(tracer_provider=provider)


INSTRUMENTATIONS = {each.__name__: each for each in (openinference, traceloop, langsmith, genai)}


@contextlib.contextmanager
def traced(instrumentation: str, protocol: str) -> Iterator[None]:
    # The SDK's default of 128 attributes drops parts of a long conversation.
    limits = SpanLimits(max_span_attributes=10_000)
    provider = TracerProvider(resource=Resource.create({"service.name": "travel"}), span_limits=limits)
    provider.add_span_processor(BatchSpanProcessor(GrpcExporter() if protocol == "grpc" else HttpExporter()))
    INSTRUMENTATIONS[instrumentation](provider)
    try:
        yield
    finally:
        wait_for_all_tracers()
        provider.shutdown()
