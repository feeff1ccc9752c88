"""An HTTP proxy on loopback, which passes requests on to loopback only."""

import base64
import contextlib
import socket
import socketserver
import threading
from urllib.parse import urlsplit

CREDENTIALS = "ci:p@ss"


class _Relay(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        head = b""
        while (line := self.rfile.readline()).strip():
            head += line
        method, target, _ = head.decode().split(" ", 2)
        if base64.b64encode(CREDENTIALS.encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return
        self.server.requests.append(f"{method} {target}")
        port = urlsplit(target if "://" in target else f"//{target}").port
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as onward:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                onward.sendall(head + b"\r\n")
            threading.Thread(target=_copy, args=(self.request, onward), daemon=True).start()
            _copy(onward, self.request)


def _copy(source, destination):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def running():
    """Yields a server with the `url` to use, and the `requests` that opened each connection."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as server:
        server.daemon_threads, server.requests = True, []
        server.url = f"http://{CREDENTIALS.replace('@', '%40')}@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
