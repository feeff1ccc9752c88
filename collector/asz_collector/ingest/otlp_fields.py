"""The attributes that give spans and log records their structure. `asz_agent.privacy.fields` explains the terms."""

import functools
import re

from asz_agent.privacy.fields import COUNT, COUNTS, NAME, STRUCTURE, TEXT, Field, fields, one_of, tags, text

# How the texts begin that frameworks write in the user's role, and the results of calls that failed or were refused.
_OPENINGS = (
    r"(?:user|human|assistant|ai|system|null|__REDACTED__|<REDACTED>)\Z|assistant: |Error|Unknown tool name:",
    r"[A-Z](\w*)\((?:(\w+)=|\))|<([\w.]+) object",  # The repr of a Python object is no prompt.
    r"For context:|Validation feedback:|Here is a summary of the conversation to date:",
    r"This tool call (?:requires confirmation|is rejected)|Tool execution was not approved|The tool call was denied",
    r"User rejected the tool call for `([^`]*)`",
)
_SAID = text(*_OPENINGS)
_TYPE = one_of(
    "user human assistant ai model tool function system developer (?:AI|Human|Tool|System)Message(?:Chunk)? "
    "text input_text output_text refusal thinking reasoning reasoning_content tool_call tool_call_response constructor "
    "tool-call tool-result json error-text error-json"
)
_ARGUMENTS = text(json=TEXT)
_RESULT = text(*_OPENINGS, json=fields(error=_SAID)).holding(fields(error=_SAID))
_OPENAI = fields("serviceTier", cachedPromptTokens=COUNT)
_TERMS = fields("speed service_tier inference_geo", server_tool_use=COUNTS)

# A part of a message, or a tool call.
_PART = _SAID.holding(fields())
_PART.keys |= {
    "type": _TYPE,
    "id": STRUCTURE.beside("args arguments function response result"),
    "name": STRUCTURE.beside("args arguments toolUseId response"),
    **dict.fromkeys(("toolUseId", "toolCallId", "toolName"), STRUCTURE),
    "output": fields(type=_TYPE, value=_RESULT),
    "status": one_of("success error"),
    **dict.fromkeys(("thought", "isError", "is_error"), COUNT),
    **dict.fromkeys(("args", "arguments", "input"), _ARGUMENTS),
    **dict.fromkeys(("response", "result"), _RESULT),
    **dict.fromkeys(("text", "thinking", "reasoning", "refusal"), _SAID),
    **dict.fromkeys(("content", "function", "function_call", "function_response", "toolUse", "toolResult"), _PART),
}

# A message, a list of them, or what holds them: a graph's state, a command, or a model's result.
_MESSAGES = _SAID.holding(fields())
_PAYLOAD = text(*_OPENINGS, json=_MESSAGES).holding(_MESSAGES)
_MESSAGES.keys |= {
    **_PART.keys,
    **_TERMS.keys,
    "role": _TYPE,
    "id": STRUCTURE.beside("lc toolUseId usage"),  # A class's name, a call's id or a response's.
    "name": STRUCTURE.beside("tool_call_id"),
    "lc": COUNT,
    "tool_call_id": STRUCTURE,
    "tool_name": STRUCTURE.beside("tool_call_id"),
    "finish_reason": one_of("stop tool_calls? tool_use end_turn length error interrupt"),
    "usage": _TERMS,
    "usage_metadata": COUNTS,
    "response_metadata": fields("id model model_name", usage=_TERMS, **_TERMS.keys),
    "error": _SAID,
    "raw_output": TEXT,
    "resume": TEXT,
    "goto": text(r"Send\(node='[\w.-]{1,80}'|[\w.-]{1,80}\Z").beside("resume"),
    "content": _SAID.holding(_PART),
    **dict.fromkeys(("parts", "tool_calls", "invalid_tool_calls"), _PART),
    **dict.fromkeys(
        ("messages", "prompt", "message", "contents", "generations", "kwargs", "data", "update"), _MESSAGES
    ),
    **dict.fromkeys(("inputs", "input", "input_str", "outputs", "output", "approvals", "calls"), _PAYLOAD),
}
_MESSAGES.keys["content"].keys = _PART.keys | {"role": _TYPE, "parts": _PART}

EXCEPTION = text(
    r"(?:[A-Z]\w{0,60})?(?:Error|Exception|Interrupt|Command|Exit|Required|Deferred)\(|abandoned stream\Z",
    markers=(r"Traceback \(most recent call last\)",),
)
SPAN_NAME = text(r"claude_code\.[a-z_.]{1,40}\Z|(?:call_llm|invocation|execute_tool \(merged\))\Z|handoff to ")
EVENT_NAME = text(r"(?:exception|gen_ai\.[a-z_.]{1,60})\Z")

_METADATA = fields(
    "thread_id threadId session_id sessionId conversationId "
    "asz.conversation.id ls_integration ls_provider ls_model_name lc_source lc_tool_call_id "
    "langgraph_checkpoint_ns langgraph_node langgraph_step langgraph_path",
    lc_agent_name=NAME,
    usage_metadata=text(json=COUNTS),
)
_METADATA_KEY = re.compile(r"(?:traceloop\.association\.properties|langsmith\.metadata|ai\.telemetry\.metadata)\.(.*)")
_NUMBERED = r"(?:gen_ai\.(?:prompt|completion)|llm\.(?:input|output)_messages)\.\d+\.(?:.*\.)?"

_ATTRIBUTES: tuple[tuple[str, Field], ...] = (
    (r"gen_ai\.(?:operation\.name|system|provider\.name|conversation\.id|agent\.id|workflow\.nested)", STRUCTURE),
    (r"gen_ai\.(?:request\.model|response\.(?:model|id|finish_reasons)|tool\.(?:name|call\.id|status))", STRUCTURE),
    (r"(?:gen_ai\.)?openai\.response\.service_tier|llm\.(?:model_name|provider|system|request\.type)", STRUCTURE),
    (r"(?:openinference|langsmith|traceloop)\.span\.kind|(?:input|output)\.mime_type", STRUCTURE),
    (r"(?:session|tool|tool_call|asz\.conversation)\.id|(?:tool|event)\.name|(?:error|exception)\.type", STRUCTURE),
    (r"pydantic_ai\.root_conversation_id|gcp\.vertex\.agent\.session_id", STRUCTURE),
    (rf"{_NUMBERED}(?:role|type|id|tool_call_id|finish_reason)|{_NUMBERED}tool_calls\..*name|id|role", STRUCTURE),
    (r"(?:gen_ai\.usage|llm\.usage|llm\.token_count)\..*|pydantic_ai\.new_message_index|index", COUNT),
    (r"gen_ai\.(?:agent\.name|workflow\.(?:name|edges)|evaluation\.(?:name|score\.(?:value|label)))", NAME),
    (r"agent\.name|vcs\.ref\.head\.name|traceloop\.(?:entity|workflow)\.name", NAME),
    (r"service\.(?:name|version)|deployment\.environment(?:\.name)?|user\.id", NAME),
    (r"metadata", text(json=_METADATA)),
    (r"exception\.message", EXCEPTION),
    (r"finish_reason", _MESSAGES.keys["finish_reason"]),
    (rf"{_NUMBERED}arguments|gen_ai\.tool\.call\.arguments|gcp\.vertex\.agent\.tool_call_args|tool_input", _ARGUMENTS),
    (rf"{_NUMBERED}(?:content|text)", _SAID),
    (r"gen_ai\.(?:(?:input|output)\.messages|tool\.call\.result|prompt|completion)|(?:input|output)\.value", _PAYLOAD),
    (r"traceloop\.entity\.(?:input|output)|gcp\.vertex\.agent\.(?:llm_request|(?:llm|tool)_response)", _PAYLOAD),
    (r"pydantic_ai\.all_messages|final_result|content|message", _PAYLOAD),
    (r"tool_calls|ai\.(?:response|result)\.toolCalls", text(json=_PART).holding(_PART)),
    (r"embedding\.model_name|server\.port", STRUCTURE),
    # The Vercel AI SDK's.
    (r"ai\.(?:operationId|toolCall\.(?:id|name)|model\.(?:id|provider)|response\.(?:id|model))", STRUCTURE),
    (r"ai\.usage\..*", COUNT),
    (r"ai\.telemetry\.functionId", NAME),
    (r"ai\.response\.providerMetadata", text(json=fields(anthropic=COUNTS, openai=_OPENAI))),
    (r"ai\.toolCall\.(?:args|input)", _ARGUMENTS),
    (r"ai\.(?:prompt(?:\.messages)?|toolCall\.(?:result|output))", _PAYLOAD),
    (r"ai\.(?:response|result)\.(?:text|object|reasoning)", _SAID),
    # Those that another asz forwards.
    (
        r"asz\.(?:kind|stream(?:\.kind)?|talk\.(?:kind|ending)|outcome|refused_by|requested_by|runtime|origin)",
        STRUCTURE,
    ),
    (r"asz\.usage\.(?:speed|tier|region|qualification)", STRUCTURE),
    (r"asz\.(?:usage\..*|node\..*|step\.number|rethrown|inner_tool|started_by_tool|duration\.estimated)", COUNT),
    (r"asz\.(?:node|project|attribute\.(?:service\.(?:name|version)|user\.id))", NAME),
    # Copilot's in VS Code.
    (r"copilot_chat\.(?:parent_)?chat_session_id", STRUCTURE),
    # Claude Code's own.
    (r"prompt\.id|message\.uuid|request_id|tool_use_id|tool_name|agent_id|query_source(?:_safe)?|model", STRUCTURE),
    (r"speed|success|decision|decision_source|source|subagent_type", text(r"[a-z_-]{1,30}\Z")),
    (r"duration_ms|(?:input|output|cache_read|cache_creation|cache_creation_1h)_tokens", COUNT),
    (r"response|error", text(r"<REDACTED>\Z")),
    (r"(?:user_)?prompt", text(r"/|<REDACTED>\Z", markers=(tags("task-notification"),))),
)

# The body of a log record names its event, or is a message.
BODY = text(r"claude_code\.\w{1,60}\Z", *_OPENINGS).holding(
    fields("id index", **{key: it for key, it in _MESSAGES.keys.items() if key != "id"})
)


@functools.lru_cache(maxsize=8192)
def field_of(key: str) -> Field | None:
    """Returns the field for an attribute, or None if it holds no structure."""
    if metadata := _METADATA_KEY.fullmatch(key):
        return _METADATA.keys.get(metadata[1])
    return next((field for pattern, field in _ATTRIBUTES if re.fullmatch(pattern, key)), None)
