"""A scripted model for real clients. It streams Anthropic's Messages protocol and OpenAI's Responses protocol."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

# The usage of every answer. `INPUT_TOKENS` leaves out what was read from the cache.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 200, 50


class ToolCall(NamedTuple):
    name: str
    arguments: dict | str  # A string is the input of a custom tool, such as the JavaScript for Codex's `exec`.
    namespace: str | None = None


class ModelServer(ThreadingHTTPServer):
    """`scripts` maps a prompt to the answers that follow it, one for each request. An answer is a text or a ToolCall.

    A request takes from the script whose prompt comes last in it, so a sub-agent has its own. Other requests, such as
    the one for a title, get `fallback`.
    """

    def __init__(self, scripts=None, fallback="Done."):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.scripts, self.fallback = f"http://127.0.0.1:{self.server_port}", scripts or {}, fallback
        self.requests = []  # The bodies of all requests.
        self.scripted = []  # Those that a script answered.
        self._lock = threading.Lock()

    def answer(self, request):
        said = "\n".join(_prompts(request))
        with self._lock:
            self.requests.append(request)
            prompt = max((it for it in self.scripts if it in said), key=said.rfind, default=None)
            if not (prompt and self.scripts[prompt] and offers_tools(request)):
                return self.fallback
            self.scripted.append(request)
            return self.scripts[prompt].pop(0)


def _prompts(request):
    for message in request.get("messages") or request.get("input") or ():
        if message.get("role") == "user" or message.get("type") == "agent_message":
            content = message["content"]
            parts = [{"text": content}] if isinstance(content, str) else content
            yield from (part.get("text") or part.get("encrypted_content") or "" for part in parts)


def offers_tools(request):
    return bool(request.get("tools")) or any(it.get("type") == "additional_tools" for it in request.get("input", ()))


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _message_events(model, answer):
    usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    if isinstance(answer, ToolCall):
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": answer.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}, "end_turn"
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _response_events(model, answer):
    if not isinstance(answer, ToolCall):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    elif isinstance(answer.arguments, str):
        item = {"type": "custom_tool_call", "call_id": _new_id("call"), "name": answer.name, "input": answer.arguments}
    else:
        item = {"type": "function_call", "call_id": _new_id("call"), "name": answer.name}
        item |= {"arguments": json.dumps(answer.arguments), "namespace": answer.namespace}
    usage = {
        "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    response = {"id": _new_id("resp"), "model": model}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item | {"id": _new_id("item")}},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


_PROTOCOLS = {"/v1/messages": _message_events, "/v1/responses": _response_events}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not (events_of := _PROTOCOLS.get(self.path.partition("?")[0])):
            self.send_error(404)
            return
        request = json.loads(body)
        events = events_of(request["model"], self.server.answer(request))
        data = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Request-Id", _new_id("req"))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
