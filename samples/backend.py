"""An OpenTelemetry backend on loopback that keeps what it is sent, and answers as it is told to."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from asz_collector.dialects.telemetry import attributes_of
from samples.processes import free_port


class Answer(NamedTuple):
    status: int = 200
    headers: dict = {}  # noqa: RUF012
    body: bytes = b""


def spans_in(request):
    return [span for resource in request.resource_spans for scoped in resource.scope_spans for span in scoped.spans]


def attributes(span):
    return attributes_of(span.attributes)


class Backend:
    """`answer` takes a request for traces and gives an Answer, or over gRPC a status code. None takes the request."""

    def __init__(self, tls=None):
        self.port, self._tls = free_port(), tls
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        self.requests, self.metrics, self.headers = [], [], []
        self.answer = lambda request: None
        self.stop = lambda: None

    @property
    def spans(self):
        return [span for request in self.requests for span in spans_in(request)]

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def repeated(self):
        return [span_id for span_id, times in Counter(span.span_id for span in self.spans).items() if times > 1]

    def _take(self, request, headers):
        self.headers.append({name.lower(): value for name, value in headers})
        if (answer := self.answer(request)) is None:
            self.requests.append(request)
        return answer

    def start(self):
        backend = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, answer = self.rfile.read(int(self.headers["Content-Length"])), Answer(404)
                if self.path == "/v1/traces":
                    answer = backend._take(ExportTraceServiceRequest.FromString(body), self.headers.items()) or Answer()
                elif self.path == "/v1/metrics":
                    backend.metrics.append(ExportMetricsServiceRequest.FromString(body))
                    answer = Answer()
                self.send_response(answer.status)
                for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        server.handle_error = lambda *_: None  # A collector that is killed leaves a request half sent.
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.stop = lambda: (server.shutdown(), server.server_close())
        return self

    def start_grpc(self):
        backend = self

        class Traces(trace_service_pb2_grpc.TraceServiceServicer):
            def Export(self, request, context):
                if code := backend._take(request, context.invocation_metadata()):
                    context.abort(code, "as it was told to")
                return ExportTraceServiceResponse()

        server = grpc.server(ThreadPoolExecutor(2))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Traces(), server)
        server.add_insecure_port(f"127.0.0.1:{self.port}")
        server.start()
        self.stop = lambda: server.stop(0).wait()
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
