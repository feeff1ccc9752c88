"""Builds the spans of a small retrieval graph as OpenInference writes them, with chosen durations and failures."""

import hashlib
import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from samples.processes import request
from samples.spans import MODEL, SCOPE, START_NS, attributes

NODES = {"retrieve": 200, "generate": 900, "grade": 50}
MODEL_NODE = "generate"


class Run:
    """One invocation. `nodes` has each node's milliseconds, and `fails` names the node that raises `error`.

    Where the node that calls the model fails, its model request does. With `attempts`, that node is tried so often.
    """

    def __init__(self, thread, number=0, at=0, nodes=NODES, fails=None, error=("KeyError", "'source'"), attempts=1):
        self.spans, self._thread, self._name = [], thread, f"{thread}:{number}"
        self._now, self._count = START_NS + round(at * 10**9), 0
        self.trace_id = self._id(16)
        state = {"question": f"Question {number} of {thread}?", "language": "en"}
        root = self._begin("LangGraph", None, "CHAIN", state, {})
        for step, (name, milliseconds) in enumerate(dict(nodes).items(), 1):
            namespace = f"{name}:{self._id(8).hex()}"
            metadata = {"langgraph_node": name, "langgraph_step": step, "langgraph_checkpoint_ns": namespace}
            for _ in range(attempts if name == fails else 1):
                self._node(root, name, state, metadata, milliseconds, error if name == fails else None)
            if name == fails:
                break
            state = state | {name: "done"}
        self._end(root, state, error if fails else None)

    def _node(self, root, name, state, metadata, milliseconds, error):
        node = self._begin(name, root, "CHAIN", state, metadata)
        if name == MODEL_NODE:
            counts = {} if error else {"llm.token_count.prompt": 1000, "llm.token_count.completion": 100}
            call = self._begin("ChatOpenAI", node, "LLM", {}, metadata, {"llm.model_name": MODEL} | counts)
        self._now += milliseconds * 10**6
        if name == MODEL_NODE:
            reply = {"type": "ai", "data": {"content": "An answer.", "type": "ai"}}
            self._end(call, {"generations": [[{"text": "An answer.", "message": reply}]]}, error)
        self._end(node, {name: "done"}, error)

    def _begin(self, name, parent, kind, given, metadata, more=None):
        values = {
            "openinference.span.kind": kind,
            "session.id": self._thread,
            "input.value": json.dumps(given),
            "metadata": json.dumps({"thread_id": self._thread, "ls_integration": "langgraph", **metadata}),
        }
        self._now += 1
        return Span(
            trace_id=self.trace_id,
            span_id=self._id(8),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=self._now,
            attributes=attributes(values | (more or {})),
        )

    def _end(self, span, output, error):
        span.end_time_unix_nano = self._now
        span.status.code = Status.STATUS_CODE_ERROR if error else Status.STATUS_CODE_OK
        if error:
            frames = (
                'Traceback (most recent call last):\n  File "/app/graph.py", line 41, in run\n    return step(state)\n'
            )
            raised = dict(zip(("exception.type", "exception.message"), error, strict=True))
            raised["exception.stacktrace"] = frames + ": ".join(error)
            span.events.add(name="exception", time_unix_nano=self._now, attributes=attributes(raised))
        else:
            span.attributes.extend(attributes({"output.value": json.dumps(output)}))
        self.spans.append(span)

    def _id(self, size):
        self._count += 1
        return hashlib.sha256(f"{self._name}:{self._count}".encode()).digest()[:size]


def request_body(runs, app="support", version="1"):
    message = ExportTraceServiceRequest()
    resource = {"attributes": attributes({"service.name": app, "service.version": version})}
    spans = [span for run in runs for span in run.spans]
    message.resource_spans.add(resource=resource).scope_spans.add(scope={"name": SCOPE}, spans=spans)
    return message.SerializeToString()


def send(server, runs, app="support", version="1", **headers):
    headers = {"Content-Type": "application/x-protobuf", **headers}
    return request(server.otlp_http, "POST", "/v1/traces", request_body(runs, app, version), headers)
