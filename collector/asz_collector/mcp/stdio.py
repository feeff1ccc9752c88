"""Implements as much of the Model Context Protocol, on standard input and output, as a server with tools needs.

The official SDK takes over a second to import, and Codex sends its first request without the tools of a server that has
not listed them by then. The tests drive this module with the SDK's client.
"""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import msgspec

from asz_collector.queries.types import Json

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")  # The newest first.
# The error codes of JSON-RPC 2.0.
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND = -32700, -32600, -32601
_PARALLEL_CALLS = 4


class _Message(msgspec.Struct):
    id: int | str | None = None  # A notification has none, and gets no reply.
    method: str | None = None
    params: Json | None = None


def serve(introduction: Json, methods: Mapping[str, Callable[[Json], Json]]) -> None:
    """Answers requests until the client has closed standard input and every request has its reply."""

    def initialize(parameters: Json) -> Json:
        wanted = parameters.get("protocolVersion")
        version = wanted if wanted in VERSIONS else VERSIONS[0]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, **introduction}

    handlers = {"initialize": initialize, "ping": lambda _: {}, **methods}
    reading, writing = _take_standard_streams()
    write_lock = threading.Lock()

    def reply(request_id: int | str | None, **outcome: Any) -> None:
        with write_lock:
            writing.write(msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, **outcome}) + b"\n")
            writing.flush()

    def handle(message: _Message) -> None:
        if handler := handlers.get(message.method or ""):
            reply(message.id, result=handler(message.params or {}))
        else:
            reply(message.id, error={"code": METHOD_NOT_FOUND, "message": "Method not found"})

    with reading, writing, ThreadPoolExecutor(_PARALLEL_CALLS) as threads:
        for line in filter(bytes.strip, reading):
            try:
                message = msgspec.json.decode(line, type=_Message)
            except msgspec.ValidationError:
                reply(None, error={"code": INVALID_REQUEST, "message": "Invalid Request"})
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                reply(None, error={"code": PARSE_ERROR, "message": "Parse error"})
            else:
                if message.method and message.id is not None:
                    threads.submit(handle, message)


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Reserves the standard streams for the protocol, so that no library or child process can use them."""
    reading, writing = os.fdopen(os.dup(sys.stdin.fileno()), "rb"), os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return reading, writing
