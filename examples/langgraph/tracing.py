"""Sends an app's spans to asz. An app needs just one of these instrumentations.

The standard OTEL_ variables say where to and how, such as those that `asz token create` prints.
"""

import contextlib
import os
from collections.abc import Iterator

from langchain_core.tracers.langchain import wait_for_all_tracers
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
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
EXPORTERS = {"grpc": GrpcExporter, "http/protobuf": HttpExporter}
DEFAULTS = {
    "OTEL_SERVICE_NAME": "travel",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
    # The SDK's default of 128 attributes drops parts of a long conversation.
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
    # Each span repeats the history, so the SDK's 512 a request can pass what a collector takes.
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "32",
}


@contextlib.contextmanager
def traced(instrumentation: str, protocol: str | None = None) -> Iterator[TracerProvider]:
    os.environ.update({name: value for name, value in DEFAULTS.items() if not os.environ.get(name)})
    protocol = "http/protobuf" if protocol == "http" else protocol
    protocol = protocol or os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"]
    if protocol not in EXPORTERS:
        raise SystemExit(f"The OTLP protocol must be {' or '.join(EXPORTERS)}, not {protocol}.")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(EXPORTERS[protocol]()))
    INSTRUMENTATIONS[instrumentation](provider)
    try:
        yield provider
    finally:
        wait_for_all_tracers()
        provider.shutdown()
