"""LangGraph and LangChain, as each of four instrumentations describes them."""

import ast
import sys
from collections.abc import Iterator
from typing import Any, ClassVar

from asz_assembler.records import Outcome, Usage
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import as_object, as_text, embedded_json
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.otel.conventions import (
    CONVERSATION,
    NOT_RECORDED,
    OTEL,
    Context,
    Instrumentation,
    Role,
    Runtime,
    exception_of,
    identifier,
    json_of,
    json_or_text,
)
from asz_collector.dialects.otel.messages import newest_first
from asz_collector.dialects.otel.openinference import OpenInference, is_openinference
from asz_collector.dialects.otel.usage import usage_from_metadata
from asz_collector.dialects.telemetry import Attributes, Span

RUNTIME = Runtime("langgraph")

# Room for some 200 levels of sub-agents. A longer namespace is ignored.
MAX_NAMESPACE = 10_000
# A longer interrupt is shown as it was recorded.
MAX_QUESTION = 100_000

_PREBUILT = "langchain_create_agent"
_OWN_METADATA = (
    "langgraph_",
    "lc_",
    "ls_",
    "checkpoint_",
    "thread_id",
    "usage_metadata",
    "LANGSMITH_",
    "LANGCHAIN_",
    "_",
)
_OWN_TAGS = ("graph:step:", "seq:step:", "langsmith:")


class _LangChain(Instrumentation):
    """What the four have in common: LangChain's metadata of a run, and LangGraph's exceptions."""

    noun = "graph"
    has_call_ids = True
    has_breakpoints = True
    machine_texts = ("Here is a summary of the conversation to date:",)
    control_flow: ClassVar = {
        "GraphInterrupt": Outcome.PAUSED,
        "NodeInterrupt": Outcome.PAUSED,
        "ParentCommand": Outcome.OK,
    }
    refusals = Wording(person=r"User rejected the tool call for `[^`]*`(?P<reason> with reason:)?")
    metadata_prefix = ""

    def metadata(self, span: Span) -> Attributes:
        prefix = self.metadata_prefix
        return {key[len(prefix) :]: value for key, value in span.attributes.items() if key.startswith(prefix)}

    def tags(self, span: Span) -> object:
        return None

    def context(self, span: Span) -> Context:
        get = self.metadata(span).get
        namespace, integration = as_text(get("langgraph_checkpoint_ns")), get("ls_integration")
        return Context(
            agent=label(get("lc_agent_name")),
            call=label(span.attributes.get("gen_ai.tool.call.id") or get("lc_tool_call_id")),
            conversation=label(get(CONVERSATION)),
            namespace=sys.intern(namespace) if len(namespace) <= MAX_NAMESPACE else "",
            node=label(get("langgraph_node")),
            superstep=count(get("langgraph_step")),
            is_task=str(get("langgraph_path")).rstrip("]'\"").lower().endswith("true"),
            summarises=get("lc_source") == "summarization",
            is_graph=not namespace and integration in ("langgraph", _PREBUILT),
            edits_state=not namespace and (self.name(span) or "").endswith("UpdateState"),
            is_prebuilt=integration == _PREBUILT,
        )

    def labels(self, span: Span) -> Iterator[tuple[str, object]]:
        if isinstance(tags := self.tags(span), list):
            yield "tag", [tag for tag in tags if not str(tag).startswith(_OWN_TAGS)]
        yield from (pair for pair in self.metadata(span).items() if not pair[0].startswith(_OWN_METADATA))

    def model(self, span: Span) -> str | None:
        return super().model(span) or label(self.metadata(span).get("ls_model_name"))

    def provider(self, span: Span) -> object:
        return self.metadata(span).get("ls_provider") or super().provider(span)

    def question(self, span: Span) -> Any:
        """Returns the values of the interrupts, which spans have only in the exception's repr."""
        message = exception_of(span)[1]
        try:
            calls = (it for it in ast.walk(ast.parse(message[:MAX_QUESTION])) if isinstance(it, ast.Call))
            interrupts = (it for it in calls if isinstance(it.func, ast.Name) and it.func.id == "Interrupt")
            values = [_literal(word.value) for it in interrupts for word in it.keywords if word.arg == "value"]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return message
        return values[0] if len(values) == 1 else values or message


def _literal(expression: ast.expr) -> Any:
    try:
        return ast.literal_eval(expression)
    except (ValueError, TypeError):
        return ast.unparse(expression)


class _GenAI(_LangChain):
    calls_hang_under_agent = True
    hides_nodes = True
    roles: ClassVar = Instrumentation.roles | {"invoke_workflow": Role.GRAPH}

    def thread(self, span: Span) -> str | None:
        return identifier(span.attributes.get("gen_ai.conversation.id"))

    def metadata(self, span: Span) -> Attributes:
        return {"lc_agent_name": span.attributes.get("gen_ai.agent.name")}

    def input(self, span: Span) -> Any:
        """Returns the input. A state with no messages is recorded as one message that holds its JSON."""
        stated = super().input(span)
        if self.role(span) is Role.GRAPH and "gen_ai.output.messages" not in span.attributes:
            messages = list(newest_first(stated))
            if len(messages) == 1 and isinstance(state := embedded_json(messages[0].text), dict):
                return state
        return stated


class _Traceloop(_LangChain):
    content_setting = "TRACELOOP_TRACE_CONTENT=true"
    records_edges = True
    metadata_prefix = "traceloop.association.properties."

    def role(self, span: Span) -> Role:
        # `invoke_agent` is an empty wrapper or sibling of the span that holds the work.
        role = super().role(span)
        return Role.CHAIN if role in (Role.GRAPH, Role.WORKFLOW) else role

    def thread(self, span: Span) -> str | None:
        get = span.attributes.get
        thread = identifier(get(f"{self.metadata_prefix}thread_id"))
        if self.runtime is OTEL:
            return thread or identifier(get(f"{self.metadata_prefix}session_id")) or super().thread(span)
        # The sibling of a sub-agent can name a thread that none of the work is in, so only a root's word is taken.
        return thread or (identifier(get("gen_ai.conversation.id")) if span.parent is None else None)

    def tags(self, span: Span) -> object:
        return as_object(json_of(span.attributes.get("traceloop.entity.input"))).get("tags")

    def edges(self, span: Span) -> tuple[tuple[str, str], ...]:
        stated = span.attributes.get("gen_ai.workflow.edges")
        parted = (as_text(edge).partition(" -> ") for edge in stated) if isinstance(stated, list) else ()
        return tuple((source, label(target) or "") for source, _, target in parted)

    def name(self, span: Span) -> str | None:
        return label(span.attributes.get("traceloop.entity.name")) or super().name(span)

    def has_input(self, span: Span) -> bool:
        return "traceloop.entity.input" in span.attributes or super().has_input(span)

    def input(self, span: Span) -> Any:
        recorded = span.attributes.get("traceloop.entity.input")
        return _unwrapped(super().input(span) if recorded is None else json_of(recorded), "inputs", "input_str")

    def output(self, span: Span) -> Any:
        recorded = span.attributes.get("traceloop.entity.output", span.attributes.get("gen_ai.tool.call.result"))
        return super().output(span) if recorded is None else _unwrapped(json_or_text(recorded), "outputs", "output")


def _unwrapped(value: object, *keys: str) -> Any:
    return next((value[key] for key in keys if key in value), value) if isinstance(value, dict) else value


class _LangSmith(_LangChain):
    content_setting = "LANGSMITH_HIDE_INPUTS=false and LANGSMITH_HIDE_OUTPUTS=false"
    metadata_prefix = "langsmith.metadata."
    roles: ClassVar = {"llm": Role.MODEL, "embedding": Role.EMBEDDING, "tool": Role.TOOL}

    def role(self, span: Span) -> Role:
        return self.roles.get(str(span.attributes.get("langsmith.span.kind")).lower(), Role.CHAIN)

    def thread(self, span: Span) -> str | None:
        return identifier(span.attributes.get("langsmith.metadata.thread_id"))

    def tags(self, span: Span) -> object:
        return as_text(span.attributes.get("langsmith.span.tags")).split(", ")

    def name(self, span: Span) -> str | None:
        return super().name(span) or label(span.name)

    def has_input(self, span: Span) -> bool:
        return bool(span.attributes.get("gen_ai.prompt", "{}") != "{}")

    def input(self, span: Span) -> Any:
        return self._payload(span, "gen_ai.prompt", "input")

    def output(self, span: Span) -> Any:
        return self._payload(span, "gen_ai.completion", "output")

    def _payload(self, span: Span, attribute: str, wrapper: str) -> Any:
        """Unwraps a payload. A value that is not an object is wrapped in one, and a hidden one is an empty object."""
        value = json_of(span.attributes.get(attribute))
        if not isinstance(value, dict) or len(value) > 1:
            return value
        return value.get(wrapper, value) if value else NOT_RECORDED

    def usage(self, span: Span) -> Usage | None:
        whole = json_of(span.attributes.get("langsmith.metadata.usage_metadata"))
        return usage_from_metadata(whole, self.model(span)) or super().usage(span)


class _OpenInference(_LangChain, OpenInference):
    # AGENT only says that the span's name contains "agent".
    roles: ClassVar = {"LLM": Role.MODEL, "EMBEDDING": Role.EMBEDDING, "TOOL": Role.TOOL}

    def thread(self, span: Span) -> str | None:
        return super().thread(span) or identifier(self.metadata(span).get("thread_id"))

    def metadata(self, span: Span) -> Attributes:
        return OpenInference.metadata(self, span)

    def tags(self, span: Span) -> object:
        return span.attributes.get("tag.tags")

    def is_whole(self, value: object, side: str) -> bool:
        return ("messages" if side == "input" else "generations") in as_object(value)


_GEN_AI, _LANGSMITH, _OPENINFERENCE = _GenAI(RUNTIME), _LangSmith(RUNTIME), _OpenInference(RUNTIME)
_TRACELOOP = _Traceloop(RUNTIME)
# These two also trace applications that do not use LangChain.
_TRACELOOP_ALONE, _LANGSMITH_ALONE = _Traceloop(OTEL), _LangSmith(OTEL)


def claim(span: Span) -> Instrumentation | None:
    attributes, is_langchain = span.attributes, "langchain" in span.scope
    if is_openinference(span):
        return _OPENINFERENCE if is_langchain else None
    if "langsmith.span.kind" in attributes:
        is_alone = not as_text(attributes.get("langsmith.metadata.ls_integration", "langchain")).startswith("lang")
        return _LANGSMITH_ALONE if is_alone else _LANGSMITH
    if is_langchain and "genai" in span.scope:
        return None if _GEN_AI.role(span) is Role.CHAIN else _GEN_AI
    if is_langchain:
        return _TRACELOOP
    return _TRACELOOP_ALONE if "traceloop.workflow.name" in attributes else None
