import configparser
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from samples.claude import Session
from samples.processes import BIN, eventually, free_port, request

ROOT = Path(__file__).parents[2]


@pytest.mark.install
@pytest.mark.timeout(900)
def test_an_installed_collector_takes_what_the_printed_lines_send(laptop, central, cluster, tmp_path):
    programs = tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    install = [programs / "pip", "install", "--constraint", "constraints.txt", ".[postgres]"]
    subprocess.run(install, cwd=ROOT, check=True, capture_output=True)
    central.env |= {name: f"127.0.0.1:{free_port()}" for name in ("ASZ_HTTP", "ASZ_GRPC", "ASZ_OTLP_HTTP")}
    central.env["ASZ_STORE"] = cluster.new_database()

    def is_healthy():
        check = [programs / "python", ROOT / "deploy/healthcheck.py"]
        return subprocess.run(check, env=central.env, capture_output=True, check=False).returncode == 0

    assert not is_healthy()
    central.start(programs / "asz", "serve")
    eventually(is_healthy)
    created = central.run(programs / "asz", "token", "create", "ada", "--scope", "ingest")
    setting, *agent = shlex.split(next(line for line in created.stderr.splitlines() if "asz-agent" in line))
    Session().talk("Hello, team.").write(laptop.projects)
    laptop.run(*agent, "--once", ASZ_TOKEN=setting.removeprefix("ASZ_TOKEN="))

    address, bearer = central.env["ASZ_HTTP"], {"Authorization": f"Bearer {central.token('lead', 'read')}"}
    eventually(lambda: b"Hello, team." in request(address, "GET", "/", headers=bearer).body)
    assert request(address, "GET", "/static/site.js", headers=bearer).status == 200
    assert request(address, "GET", "/api/sessions").status == 401


def test_the_example_and_the_documented_provider_store_spans_with_the_variables_that_come_with_a_token(laptop, central):
    server = central.serve(token=central.token("lead", "read"))
    created = central.asz("token", "create", "app", "--scope", "ingest", ASZ_OTLP_HTTP=server.otlp_http)
    line = next(line for line in created.stderr.splitlines() if "OTEL_EXPORTER" in line)
    variables = dict(word.split("=", 1) for word in line.split())
    assert variables["OTEL_EXPORTER_OTLP_ENDPOINT"] == f"http://{server.otlp_http}"
    laptop.run("python", ROOT / "examples/langgraph/app.py", **variables)
    assert server.await_totals(talks=2)["sessions"] == 1

    provider = re.search(r"```python\n(.*?)```", (ROOT / "docs/frameworks.md").read_text(), re.DOTALL)[1]
    span = "trace.get_tracer('app').start_span('chat', attributes={'gen_ai.operation.name': 'chat'}).end()"
    laptop.run("python", "-c", provider + span, **variables)
    assert len(eventually(lambda: server.get("/api/sessions", all="true", runtime="otel")["sessions"])) == 1


def systemd_command(home):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy/asz-agent.service")
    return shlex.split(unit["Service"]["ExecStart"].replace("%h", str(home)))


def launchd_command(home):
    (home / "Library/Logs").mkdir(parents=True)
    return plistlib.loads((ROOT / "deploy/asz-agent.plist").read_bytes())["ProgramArguments"]


@pytest.mark.parametrize("command_in", [systemd_command, launchd_command])
def test_a_service_file_starts_an_agent_that_ships(laptop, central, command_in):
    server = central.serve()
    (laptop.home / ".local").mkdir()
    (laptop.home / ".local/bin").symlink_to(BIN)
    Session().talk("Hello.").write(laptop.projects)
    laptop.start(*command_in(laptop.home), ASZ_COLLECTOR=server.grpc)

    assert server.await_totals(talks=1)["sessions"] == 1
