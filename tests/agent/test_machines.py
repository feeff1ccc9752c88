"""The agent on real machines: as a service, with no folder, at the limit of watches, renamed, with a company's CA."""

import configparser
import contextlib
import json
import plistlib
import re
import shlex
import socket
import subprocess
import sys
from unittest import mock
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from asz_agent.cli import main
from asz_agent.reading import discovery
from asz_agent.service import managers, record
from asz_collector.access import enrolment
from asz_collector.access.callers import Caller
from asz_collector.store import open_store
from samples.claude import Session
from samples.processes import Machine, eventually
from tests.support.tls import serve_with_tls

# It notes its arguments, and keeps a task's file as the Task Scheduler does. As with launchd, a `bootstrap` fails
# right after a `bootout`.
STAND_IN = """#!/bin/sh
echo "${0##*/} $*" >> "$HOME/calls"
case "$1" in
  /Create) /bin/cp "$5" "$HOME/task" ;;
  /Query) test -e "$HOME/task" ;;
  /Delete) /bin/rm "$HOME/task" ;;
  bootout) : > "$HOME/stopping" ;;
  bootstrap) ! /bin/rm "$HOME/stopping" 2> /dev/null ;;
esac
"""


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    """With TLS from a private authority."""
    with Machine(tmp_path_factory.mktemp("central")) as central:
        server = serve_with_tls(central)
        yield server, {"ASZ_TOKEN": server.ingest_token, "ASZ_TLS": "true", "SSL_CERT_FILE": str(server.ca)}


def titles(server, **filters):
    return {it["title"] for it in server.get("/api/sessions", **filters)["sessions"]}


def manage(laptop, manager, *arguments, stand_ins=("systemctl", "launchctl", "schtasks"), **env):
    """The stand-ins are all that is on the PATH, so this machine's own service manager is out of reach."""
    (folder := laptop.home / "bin").mkdir(exist_ok=True)
    for name in stand_ins:
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    with (
        mock.patch.dict("os.environ", laptop.env | env | {"PATH": str(folder)}, clear=True),
        mock.patch.object(managers, "of_this_system", manager),
        contextlib.chdir(laptop.home),
    ):
        return CliRunner().invoke(main, arguments, catch_exceptions=False)


def systemd_command(home):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(home / ".config/systemd/user/asz-agent.service")
    return shlex.split(unit["Service"]["ExecStart"].replace("%%", "%"))


def launchd_command(home):
    return plistlib.loads((home / "Library/LaunchAgents/asz-agent.plist").read_bytes())["ProgramArguments"]


def task_command(home):
    task = ElementTree.parse(home / "task")
    assert task.findtext(".//{*}Command").endswith("pythonw.exe")
    return [sys.executable, *shlex.split(task.findtext(".//{*}Arguments"))]


@pytest.mark.parametrize(
    ("manager", "command_in", "starts", "stops"),
    [
        (managers.Systemd, systemd_command, "systemctl --user restart asz-agent", "disable --now asz-agent"),
        (managers.Launchd, launchd_command, "launchctl bootstrap gui/", "launchctl bootout gui/"),
        (managers.TaskScheduler, task_command, "schtasks /Run /TN asz-agent-", "schtasks /Delete"),
    ],
)
def test_a_service_ships_with_what_was_in_force(collector, new_machine, manager, command_in, starts, stops):
    (server, variables), laptop = collector, new_machine(f"100% {manager.__name__} & co")
    for name in ("shop", "secret"):
        Session(cwd=f"/home/dev/{name}").talk(name).write(laptop.projects)
    laptop.configure()
    assert manage(laptop, manager, "install", "--collector", server.grpc, **variables).exit_code == 0
    laptop.configure(exclude=["/home/dev/secret"])

    assert starts in (laptop.home / "calls").read_text().splitlines()[-1]
    holders = [
        it for it in laptop.home.rglob("*") if it.is_file() and variables["ASZ_TOKEN"].encode() in it.read_bytes()
    ]
    assert [it.stat().st_mode & 0o777 for it in holders] == [0o600]
    with subprocess.Popen(command_in(laptop.home), env={"HOME": str(laptop.home)}, cwd="/") as service:
        laptop.callback(service.kill)
        try:
            eventually(lambda: titles(server, host=laptop.home.name), 30)
            server.settle()
        finally:
            service.terminate()
    assert titles(server, host=laptop.home.name) == {"shop"}

    assert "Removed" in manage(laptop, manager, "uninstall").output
    assert stops in (laptop.home / "calls").read_text()
    assert not holders[0].exists()
    assert "No service" in manage(laptop, manager, "uninstall").output


def test_install_on_macos_waits_for_the_old_agent_to_stop(laptop):
    for _ in range(2):
        assert manage(laptop, managers.Launchd, "install", "--collector", "127.0.0.1:1").exit_code == 0

    calls = [line.split()[1] for line in (laptop.home / "calls").read_text().splitlines()]
    assert calls == ["bootstrap", "bootout", "bootstrap", "bootstrap"]


def test_a_service_finds_the_database_and_the_settings_that_variables_named(laptop):
    (folder := laptop.home / "dotfiles" / "asz").mkdir(parents=True)
    (folder / "asz.yaml").write_text("exclude: [/home/dev/secret]")
    database = laptop.home / "elsewhere.db"
    database.touch()
    variables = {"OPENCODE_DB": str(database), "XDG_CONFIG_HOME": str(folder.parent), "XDG_DATA_HOME": str(folder)}
    manage(laptop, managers.Launchd, "install", "--collector", "127.0.0.1:1", "--exclude", "/work", **variables)

    with mock.patch.dict("os.environ", {"HOME": str(laptop.home)}, clear=True), contextlib.chdir("/"):
        settings = record.settings_of(record.resume(folder / "service.json"))
        assert str(database) in [path for _, path in discovery.databases(settings)]
    assert settings.exclude == ("/work", "/home/dev/secret")


def test_login_keeps_the_name_that_it_gave_the_machine(collector, laptop):
    (server, variables), session = collector, Session().talk("Named at login.")
    laptop.env |= {"SSL_CERT_FILE": variables["SSL_CERT_FILE"], "ASZ_HOST": ""}
    login = laptop.start("asz-agent", "login", f"https://{server.http}", "--host", "build-7")
    page, code = eventually(lambda: re.findall(r"(?s)Open (\S+).*code (\S+)", laptop.log.read_text()))[0]
    with open_store(server.machine.store) as store:
        enrolment.approve(store, code, Caller("ada", name="ada"), "ada")
    assert (login.wait(30), page) == (0, f"https://{server.http}/enrol")

    session.write(laptop.projects)
    laptop.run("asz-agent", "--once")
    eventually(lambda: titles(server, host="build-7") == {"Named at login."})


def test_install_without_a_service_manager_says_so(laptop):
    done = manage(laptop, managers.Systemd, "install", "--collector", "127.0.0.1:1", stand_ins=())

    assert (done.exit_code, "systemctl is not on this system" in done.output) == (1, True)


def test_an_agent_with_no_folder_says_so_and_a_folder_of_authorities_is_trusted(collector, laptop):
    server, variables = collector
    (folder := laptop.home / "certs").mkdir()
    (folder / "0a1b2c3d.0").symlink_to(variables["SSL_CERT_FILE"])
    done = laptop.ship(server, **variables | {"SSL_CERT_FILE": "absent", "SSL_CERT_DIR": str(folder)})

    assert "no folder to read" in done.stderr
    assert str(laptop.projects) in done.stderr
    assert any("no folder" in (it["last_error"] or "") for it in server.get("/api/agents")["agents"])


def test_an_agent_keeps_its_first_name(collector, laptop):
    (server, variables), session = collector, Session().talk("Named.")
    session.write(laptop.projects)
    laptop.ship(server, **variables | {"ASZ_HOST": "at-home"})
    laptop.ship(server, **variables | {"ASZ_HOST": ""})

    server.settle()
    assert [it["host"] for it in server.get(f"/api/sessions/{session.id}/sources")["sources"]] == ["at-home"]
    assert json.loads((laptop.state / "status.json").read_text())["host"] == "at-home"


def test_a_local_store_keeps_its_first_name(laptop, monkeypatch):
    del laptop.env["ASZ_HOST"]
    for name in ("at-home", "in-the-train"):
        monkeypatch.setattr(socket, "gethostname", lambda name=name: name)
        laptop.collect(Session().talk(name))

    assert [it["host"] for it in laptop.json("list")["sessions"]] == ["at-home"] * 2
    assert laptop.json("verify")["sources"] == 2


@pytest.mark.parametrize("folders_at_start", [0, 8])
def test_at_the_limit_of_watches_it_warns_and_polls(collector, new_machine, folders_at_start):
    (server, variables), laptop = collector, new_machine(f"crowded-{folders_at_start}")
    if subprocess.run(["unshare", "-Ur", "true"], capture_output=True, check=False).returncode:
        pytest.skip("user namespaces are not allowed here")
    for number in range(folders_at_start):
        (laptop.projects / str(number)).mkdir(parents=True)
    Session().talk("first").write(laptop.projects)
    # The limit is that of a new user namespace, and of no other process.
    limited = ["unshare", "-Ur", "sh", "-c", 'echo 4 > /proc/sys/user/max_inotify_watches && exec "$@"', "sh"]
    laptop.follow(server, wrapper=limited, ASZ_POLL_INTERVAL="200ms", **variables)
    eventually(lambda: titles(server, host=laptop.home.name))
    for number in range(8):
        (laptop.projects / f"-late-{number}").mkdir()
    eventually(lambda: "max_user_watches" in laptop.log.read_text(), 30)
    for number in range(8):
        Session(cwd=f"/late/{number}").talk(str(number)).write(laptop.projects)

    eventually(lambda: len(titles(server, host=laptop.home.name)) == 9, 30)


def test_a_pipe_with_a_small_code_page_gets_escapes(collector, laptop):
    server, variables = collector
    Session().talk("Lisbon → Porto").write(laptop.projects)
    arguments = ("--dry-run", "--content", "--collector", server.grpc)

    assert "Lisbon \\u2192 Porto" in laptop.run("asz-agent", *arguments, PYTHONIOENCODING="cp1252", **variables).stdout
