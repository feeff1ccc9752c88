import configparser
import json
import plistlib
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from samples.claude import Session
from samples.processes import BIN, eventually, free_port, request

ROOT = Path(__file__).parents[2]


def compose_config(laptop, **variables):
    program = shutil.which("docker-compose") or pytest.skip("docker-compose is not installed")
    command = [program, "--env-file", "/dev/null", "--profile", "example", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=laptop.env | variables, capture_output=True, text=True, check=False)


def install_as_the_dockerfile_does(folder):
    """Follows the first stage's COPY and pip lines, and returns the folder of the installed commands."""
    first_stage = (ROOT / "deploy/Dockerfile").read_text().split("\nFROM ")[0]
    source, programs = folder / "src", folder / "venv/bin"
    source.mkdir()
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    for instruction, *words in map(shlex.split, filter(None, first_stage.splitlines())):
        if instruction == "COPY":
            for name in words[:-1]:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / words[-1])
        elif instruction == "RUN" and words[0] == "pip":
            subprocess.run([programs / "pip", *words[1:]], cwd=source, check=True, capture_output=True)
    shutil.rmtree(source)
    return programs


def test_compose_has_no_default_password(laptop):
    refused = compose_config(laptop)

    assert (refused.returncode != 0, "set DATABASE_PASSWORD" in refused.stderr) == (True, True)


@pytest.mark.install
@pytest.mark.timeout(900)
def test_the_installed_collector_runs_with_the_command_and_environment_of_compose(laptop, central, cluster, tmp_path):
    service = json.loads(compose_config(laptop, DATABASE_PASSWORD="a/b@c").stdout)["services"]["collector"]
    programs = install_as_the_dockerfile_does(tmp_path)
    environment = {name: value for name, value in service["environment"].items() if value is not None}
    listeners = [name for name, value in environment.items() if value.startswith("0.0.0.0:")]
    assert {environment[name].rpartition(":")[2] for name in listeners} == {
        str(it["target"]) for it in service["ports"]
    }
    environment |= {name: f"127.0.0.1:{free_port()}" for name in listeners} | {"ASZ_STORE": cluster.new_database()}
    central.env |= environment

    def is_healthy():
        check = [programs / "python", ROOT / "deploy/healthcheck.py"]
        return subprocess.run(check, env=central.env, capture_output=True, check=False).returncode == 0

    assert not is_healthy()
    program, *arguments = service["command"]
    central.start(programs / program, *arguments)
    eventually(is_healthy)
    created = central.run(programs / "asz", "token", "create", "ada", "--scope", "ingest")
    setting, *agent = shlex.split(next(line for line in created.stderr.splitlines() if "asz-agent" in line))
    Session().talk("Hello, team.").write(laptop.projects)
    laptop.run(*agent, "--once", ASZ_TOKEN=setting.removeprefix("ASZ_TOKEN="))

    address, bearer = environment["ASZ_HTTP"], {"Authorization": f"Bearer {central.token('lead', 'read')}"}
    eventually(lambda: b"Hello, team." in request(address, "GET", "/", headers=bearer).body)
    assert request(address, "GET", "/static/site.js", headers=bearer | {"Host": "collector"}).status == 200
    assert request(address, "GET", "/api/sessions").status == 401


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
