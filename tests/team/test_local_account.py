"""A server that asks for no token serves only the account that started it."""

import os
import re
import subprocess
import sys

import pytest

from samples.claude import Session

pytestmark = pytest.mark.skipif(os.geteuid(), reason="only root can act as another account")

# It prints the status. With a fifth argument it hangs up at once, which leaves a socket that no account holds.
AS_NOBODY = r"""
import encodings.idna, os, socket, sys
address, method, path, header, *hang_up = sys.argv[1:]
os.setuid(65534)
with socket.create_connection(address.split(":")) as server:
    server.sendall(f"{method} {path} HTTP/1.1\r\nHost: {address}\r\n{header}\r\n\r\n".encode())
    if not hang_up:
        print(server.recv(12)[-3:].decode())
"""
UNDER_WSL = """
import platform, runpy, sys
platform.release, sys.argv = lambda: "6.6.0-microsoft-standard-WSL2", sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def as_nobody(server, method, path, header="Accept: */*", *hang_up):
    command = [sys.executable, "-I", "-S", "-c", AS_NOBODY, server.http, method, path, header, *hang_up]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_another_account_can_neither_read_nor_forget(laptop):
    laptop.collect(session := Session().talk("Private."))
    server, path = laptop.view(), f"/api/sessions/{session.id}"

    as_nobody(server, "DELETE", path, "Accept: */*", "hang up")
    asked = [("GET", "/api/search?q=private"), ("GET", "/"), ("DELETE", path), ("GET", "/healthz")]
    assert [as_nobody(server, *it) for it in asked] == ["403", "403", "403", "200"]
    assert as_nobody(server, "GET", path, "Authorization: Bearer made-up") == "403"
    assert server.request(path).status == 200

    assert as_nobody(server, "GET", path, f"Authorization: Bearer {laptop.token('guest', 'read')}") == "200"


def test_where_the_system_cannot_tell_who_connects_the_link_holds_a_secret(laptop):
    server = laptop.view(wrapper=[sys.executable, "-c", UNDER_WSL])
    path, secret = re.search(r"asz is at http://[^/]+(/\?secret=(\S+))", laptop.log.read_text()).groups()
    reply = server.request(path)
    cookie = reply.headers["Set-Cookie"].partition(";")[0]

    assert (reply.status, reply.headers["Location"]) == (303, "/")
    headers = ("Accept: */*", f"Cookie: {cookie}x", f"Cookie: {cookie}", f"Authorization: Bearer {secret}")
    assert [as_nobody(server, "GET", "/api/stats", it) for it in headers] == ["403", "403", "200", "200"]
    assert (laptop.state / "view-secret").stat().st_mode & 0o777 == 0o600
