"""Runs the installed commands under a home of their own."""

import contextlib
import http.client
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from samples.inprocess import run_asz

BIN = Path(sys.executable).parent
_NOT_INHERITED = ("ASZ_", "XDG_", "OTEL_", "LANGSMITH_", "LANGCHAIN_", "GEMINI_CLI_", "OPENCODE_", "COPILOT_")
_NOT_INHERITED += ("GITHUB_", "GITLAB_", "PI_")
# A port that the system chose could be given to another connection before it is used. These lie below its range, and
# processes that run side by side begin far apart.
_PORT_NUMBERS = itertools.count(os.getpid() * 2503)


def isolated_environment(home):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    folders = {"HOME": "", "CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "HERMES_HOME": "hermes"}
    folders |= {"XDG_CONFIG_HOME": ".config", "XDG_CONFIG_DIRS": "etc"}
    return kept | {name: str(home / folder) for name, folder in folders.items()}


def free_port():
    for number in itertools.islice(_PORT_NUMBERS, 1000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", 10_000 + number % 20_000)) as listener:
            return listener.getsockname()[1]
    raise OSError("no port is free")


def eventually(probe, seconds=60, pause=0.05):
    """Returns the probe's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {value!r} after {seconds} s")
        time.sleep(pause)
    return value


def _ended_with(status, done):
    if status is not None and done.returncode != status:
        raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


class Machine(contextlib.ExitStack):
    """On exit it kills what it started."""

    def __init__(self, home, store=None):
        super().__init__()
        home.mkdir(parents=True, exist_ok=True)
        self.home, self.store = home, str(store or home / "store")
        self.projects, self.codex, self.hermes = home / "claude" / "projects", home / "codex", home / "hermes"
        self.state = home / "state"
        settings = {"ASZ_STORE": self.store, "ASZ_HOST": home.name, "ASZ_STATE_DIR": str(self.state)}
        self.env = isolated_environment(home) | settings

    def configure(self, **settings):
        self.settings_file.write_text(json.dumps(settings, default=str))

    @property
    def settings_file(self):
        """The user's own asz.yaml."""
        (folder := self.home / ".config" / "asz").mkdir(parents=True, exist_ok=True)
        return folder / "asz.yaml"

    def run(self, program, *arguments, status=0, **env):
        command = [BIN / program, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.home, env=self.env | env, capture_output=True, text=True, check=False)
        return _ended_with(status, done)

    def asz(self, *arguments, status=0, **env):
        """In this process. `run` starts one, for when that is the point."""
        return _ended_with(status, run_asz(list(map(str, arguments)), self.home, self.env | env))

    def json(self, *arguments, **options):
        return json.loads(self.asz(*arguments, "--json", **options).stdout)

    def collect(self, *sessions):
        for session in sessions:
            session.write(self.projects)
        return self.asz("collect", "--once")

    def ship(self, server, *arguments, **options):
        return self.run("asz-agent", "--once", "--collector", server.grpc, *arguments, **options)

    def token(self, name, scope, *arguments):
        return self.asz("token", "create", name, "--scope", scope, *arguments).stdout.strip()

    def start(self, program, *arguments, wrapper=(), **env):
        """Its output goes to `log`."""
        with self.log.open("ab") as log:
            command = [*wrapper, BIN / program, *map(str, arguments)]
            process = subprocess.Popen(command, cwd=self.home, env=self.env | env, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def follow(self, server, *arguments, **env):
        return self.start("asz-agent", "--collector", server.grpc, *arguments, **env)

    def serve(self, *arguments, **options):
        return Server(self, ["serve", *arguments], **options)

    def view(self, *arguments, **options):
        return Server(self, ["view", "--no-open", *arguments], **options)

    @property
    def log(self):
        return self.home / "output.log"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def request(address, method, path, body=None, headers=None, tls=None):
    connection = http.client.HTTPSConnection(address, context=tls) if tls else http.client.HTTPConnection(address)
    with contextlib.closing(connection):
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        endless = response.headers.get_content_type() == "text/event-stream"
        return Reply(response.status, response.headers, b"" if endless else response.read())


class Server:
    """Keeps its ports when it is started again."""

    def __init__(self, machine, arguments, token=None, tls=None, http=None, **options):
        self.machine, self.token, self.tls = machine, token, tls
        self.http, self.grpc, self.otlp_http = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.http = http or self.http
        self.url = f"http://{self.http}"
        self._arguments = [*arguments, "--http", self.http, "--grpc", self.grpc, "--otlp-http", self.otlp_http]
        self.start(**options)

    def start(self, **options):
        before = self.machine.log.stat().st_size if self.machine.log.exists() else 0
        self.process = self.machine.start("asz", *self._arguments, **options)

        def is_listening():
            output = self.machine.log.read_bytes()[before:].decode()
            if self.process.poll() is not None:
                raise AssertionError(f"asz ended:\n{output}")
            return re.search(rf"(listening|asz is at).*{self.http}|{self.http}.*listening", output)

        eventually(is_listening, pause=0.02)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def request(self, path, method="GET", body=None, headers=None, token=None, **query):
        bearer = {"Authorization": f"Bearer {token or self.token}"} if token or self.token else {}
        target = f"{path}?{urlencode(query)}" if query else path
        return request(self.http, method, target, body, bearer | (headers or {}), self.tls)

    def get(self, path, **query):
        reply = self.request(path, **query)
        if reply.status != 200:
            raise AssertionError(f"{path} gave {reply.status}: {reply.body[:300]!r}")
        return reply.json()

    def settle(self, seconds=60):
        """Waits until all that was acknowledged is assembled, and returns the totals."""
        eventually(lambda: self.request("/api/status").json().get("pending") == 0, seconds)
        return self.get("/api/stats")

    def await_totals(self, **wanted):
        eventually(lambda: wanted.items() <= self.request("/api/stats").json().items())
        return self.settle()
