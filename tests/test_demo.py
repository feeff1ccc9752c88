import signal
import socket
import subprocess
import sys

import pytest

from samples import demo
from samples.processes import free_port, request


def test_the_demo_shows_what_it_promises_and_stops_its_server_on_sigterm(tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    port = free_port()
    command = [sys.executable, "-m", "samples.demo", "--no-open", "--http", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith("The demo is at")
            pages = [request(f"127.0.0.1:{port}", "GET", path).body.decode() for path in demo.TOUR.values()]
            stats = request(f"127.0.0.1:{port}", "GET", "/api/stats?by=runtime&since=2d").json()
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate()

    runtimes = {it["key"] for it in stats["groups"]}
    assert runtimes == {"claude-code", "codex", "gemini", "opencode", "copilot", "hermes", "langgraph"}
    shown = ["solved: 1", "cart.py", "a cent off", "billing", "schema.sql", "test_three_items", "force-push"]
    shown += ["tax once", "find_policy", "parallel", ">lower<"]
    assert [path for path, page, words in zip(demo.TOUR.values(), pages, shown, strict=True) if words not in page] == []
    assert (process.returncode, list(tmp_path.iterdir())) == (0, [])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
