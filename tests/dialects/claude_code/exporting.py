"""The spans and log records that Claude Code exports."""

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, ResourceLogs, ScopeLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span

from asz_collector.core.units import frame
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY
from samples.claude import MODEL, START, USAGE, Session
from tests.support.assembling import source

TOKENS = {
    "input_tokens": USAGE["input_tokens"],
    "output_tokens": USAGE["output_tokens"],
    "cache_read_tokens": USAGE["cache_read_input_tokens"],
    "cache_creation_tokens": USAGE["cache_creation_input_tokens"],
}


class Export:
    """Each event is a second after the one before. `spans` and `logs` are pieces of evidence."""

    def __init__(self, session_id, traced=True):
        self.session_id, self.traced = session_id, traced
        self.spans, self.logs = [], []
        self.turn, self.root = 0, b""
        self._seconds = int(START.timestamp())

    def prompt(self, text):
        self.turn += 1
        self.root = self.span("interaction", b"", user_prompt=text)
        self.log("user_prompt", self.root, prompt=text)

    def call(self, line, within=None, reply=None, **more):
        """Reports the call that an assistant line is part of."""
        said = {"model": MODEL, "request_id": line["requestId"], "query_source": "sdk", "duration_ms": 700, **more}
        self.span("llm_request", within or self.root, **TOKENS | said, **{"gen_ai.response.id": line["message"]["id"]})
        self.log("api_request", within or self.root, **TOKENS | said)
        if reply:
            self.log("assistant_response", within or self.root, response=reply, **said | {"duration_ms": 0})

    def tool(self, line, arguments, success=True, within=None, **more):
        """Reports the tool that an assistant line asks for. Returns the span that it ran in."""
        [block] = line["message"]["content"]
        said = {"tool_name": block["name"], "tool_use_id": block["id"], **more}
        outer = self.span("tool", within or self.root, duration_ms=900, **said)
        running = self.span("tool.execution", outer, duration_ms=250, success=success, **said)
        said |= {"request_id": line["requestId"], "success": str(success).lower(), "duration_ms": "250"}
        self.log("tool_result", within or self.root, **said, **({"tool_input": arguments} if arguments else {}))
        return running

    def span(self, name, parent, **attributes):
        self._seconds += 1
        span = Span(
            trace_id=self._trace(),
            span_id=self._seconds.to_bytes(8),
            parent_span_id=parent,
            name=f"claude_code.{name}",
            start_time_unix_nano=self._seconds * 10**9,
            attributes=self._attributes(attributes),
        )
        message = ResourceSpans(
            scope_spans=[ScopeSpans(scope={"name": "com.anthropic.claude_code.tracing"}, spans=[span])]
        )
        self.spans.append(_piece("trace", self._trace().hex(), message))
        return span.span_id

    def log(self, name, span, **attributes):
        record = LogRecord(
            time_unix_nano=self._seconds * 10**9 + 800 * 10**6,
            body=AnyValue(string_value=f"claude_code.{name}"),
            attributes=self._attributes({"prompt.id": f"prompt-{self.turn}", **attributes}),
            **({"trace_id": self._trace(), "span_id": span} if self.traced else {}),
        )
        scoped = ScopeLogs(scope={"name": "com.anthropic.claude_code.events"}, log_records=[record])
        self.logs.append(_piece("logs", self.session_id, ResourceLogs(scope_logs=[scoped])))

    def _trace(self):
        return self.turn.to_bytes(16)

    def _attributes(self, values):
        fields = {str: "string_value", int: "int_value", bool: "bool_value"}
        pairs = {"session.id": self.session_id, **values}.items()
        return [KeyValue(key=key, value=AnyValue(**{fields[type(value)]: value})) for key, value in pairs]


def _piece(kind, name, message):
    return source("otlp", kind, name, SHAPE_TELEMETRY), frame([message.SerializeToString()])


def exported_session(traced=True):
    """Two prompts, with a failing tool and a child in the first, as files and as telemetry."""
    session = Session()
    export = Export(session.id, traced)
    session.prompt("Run the tests.")
    export.prompt("Run the tests.")
    session.tool("Bash", {"command": "pytest"}, "1 failed", error=True)
    export.call(session.lines[-2])
    export.tool(session.lines[-2], '{"command": "pytest"}', success=False, error="Shell command failed")
    with session.agent("Find the cause.") as child:
        export.call(session.lines[-1])
        running = export.tool(session.lines[-1], '{"prompt": "Find the cause."}')
        agent = {"agent_id": child.agent_id, "query_source": "agent:builtin:general-purpose"}
        export.call(child.reply("A typo."), running, "A typo.", **agent)
    export.call(session.reply("It was a typo."), reply="It was a typo.")
    session.prompt("Thanks.")
    export.prompt("Thanks.")
    export.call(session.reply("Welcome."), reply="Welcome.")
    return session, export
