"""Where each instrumentation puts things. Three of them write `gen_ai.*` keys, with different contents."""

import re
from collections import defaultdict
from enum import Enum, auto
from typing import Any, ClassVar

from asz_assembler.records import Usage
from asz_collector.dialects.decoding import label, loads
from asz_collector.dialects.langgraph.messages import is_command, mapping, usage_from_metadata, usage_from_totals
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE, Attributes, Span

CONVERSATION = "asz.conversation.id"
NOT_RECORDED: Any = object()
"""In place of a payload. `None` is a payload: a graph that is given it goes on from its checkpoint."""

_METADATA_KEYS = (
    "langgraph_checkpoint_ns",
    "langgraph_node",
    "lc_agent_name",
    "lc_source",
    "lc_tool_call_id",
    "ls_integration",
    CONVERSATION,
)
_FLAT_MESSAGE = re.compile(r"(\d{1,6})\.message\.(?:(tool_calls|contents)\.(\d{1,6})\.\w+\.(?:function\.)?)?(\w+)")


class Role(Enum):
    MODEL = auto()
    TOOL = auto()
    GRAPH = auto()  # Only where the span says so itself. Elsewhere a graph is a CHAIN, known by its nodes.
    CHAIN = auto()
    FOREIGN = auto()  # Of no known instrumentation.


class Instrumentation:
    """The official `gen_ai.*` conventions. The others are written as their differences from these."""

    content_setting = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
    has_node_spans = False
    roles: ClassVar[dict[str, Role]] = {
        "chat": Role.MODEL,
        "text_completion": Role.MODEL,
        "generate_content": Role.MODEL,
        "execute_tool": Role.TOOL,
        "invoke_agent": Role.GRAPH,
        "invoke_workflow": Role.GRAPH,
    }

    def role(self, span: Span) -> Role:
        return self.roles.get(str(span.attributes.get("gen_ai.operation.name")), Role.CHAIN)

    def thread(self, span: Span) -> str | None:
        return _identifier(span.attributes.get("gen_ai.conversation.id"))

    def metadata(self, span: Span) -> Attributes:
        """LangChain's metadata of the run."""
        return {"lc_agent_name": span.attributes.get("gen_ai.agent.name")}

    def name(self, span: Span) -> str | None:
        """Of the tool, graph or chain."""
        return label(span.attributes.get("gen_ai.tool.name") or span.attributes.get("gen_ai.workflow.name"))

    def has_input(self, span: Span) -> bool:
        """Answers without decoding it."""
        return "gen_ai.input.messages" in span.attributes or "gen_ai.tool.call.arguments" in span.attributes

    def input(self, span: Span) -> Any:
        """A model's messages, a tool's arguments or a chain's state."""
        if "gen_ai.tool.call.arguments" in span.attributes:
            return _json_or_text(span.attributes["gen_ai.tool.call.arguments"])
        return _json(span.attributes.get("gen_ai.input.messages"))

    def output(self, span: Span) -> Any:
        if (result := span.attributes.get("gen_ai.tool.call.result")) is not None:
            return command if is_command(command := _json(result)) else result
        return _json(span.attributes.get("gen_ai.output.messages"))

    def instructions(self, span: Span) -> Any:
        """The parts of a system prompt that is recorded apart from the messages."""
        return _json(span.attributes.get("gen_ai.system_instructions"))

    def model(self, span: Span) -> str | None:
        name = label(span.attributes.get("gen_ai.response.model") or span.attributes.get("gen_ai.request.model"))
        return None if name == "unknown" else name

    def finish_reason(self, span: Span) -> str | None:
        reasons = span.attributes.get("gen_ai.response.finish_reasons")
        return label(reasons[0] if isinstance(reasons, list) and reasons else reasons)

    def usage(self, span: Span) -> Usage | None:
        get = span.attributes.get
        return usage_from_totals(
            prompt=get("gen_ai.usage.input_tokens", get("gen_ai.usage.prompt_tokens")),
            output=get("gen_ai.usage.output_tokens", get("gen_ai.usage.completion_tokens")),
            cache_read=get("gen_ai.usage.cache_read.input_tokens"),
            cache_write=get("gen_ai.usage.cache_write.input_tokens", get("gen_ai.usage.cache_creation.input_tokens")),
            reasoning=get("gen_ai.usage.reasoning.output_tokens"),
        )


class _Traceloop(Instrumentation):
    content_setting = "TRACELOOP_TRACE_CONTENT=true"
    has_node_spans = True
    _METADATA: ClassVar = {key: f"traceloop.association.properties.{key}" for key in _METADATA_KEYS}

    def role(self, span: Span) -> Role:
        # `invoke_agent` is an empty wrapper or sibling of the span that holds the work.
        role = super().role(span)
        return Role.CHAIN if role is Role.GRAPH else role

    def thread(self, span: Span) -> str | None:
        # The sibling of a sub-agent can name a thread that none of the work is in, so only a root's word is taken.
        thread = _identifier(span.attributes.get("traceloop.association.properties.thread_id"))
        return thread or (super().thread(span) if span.parent is None else None)

    def metadata(self, span: Span) -> Attributes:
        return {key: span.attributes.get(attribute) for key, attribute in self._METADATA.items()}

    def name(self, span: Span) -> str | None:
        return label(span.attributes.get("traceloop.entity.name")) or super().name(span)

    def has_input(self, span: Span) -> bool:
        return "traceloop.entity.input" in span.attributes or super().has_input(span)

    def input(self, span: Span) -> Any:
        recorded = span.attributes.get("traceloop.entity.input")
        return _unwrapped(super().input(span) if recorded is None else _json(recorded), "inputs", "input_str")

    def output(self, span: Span) -> Any:
        recorded = span.attributes.get("traceloop.entity.output", span.attributes.get("gen_ai.tool.call.result"))
        return super().output(span) if recorded is None else _unwrapped(_json_or_text(recorded), "outputs", "output")


class _LangSmith(Instrumentation):
    content_setting = "LANGSMITH_HIDE_INPUTS=false and LANGSMITH_HIDE_OUTPUTS=false"
    has_node_spans = True
    roles: ClassVar = {"llm": Role.MODEL, "tool": Role.TOOL}
    _METADATA: ClassVar = {key: f"langsmith.metadata.{key}" for key in _METADATA_KEYS}

    def role(self, span: Span) -> Role:
        return self.roles.get(str(span.attributes.get("langsmith.span.kind")).lower(), Role.CHAIN)

    def thread(self, span: Span) -> str | None:
        return _identifier(span.attributes.get("langsmith.metadata.thread_id"))

    def metadata(self, span: Span) -> Attributes:
        return {key: span.attributes.get(attribute) for key, attribute in self._METADATA.items()}

    def name(self, span: Span) -> str | None:
        return super().name(span) or label(span.name)

    def has_input(self, span: Span) -> bool:
        return bool(span.attributes.get("gen_ai.prompt", "{}") != "{}")

    def input(self, span: Span) -> Any:
        return self._payload(span, "gen_ai.prompt", "input")

    def output(self, span: Span) -> Any:
        return self._payload(span, "gen_ai.completion", "output")

    def _payload(self, span: Span, attribute: str, wrapper: str) -> Any:
        """A value that is no object is wrapped in one, and one that is hidden is written as an empty object."""
        value = _json(span.attributes.get(attribute))
        if not isinstance(value, dict) or len(value) > 1:
            return value
        return value.get(wrapper, value) if value else NOT_RECORDED

    def usage(self, span: Span) -> Usage | None:
        whole = _json(span.attributes.get("langsmith.metadata.usage_metadata"))
        return usage_from_metadata(whole) or super().usage(span)


class _OpenInference(Instrumentation):
    content_setting = "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
    has_node_spans = True
    # AGENT only says that the span's name contains "agent".
    roles: ClassVar = {"LLM": Role.MODEL, "TOOL": Role.TOOL}
    _HIDDEN = "__REDACTED__"

    def role(self, span: Span) -> Role:
        kind = span.attributes.get("openinference.span.kind", "LLM" if "llm.model_name" in span.attributes else "")
        return self.roles.get(str(kind).upper(), Role.CHAIN)

    def thread(self, span: Span) -> str | None:
        return _identifier(span.attributes.get("session.id")) or _identifier(self.metadata(span).get("thread_id"))

    def metadata(self, span: Span) -> Attributes:
        return mapping(_json(span.attributes.get("metadata")))

    def name(self, span: Span) -> str | None:
        return label(span.attributes.get("tool.name") or span.name)

    def has_input(self, span: Span) -> bool:
        return bool(span.attributes.get("input.value", self._HIDDEN) != self._HIDDEN)

    def input(self, span: Span) -> Any:
        return self._payload(span, "input", "messages")

    def output(self, span: Span) -> Any:
        return self._payload(span, "output", "generations")

    def _payload(self, span: Span, side: str, langchain_key: str) -> Any:
        value = span.attributes.get(f"{side}.value", self._HIDDEN)
        if value == self._HIDDEN:
            value = NOT_RECORDED
        elif span.attributes.get(f"{side}.mime_type") == "application/json":
            value = _json(value)
        elif isinstance(value, str) and (value.startswith(("{", "[")) or value == "null"):
            value = _json_or_text(value)
        if self.role(span) is not Role.MODEL or langchain_key in mapping(value):
            return value
        # Flat messages are the first to fall to the limit on attributes, and a part of them would pass for the whole.
        return value if span.dropped_attributes else self._flat_messages(span, f"llm.{side}_messages.") or value

    def _flat_messages(self, span: Span, prefix: str) -> list[Attributes]:
        messages: defaultdict[int, Attributes] = defaultdict(lambda: {"content": None})
        members: defaultdict[tuple[int, str, int], Attributes] = defaultdict(dict)
        for key, value in span.attributes.items():
            if (
                key.startswith(prefix)
                and value != self._HIDDEN
                and (found := _FLAT_MESSAGE.fullmatch(key, len(prefix)))
            ):
                number, group, position, field = found.groups()
                (members[int(number), group, int(position)] if group else messages[int(number)])[field] = value
        for (index, group, _), member in sorted(members.items()):
            field = "parts" if group == "contents" else group
            if isinstance(siblings := messages[index].setdefault(field, []), list):
                siblings.append(member)
        return [messages[index] for index in sorted(messages)]

    def model(self, span: Span) -> str | None:
        return label(span.attributes.get("llm.model_name"))

    def finish_reason(self, span: Span) -> str | None:
        return label(span.attributes.get("llm.finish_reason"))

    def usage(self, span: Span) -> Usage | None:
        get = span.attributes.get
        return usage_from_totals(
            prompt=get("llm.token_count.prompt"),
            output=get("llm.token_count.completion"),
            cache_read=get("llm.token_count.prompt_details.cache_read"),
            cache_write=get("llm.token_count.prompt_details.cache_write"),
            reasoning=get("llm.token_count.completion_details.reasoning"),
        )


_GENAI, _TRACELOOP, _LANGSMITH, _OPENINFERENCE = Instrumentation(), _Traceloop(), _LangSmith(), _OpenInference()


def instrumentation_of(span: Span) -> Instrumentation | None:
    attributes = span.attributes
    if "openinference.span.kind" in attributes or span.scope.startswith("openinference."):
        return _OPENINFERENCE
    if "langsmith.span.kind" in attributes:
        return _LANGSMITH
    operation = str(attributes.get("gen_ai.operation.name"))
    if operation == "create_agent" or span.scope.startswith(CLAUDE_CODE_SCOPE):
        return None
    if span.scope == "opentelemetry.instrumentation.langchain" or "traceloop.workflow.name" in attributes:
        return _TRACELOOP
    return _GENAI if operation in Instrumentation.roles else None


def _identifier(value: object) -> str | None:
    """An application may number its threads."""
    return label(str(value) if type(value) is int else value)


def _json(value: object) -> Any:
    """Structured values are JSON in a string. One that a length limit has cut short counts as not recorded."""
    if not isinstance(value, str):
        return NOT_RECORDED if value is None else value
    try:
        return loads(value)
    except ValueError:
        return NOT_RECORDED


def _json_or_text(value: object) -> Any:
    decoded = _json(value)
    return value if decoded is NOT_RECORDED else decoded


def _unwrapped(value: object, *keys: str) -> Any:
    return next((value[key] for key in keys if key in value), value) if isinstance(value, dict) else value
