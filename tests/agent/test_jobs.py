"""Machines that live for minutes: a stop by signal, `asz-agent run`, attributes, and the list of machines."""

import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from asz_collector.core.clock import now_ms
from asz_collector.core.settings import Settings
from asz_collector.core.settings.alerts import AlertRule
from asz_collector.features.alerts.conditions import conditions
from asz_collector.ingest import agents
from asz_collector.store import open_store
from asz_collector.upkeep.task import Routine
from asz_proto.ingest_pb2 import AgentStatus
from samples.claude import Session
from samples.processes import BIN, Machine, eventually, free_port

GITHUB = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_REPOSITORY": "acme/shop",
    "GITHUB_SHA": "4f2a9c1e",
    "GITHUB_REF": "refs/pull/41/merge",
    "GITHUB_JOB": "review",
}
GITLAB = {
    "GITLAB_CI": "true",
    "CI_PROJECT_PATH": "acme/shop",
    "CI_COMMIT_SHA": "4f2a9c1e",
    "CI_MERGE_REQUEST_IID": "41",
    "CI_JOB_NAME": "review",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("central")) as central:
        yield central.serve()


@pytest.fixture
def runner(new_machine, request):
    return new_machine(f"runner-{abs(hash(request.node.name))}")


def writing(machine, session, then="true"):
    """Returns a command that writes the session, as a client in a job does."""
    session.write(staged := machine.home / session.id / "projects")
    return "sh", "-c", f'mkdir -p "$CLAUDE_CONFIG_DIR" && cp -Rp "{staged}" "$CLAUDE_CONFIG_DIR" && {then}'


def found(server, **filters):
    server.settle()
    return {it["id"]: it for it in server.get("/api/sessions", **filters)["sessions"]}


def nowhere():
    return f"127.0.0.1:{free_port()}"


def test_on_sigterm_the_agent_sends_what_was_just_written(server, runner):
    agent = runner.follow(server, "--watch", "poll", ASZ_POLL_INTERVAL="1h")
    eventually(lambda: runner.home.name in [it["host"] for it in server.get("/api/agents")["agents"]])
    (session := Session().talk("The last line.")).write(runner.projects)
    agent.terminate()

    assert agent.wait(30) == 0
    assert session.id in found(server)


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_on_sigterm_a_collector_that_hangs_is_given_up_and_the_exit_code_says_so(runner, scheme):
    Session().talk("Hello.").write(runner.projects)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"{scheme}127.0.0.1:{silent.getsockname()[1]}"
        agent = runner.start("asz-agent", "--collector", address, "--flush-timeout", "200ms")
        with silent.accept()[0]:
            agent.terminate()
            assert agent.wait(30) == 1
    assert "stopped before everything was acknowledged" in runner.log.read_text()


def test_run_keeps_the_exit_code_and_labels_only_the_sessions_of_its_job(server, runner):
    earlier, session = Session().talk("From another job."), Session().talk("From this job.")
    earlier.write(runner.projects)
    secret = "key=ghp_" + "a1B2" * 9
    command = writing(runner, session, "echo done; exit 3")
    options = ("--collector", server.url, "--attr", "try=a=1", "--attr", secret)
    done = runner.run("asz-agent", "run", *options, "--", *command, status=3)

    assert (done.stdout, done.stderr) == ("done\n", "")
    assert set(found(server, host=runner.home.name)) == {earlier.id, session.id}
    assert set(found(server, attr="try=a=1")) == {session.id}
    assert not found(server, attr=secret)


def test_run_ships_while_the_command_runs_and_passes_sigterm_on(server, runner):
    first, last = Session().talk("First."), Session().talk("Written on SIGTERM.")
    script = f"trap '{writing(runner, last)[2]}; trap - TERM; kill $$' TERM; {writing(runner, first)[2]}"
    job = runner.start(
        "asz-agent", "run", "--collector", server.grpc, "sh", "-c", f"{script}; while sleep 0.05; do :; done"
    )
    eventually(lambda: first.id in found(server))
    job.terminate()

    assert job.wait(30) == 128 + signal.SIGTERM
    assert last.id in found(server)


def test_ctrl_c_reaches_the_command_once(runner):
    counting = (
        "import signal, time; seen = []; signal.signal(2, lambda *_: seen.append(1)); print('ready', flush=True)\n"
        "while not seen: time.sleep(0.01)\ntime.sleep(0.5); raise SystemExit(len(seen))"
    )
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", BIN / "asz-agent", "run", "--collector", nowhere(), sys.executable, "-c", counting]
    with subprocess.Popen(command, env=runner.env, cwd=runner.home, stdin=terminal, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        os.write(keyboard, b"\x03")
    os.close(keyboard), os.close(terminal)

    assert job.returncode == 1


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--strict",), 1)])
def test_with_the_collector_down_the_jobs_sessions_are_left_as_a_bundle(runner, central, options, status):
    Session().talk("From another job.").write(runner.projects)
    command = writing(runner, session := Session().talk("From this job."))
    arguments = ("run", *options, "--collector", nowhere(), "--attr", "a=b", "--bundle-dir", "out", "--", *command)
    done = runner.run("asz-agent", *arguments, status=status)

    [bundle] = (runner.home / "out").iterdir()
    assert bundle.name in done.stderr
    central.asz("import", bundle)
    assert [it["id"] for it in central.json("list")["sessions"]] == [session.id]
    assert central.json("stats", "--attr", "a=b")["talks"] == 1


def test_a_fault_in_the_settings_sends_nothing_and_stops_the_job_only_if_asked(server, runner):
    runner.configure(exlude=["/home/dev"])
    command = ("--collector", server.grpc, "--", *writing(runner, session := Session().talk("Private."), "echo ran"))

    assert runner.run("asz-agent", "run", "--strict", *command, status=2).stdout == ""
    done = runner.run("asz-agent", "run", *command)
    assert (done.stdout, "did you mean exclude?" in done.stderr) == ("ran\n", True)
    assert session.id not in found(server)
    assert not list(runner.home.glob("*.asz"))
    assert "cannot run" in runner.run("asz-agent", "run", "--collector", server.grpc, "./absent", status=127).stderr


def test_the_jobs_of_a_repository_are_one_project_with_their_ci_attributes(server, new_machine):
    sessions = []
    for number, variables in enumerate((GITHUB, GITLAB)):
        machine = new_machine(f"ci-{number}")
        sessions.append(Session(cwd=f"/builds/{number}/checkout").talk("Review it."))
        sessions[-1].write(machine.projects)
        machine.ship(server, **variables)

    for pair in ("ci.repository=acme/shop", "ci.commit=4f2a9c1e", "ci.pull_request=41", "ci.job=review"):
        assert set(found(server, attr=pair)) == {it.id for it in sessions}
    assert [it["project"] for it in found(server, project="shop", attr="ci.job=review").values()] == ["acme/shop"] * 2


def test_attributes_add_up_and_outlast_a_rebuild_and_a_bundle_but_not_forget(any_store, new_machine):
    server, laptop, session = any_store.serve(), new_machine("laptop"), Session()
    for attempt in (1, 2):
        session.talk("Again.").write(laptop.projects)
        laptop.ship(server, "--attr", f"attempt={attempt}")
        assert set(found(server, attr=f"attempt={attempt}")) == {session.id}
    server.stop()
    any_store.asz("verify")
    any_store.asz("rebuild")
    any_store.asz("export", session.id, "--format", "bundle", "-o", laptop.home / "one.asz")
    laptop.asz("import", "one.asz")

    for machine in (any_store, laptop):
        assert [machine.json("stats", "--attr", f"attempt={number}")["talks"] for number in (1, 2, 3)] == [2, 2, 0]
    any_store.asz("forget", session.id)
    with open_store(any_store.store) as store, store.read() as connection:
        assert set(connection.exec_driver_sql("SELECT attributes FROM sources").scalars()) == {""}


def test_a_runner_says_that_it_is_short_lived(server, new_machine):
    new_machine("job").run(
        "asz-agent", "run", "--collector", server.grpc, *writing(new_machine("job"), Session().talk("A"))
    )
    new_machine("step").ship(server, **GITHUB)
    new_machine("desk").ship(server)

    with open_store(server.machine.store) as store, store.read() as connection:
        flags = dict(connection.exec_driver_sql("SELECT host, ephemeral FROM agents").all())
    assert [flags[name] for name in ("job", "step", "desk")] == [True, True, False]


def test_a_short_lived_machine_fires_no_alert_and_leaves_the_list(any_store, monkeypatch):
    statuses = [("", AgentStatus(host="runner", ephemeral=True)), ("", AgentStatus(host="laptop"))]
    with open_store(any_store.store) as store:
        with store.write([""]) as connection:
            agents.note_statuses(store, connection, statuses)
        later = now_ms() + 3_700_000
        with store.read() as connection:
            found = conditions(connection, [AlertRule(silent=3600)], later)
            fired = [it.alert() for it in found if it.is_breached]
        assert ["laptop" in alert.text for alert in fired] == [True]

        def listed():
            Routine(store, Settings()).turn()
            with store.read() as connection:
                return sorted(connection.exec_driver_sql("SELECT host FROM agents").scalars())

        assert listed() == ["laptop", "runner"]
        monkeypatch.setattr(agents, "now_ms", lambda: later)
        assert listed() == ["laptop"]
