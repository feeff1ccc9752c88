"""Where the `gen_ai.*` conventions put things. Every other instrumentation is written as its differences from them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from asz_assembler.records import Outcome, Usage
from asz_collector.dialects.kit.decoding import label, loads
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.otel.messages import ASSISTANT, is_command
from asz_collector.dialects.otel.usage import counts_in, usage_from_counts, with_terms
from asz_collector.dialects.providers import is_local_provider
from asz_collector.dialects.telemetry import Attributes, Span

CONVERSATION = "asz.conversation.id"
HIDDEN = "__REDACTED__"
NOT_RECORDED: Any = object()
"""Marks a missing payload. `None` is a real payload: a graph that is given it continues from its checkpoint."""

CHOICE = "gen_ai.choice"
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}

_CLASS_NAME = re.compile(r"\w+(?=\()")
_STOPS = ("GeneratorExit", "CancelledError", "KeyboardInterrupt")
_TRACEBACK = "Traceback (most recent call last)"
_LOCAL_PORTS = (11434, 1234)  # Of Ollama and LM Studio, which apps often call with OpenAI's client.
_FLAT_MESSAGE = re.compile(
    r"(\d{1,6})\.(?:message\.)?(?:(tool_calls|contents)\.(\d{1,6})\.(?:tool_call\.|message_content\.)?(?:function\.)?)?(\w+)"
)


class Runtime(NamedTuple):
    name: str
    # The runtime has no thread id of its own. The application gives one, possibly on a span that it makes itself.
    takes_app_session: bool = False


OTEL = Runtime("otel", takes_app_session=True)


class Role(Enum):
    MODEL = auto()
    EMBEDDING = auto()
    TOOL = auto()
    GRAPH = auto()  # One run of a graph or an agent. Where no span says so, a graph is a CHAIN, known by its nodes.
    WORKFLOW = auto()  # A GRAPH in which the agents right below it take turns.
    AGENT = auto()  # A child under a tool. Anywhere else it takes its turn in the run around it, as after a hand-off.
    ASIDE = auto()  # A guardrail or an evaluator, whose model calls are no part of the dialogue.
    CHAIN = auto()
    FOREIGN = auto()  # Of no known instrumentation.


class Context(Struct, frozen=True, gc=False):
    """What a span runs inside, as far as it says so itself."""

    agent: str | None = None
    call: str | None = None  # The tool call that it is, or that it runs inside.
    conversation: str | None = None
    namespace: str = ""  # "node:task|node:task": one run of a node, after those that its graph runs inside.
    node: str | None = None
    superstep: int | None = None
    is_task: bool = False  # Called by a function, so its superstep is that of the function.
    summarises: bool = False
    is_graph: bool = False
    edits_state: bool = False  # Not a run: the application changed a graph's state between two runs.
    is_prebuilt: bool = False  # The framework's own agent loop, whose nodes the application did not write.


class Instrumentation:
    content_setting = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
    noun = "agent"
    calls_hang_under_agent = False  # Calls are direct children of their agent, so another parent means another agent.
    children_have_own_threads = False  # A sub-agent names a thread of its own, which is not a session.
    has_call_ids = True  # A tool's span has the id of its request.
    has_breakpoints = False  # A run can stop between two nodes, and wait.
    has_run_spans = False  # An outermost agent with no name only groups runs, each of which has a span right below it.
    hides_nodes = False
    hides_model_calls = False  # Each agent's span states the sum of its own calls, without those of its sub-agents.
    records_edges = False
    machine_texts: tuple[str, ...] = ()  # Prefixes of the messages that the framework writes in the user's role.
    failure_texts: tuple[str, ...] = ("Error",)  # Prefixes of a failed call's result, where it has no status.
    output_tools: tuple[str, ...] = ()  # Name prefixes of the tools that only carry structured output.
    control_flow: ClassVar[dict[str, Outcome]] = {}  # Exceptions that are used for control flow, and are not failures.
    refusals: Wording | None = None  # Recognises the result of a call that was not allowed to run.
    roles: ClassVar[dict[str, Role]] = {
        "chat": Role.MODEL,
        "completion": Role.MODEL,
        "text_completion": Role.MODEL,
        "generate_content": Role.MODEL,
        "embeddings": Role.EMBEDDING,
        "embedding": Role.EMBEDDING,
        "execute_tool": Role.TOOL,
        "invoke_agent": Role.GRAPH,
        "invoke_workflow": Role.WORKFLOW,
    }

    def __init__(self, runtime: Runtime = OTEL) -> None:
        self.runtime = runtime

    def role(self, span: Span) -> Role:
        return self.roles.get(operation_name(span), Role.CHAIN)

    def outcome(self, span: Span) -> Outcome:
        if not (span.failed or span.events):
            return Outcome.OK
        return self.control_flow.get(exception_of(span)[0], Outcome.ERROR if span.failed else Outcome.OK)

    def thread(self, span: Span) -> str | None:
        return app_session(span)

    def context(self, span: Span) -> Context:
        get = span.attributes.get
        return Context(label(get("gen_ai.agent.name")), label(get("gen_ai.tool.call.id")))

    def labels(self, span: Span) -> Iterable[tuple[str, object]]:
        """Returns the tags and metadata that the application gave the run."""
        return ()

    def edges(self, span: Span) -> tuple[tuple[str, str], ...]:
        """Returns the edges of the graph's definition."""
        return ()

    def name(self, span: Span) -> str | None:
        """Returns the name of the tool, graph or chain."""
        return label(span.attributes.get("gen_ai.tool.name") or span.attributes.get("gen_ai.workflow.name"))

    def has_input(self, span: Span) -> bool:
        """Says whether the span's attributes hold its input, without decoding it."""
        return "gen_ai.input.messages" in span.attributes or "gen_ai.tool.call.arguments" in span.attributes

    def input(self, span: Span) -> Any:
        """Returns a model's messages, a tool's arguments or a chain's state."""
        if "gen_ai.tool.call.arguments" in span.attributes:
            return json_or_text(span.attributes["gen_ai.tool.call.arguments"])
        if (messages := _stated(span, "gen_ai.input.messages")) is not None:
            return json_of(messages)
        return list(self._sent_events(span)) or flat_messages(span, "gen_ai.prompt.") or NOT_RECORDED

    def output(self, span: Span) -> Any:
        if (result := span.attributes.get("gen_ai.tool.call.result")) is not None:
            return command if is_command(command := json_of(result)) else result
        if (messages := _stated(span, "gen_ai.output.messages")) is not None:
            return json_of(messages)
        choice = next((it.attributes for it in span.events if it.name == CHOICE and not it.attributes.get("index")), {})
        if (message := choice.get("message")) is not None:
            message = self.event_content(message)
            return [{"role": ASSISTANT, **(message if isinstance(message, dict) else {"content": message})}]
        return flat_messages(span, "gen_ai.completion.")[:1] or NOT_RECORDED

    def _sent_events(self, span: Span) -> Iterator[Attributes]:
        for event in span.events:
            fields = event.attributes
            if (role := MESSAGE_EVENTS.get(event.name)) and ("content" in fields or "tool_calls" in fields):
                content = self.event_content(fields.get("content"))
                yield {"role": role, "tool_call_id": fields.get("id"), **fields, "content": content}

    def event_content(self, value: object) -> Any:
        """Decodes a message from an event. The attributes of a span's event cannot hold an object, so that is JSON."""
        decoded = json_of(value) if isinstance(value, str) and value.startswith("{") else value
        return decoded if isinstance(decoded, dict) and decoded.keys() & {"content", "tool_calls"} else value

    def instructions(self, span: Span) -> Any:
        """Returns the parts of a system prompt that is recorded apart from the messages."""
        return json_of(_stated(span, "gen_ai.system_instructions"))

    def question(self, span: Span) -> Any:
        """Returns the question that a paused span asks."""
        return exception_of(span)[1]

    def model(self, span: Span) -> str | None:
        names = (label(span.attributes.get(f"gen_ai.{side}.model")) for side in ("response", "request"))
        return next((name for name in names if name and name != "unknown"), None)

    def provider(self, span: Span) -> object:
        return span.attributes.get("gen_ai.provider.name") or span.attributes.get("gen_ai.system")

    def is_local(self, span: Span) -> bool:
        """Says whether the user's own server ran the model.

        A loopback address alone may be a proxy for a hosted one.
        """
        return is_local_provider(self.provider(span)) or span.attributes.get("server.port") in _LOCAL_PORTS

    def response_id(self, span: Span) -> str | None:
        return label(span.attributes.get("gen_ai.response.id"))

    def usage(self, span: Span) -> Usage | None:
        get = span.attributes.get
        tier = get("openai.response.service_tier") or get("gen_ai.openai.response.service_tier")
        counts = counts_in(span.attributes)
        if counts.prompt is None and self.role(span) is Role.EMBEDDING:
            counts = counts._replace(prompt=counts.total)
        return with_terms(usage_from_counts(counts, self.model(span)), {"service_tier": tier})


GEN_AI = Instrumentation()  # Reads the spans that follow the conventions and belong to no framework.


def operation_name(span: Span) -> str:
    """Returns a span's operation. The second key is what OpenLLMetry used before the conventions had one."""
    return str(span.attributes.get("gen_ai.operation.name") or span.attributes.get("llm.request.type"))


def app_session(span: Span) -> str | None:
    return identifier(span.attributes.get("gen_ai.conversation.id")) or identifier(span.attributes.get("session.id"))


def exception_of(span: Span) -> tuple[str, str]:
    """Returns the class, without its module, and the message of the exception that ended a span.

    Either may be empty.
    """
    event = _exception_event(span)
    message = str(event.get("exception.message") or span.status_message).partition(_TRACEBACK)[0].strip()
    name = str(span.attributes.get("error.type") or event.get("exception.type") or "").rpartition(".")[2]
    if name in ("", "Exception") and (found := _CLASS_NAME.match(message)):
        # LangSmith reports every exception as `Exception`, with the real one's repr as its message.
        name = found.group()
    return name, message


def traceback_of(span: Span) -> str | None:
    """Returns the traceback, which OpenInference and LangSmith append to the message.

    LangSmith's own stack trace is that of its exporter, so it is not used.
    """
    event = _exception_event(span)
    for message in (str(event.get("exception.message", "")), span.status_message):
        if _TRACEBACK in message:
            return message[message.index(_TRACEBACK) :].strip()
    return str(event.get("exception.stacktrace") or "").strip() or None


def _exception_event(span: Span) -> Attributes:
    return next((event.attributes for event in reversed(span.events) if event.name == "exception"), {})


def was_stopped(span: Span) -> bool:
    """Says whether the caller cancelled the span's work, or left its stream unread."""
    name, message = exception_of(span)
    return name in _STOPS or message == "abandoned stream"


def _stated(span: Span, key: str) -> Any:
    """Returns an attribute of the span, or else of one of its events."""
    if key in span.attributes:
        return span.attributes[key]
    return next((event.attributes[key] for event in span.events if key in event.attributes), None)


def flat_messages(span: Span, prefix: str) -> list[Attributes]:
    """Collects messages that are spread over numbered attributes."""
    messages: defaultdict[int, Attributes] = defaultdict(lambda: {"content": None})
    members: defaultdict[tuple[int, str, int], Attributes] = defaultdict(dict)
    for key, value in span.attributes.items():
        if key.startswith(prefix) and value != HIDDEN and (found := _FLAT_MESSAGE.fullmatch(key, len(prefix))):
            number, group, position, field = found.groups()
            (members[int(number), group, int(position)] if group else messages[int(number)])[field] = value
    for (index, group, _), member in sorted(members.items()):
        field = "parts" if group == "contents" else group
        if isinstance(siblings := messages[index].setdefault(field, []), list):
            siblings.append(member)
    return [messages[index] for index in sorted(messages)]


def identifier(value: object) -> str | None:
    """Returns an id as text. An application may use numbers for its threads."""
    return label(str(value) if type(value) is int else value)


def json_of(value: object) -> Any:
    """Decodes a structured value, which is JSON in a string.

    One that a length limit truncated counts as not recorded.
    """
    if not isinstance(value, str):
        return NOT_RECORDED if value is None else value
    try:
        return loads(value)
    except ValueError:
        return NOT_RECORDED


def json_or_text(value: object) -> Any:
    decoded = json_of(value)
    return value if decoded is NOT_RECORDED else decoded
