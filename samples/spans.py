"""Builds the spans of a LangGraph thread as OpenInference writes them: every span repeats the history."""

import hashlib
import itertools
import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from samples.processes import request

START_NS = 1_772_442_000 * 10**9
SCOPE = "openinference.instrumentation.langchain"
MODEL = "gpt-4o-mini"
SPANS_A_TURN = 7


def attributes(values):
    return [
        KeyValue(key=key, value=AnyValue(int_value=it) if isinstance(it, int) else AnyValue(string_value=it))
        for key, it in values.items()
    ]


def export_request(spans, scope=SCOPE):
    message = ExportTraceServiceRequest()
    resource = message.resource_spans.add(resource={"attributes": attributes({"service.name": "travel"})})
    resource.scope_spans.add(scope={"name": scope}, spans=spans)
    return message


def post(server, spans, scope=SCOPE, **headers):
    headers = {"Content-Type": "application/x-protobuf", **headers}
    body = export_request(spans, scope).SerializeToString()
    return request(server.otlp_http, "POST", "/v1/traces", body, headers)


def _message(kind, content, **fields):
    return {"type": kind, "data": {"content": content, "type": kind, "additional_kwargs": {}, **fields}}


class Thread:
    def __init__(self, id, window=None):
        """With `window`, the app keeps only so many messages."""
        self.id, self._window, self._history = id, window, []
        self._numbers, self._clock = itertools.count(), itertools.count(START_NS, 10**8)

    def turn(self, question, answer, result="sunny"):
        """An invocation in which the model calls a tool and then answers. Spans are in the order that they end."""
        self._trace, self._ended = self._id(16), []
        call = {"name": "weather", "args": {"city": "Lisbon"}, "id": self._id(8).hex(), "type": "tool_call"}
        self._history = [*self._history[-(self._window or 0) :], _message("human", question)]
        root = self._begin("LangGraph", None, "CHAIN", {"messages": self._history[-1:]}, {})
        self._model(root, _message("ai", "", tool_calls=[call]))
        node, metadata = self._node(root, "tools")
        outcome = _message("tool", result, tool_call_id=call["id"], name="weather", status="success")
        self._end(self._begin("weather", node, "TOOL", call["args"], metadata, {"tool.name": "weather"}), outcome)
        self._leave(node, outcome)
        self._model(root, _message("ai", answer, tool_calls=[]))
        self._end(root, {"messages": self._history})
        return self._ended

    def _model(self, root, reply):
        node, metadata = self._node(root, "model")
        counts = {"llm.model_name": MODEL, "llm.token_count.prompt": 100, "llm.token_count.completion": 10}
        flat = {}
        for number, message in enumerate(self._history):
            role = {"human": "user", "ai": "assistant"}.get(message["type"], message["type"])
            flat[f"llm.input_messages.{number}.message.role"] = role
            flat[f"llm.input_messages.{number}.message.content"] = message["data"]["content"]
        span = self._begin("ChatOpenAI", node, "LLM", {"messages": [self._history]}, metadata, flat | counts)
        self._end(span, {"generations": [[{"text": reply["data"]["content"], "message": reply}]]})
        self._leave(node, reply)

    def _node(self, root, name):
        metadata = {"langgraph_node": name, "langgraph_checkpoint_ns": f"{name}:{self._id(8).hex()}"}
        return self._begin(name, root, "CHAIN", {"messages": self._history}, metadata), metadata

    def _leave(self, node, message):
        self._history = [*self._history, message]
        self._end(node, {"messages": [message]})

    def _begin(self, name, parent, kind, given, metadata, more=None):
        values = {
            "openinference.span.kind": kind,
            "session.id": self.id,
            "input.value": json.dumps(given),
            "metadata": json.dumps({"thread_id": self.id, "ls_integration": "langgraph", **metadata}),
        }
        return Span(
            trace_id=self._trace,
            span_id=self._id(8),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=next(self._clock),
            attributes=attributes(values | (more or {})),
            status=Status(code=Status.STATUS_CODE_OK),
        )

    def _end(self, span, output):
        span.end_time_unix_nano = next(self._clock)
        span.attributes.extend(attributes({"output.value": json.dumps(output)}))
        self._ended.append(span)

    def _id(self, size):
        return hashlib.sha256(f"{self.id}:{next(self._numbers)}".encode()).digest()[:size]


class Loop(Thread):
    """One long run of a graph whose nodes take turns to call a model and to keep a count."""

    def nodes(self, number):
        """Yields the spans of each node as it ends, and at last the span of the graph."""
        self._trace, self._ended = self._id(16), []
        root = self._begin("LangGraph", None, "CHAIN", {"task": "Count the sheep.", "count": 0}, {})
        for step in range(number):
            name, self._ended = ("think", "tally")[step % 2], []
            metadata = {"langgraph_node": name, "langgraph_checkpoint_ns": f"{name}:{step}", "langgraph_step": step}
            node = self._begin(name, root, "CHAIN", {"count": step}, metadata)
            if name == "think":
                counts = {"llm.model_name": MODEL, "llm.token_count.prompt": 100, "llm.token_count.completion": 10}
                call = self._begin("ChatOpenAI", node, "LLM", {"messages": [[["user", "Next?"]]]}, metadata, counts)
                self._end(call, {"generations": [[{"message": _message("ai", f"Sheep {step}.")}]]})
            self._end(node, {"count": step + 1})
            yield self._ended
        self._ended = []
        self._end(root, {"task": "Count the sheep.", "count": number})
        yield self._ended
