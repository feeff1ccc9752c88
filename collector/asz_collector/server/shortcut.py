"""Answers the commands that run on this server's store. queries/shortcut.py is the commands' side."""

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
    """Listens on the store's socket. If none can be made, such as under a very long path, commands read the store."""
    async with contextlib.AsyncExitStack() as stack:
        if sys.platform != "win32" and (path := shortcut.socket_path(services.settings)):
            greeting = shortcut.fingerprint(services.settings, path)

            async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                # Serves one command. A failure needs no message, since the command meets it again when it reads the
                # store.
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
