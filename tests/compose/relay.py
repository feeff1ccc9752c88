"""Passes connections between a port on loopback and a Unix socket, so that a container reaches a test's server.

Usage: relay.py FROM TO, where each is a port or a socket's path.
"""

import asyncio
import contextlib
import os
import sys


async def copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


async def main(source, target):
    async def relay(reader, writer):
        opening = (
            asyncio.open_connection("127.0.0.1", target) if target.isdecimal() else asyncio.open_unix_connection(target)
        )
        onward_reader, onward_writer = await opening
        await asyncio.gather(copy(reader, onward_writer), copy(onward_reader, writer))

    if source.isdecimal():
        server = await asyncio.start_server(relay, "127.0.0.1", source)
    else:
        server = await asyncio.start_unix_server(relay, source)
    await server.serve_forever()


if __name__ == "__main__":
    os.umask(0)  # The container's user connects to the socket.
    asyncio.run(main(*sys.argv[1:]))
