"""Drives the real compose file, in a copy of the clone and under a project name of its own."""

import contextlib
import http.client
import re
import subprocess
from pathlib import Path

from samples.processes import Server, eventually
from samples.spans import export_request

ROOT = Path(__file__).parents[2]


def documented(heading, page="team.md"):
    """The first block of commands under a heading."""
    section = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}\n")[2]
    return re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]


def restore_on_a_new_volume():
    """There `asz recover` has no replaced store to go by, and nobody to ask."""
    return documented("Restore").replace("asz recover", "asz recover --tokens keep")


class Stack(Server):
    """Answers as a `Server` does, at the published ports."""

    http, grpc, otlp_http, url = "localhost:8787", "localhost:4317", "localhost:4318", "http://localhost:8787"

    def __init__(self, clone, environment):
        self.clone, self.env, self.token, self.tls = clone, environment, None, None

    def sh(self, commands, *, check=True):
        command = ["bash", "-ec", commands]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=self.clone, env=self.env, check=False, **options)
        if check and done.returncode:
            logs = self.sh("docker compose logs --tail 30", check=False).stdout
            raise AssertionError(f"{commands}\n{done.stdout[-3000:]}{done.stderr[-3000:]}\n{logs}")
        return done

    def configure(self, **variables):
        self.sh(documented("Start").splitlines()[0])
        with (self.clone / ".env").open("a") as file:
            file.writelines(f"{name}='{value}'\n" for name, value in variables.items())

    def asz(self, arguments):
        return self.sh(f"docker compose exec -T collector asz {arguments}")

    def issue_tokens(self):
        self.ingest = self.asz("token create ada --scope ingest").stdout.strip()
        self.token = self.asz("token create lead --scope admin").stdout.strip()

    def container(self, service):
        return self.sh(f"docker compose ps --quiet {service}").stdout.split()[0]

    def send(self, spans):
        """Whether they were acknowledged."""
        headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {self.ingest}"}
        connect = http.client.HTTPConnection(self.otlp_http, timeout=3)
        if self.tls:
            connect = http.client.HTTPSConnection(self.otlp_http, timeout=3, context=self.tls)
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connect):
            connect.request("POST", "/v1/traces", export_request(spans).SerializeToString(), headers)
            return connect.getresponse().status == 200
        return False

    def await_ready(self):
        def is_ready():
            with contextlib.suppress(OSError, http.client.HTTPException):
                return self.request("/readyz").status == 200

        eventually(is_ready, seconds=120, pause=0.3)
