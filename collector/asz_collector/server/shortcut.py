"""Answers the commands that run beside this server, on its store. queries/shortcut.py is their side."""

import asyncio
import contextlib
import socket
import sys
from collections.abc import AsyncIterator

import msgspec

from asz_collector.features import all_questions
from asz_collector.queries import shortcut
from asz_collector.queries.request import Request
from asz_collector.web.services import Services


@contextlib.asynccontextmanager
async def listening(services: Services) -> AsyncIterator[None]:
    """Where no socket can be made, such as under a very long path, commands read the store themselves."""
    async with contextlib.AsyncExitStack() as stack:
        if sys.platform != "win32" and (path := shortcut.socket_path(services.settings)):
            greeting = shortcut.fingerprint(services.settings, path)

            async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                # A failure needs no message: the command then meets it again as it reads the store.
                with contextlib.closing(writer), contextlib.suppress(Exception):
                    writer.write(greeting)
                    asked = msgspec.json.decode(await reader.read(), type=shortcut.Asked)
                    writer.write(await asyncio.to_thread(_answer, services, asked))
                    await writer.drain()

            with contextlib.suppress(OSError):
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                path.unlink(missing_ok=True)
                listener.bind(str(path))
                stack.callback(path.unlink, missing_ok=True)
                path.chmod(0o600)  # Nobody can connect before it listens.
                stack.callback((await asyncio.start_unix_server(serve, sock=listener)).close)
        yield


def _answer(services: Services, asked: shortcut.Asked) -> bytes:
    (question,) = (it for it in all_questions() if it.name == asked.question and it.can_be_delegated)
    request = Request(
        open_store=lambda: services.store, settings=services.settings, arguments=asked.arguments, gate=services.gate
    )
    with request.closing:
        return msgspec.json.encode(shortcut.Answered(request.answer(question), services.settings.site))
