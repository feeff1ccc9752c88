"""A setting is obeyed as it was meant, or refused with its cause before anything is read."""

import json
from pathlib import Path

import pytest

from asz_agent.settings import COLLECTOR_KEYS, AgentSettings
from asz_collector.core.settings import Settings
from samples.claude import Session
from samples.processes import eventually, free_port


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("exclude: [/home/dev/secret]\nmask: true\nexclude: []", "also given in line 1"),
        ("roots:\n  codex: [/a]\n  codex: [/b]", "also given in line 2"),
        ("exclude:\n  - /a, /home/dev/secret", "an item of its own"),
        ("exclude:\n  - /a\n    - /home/dev/secret", "an item of its own"),
        ("exclude: ['/a:/home/dev/secret']", "an item of its own"),
        ("exclude: ['/home/dev/{a,secret}']", "braces"),
        ("exclude: [/home/$NOBODY_SET_THIS/secret]", "not set"),
        ('exclude: ["C:\\temp\\new"]', "single quotes"),
        ('mask_patterns: ["\\bacme-[0-9]+"]', "backspace"),
        ('mask_patterns: ["acme-\\d+"]', "single quotes"),
        ("exclude: [secret]", "*/name"),
        ("exclude: /home/dev/secret", "write a list"),
        ("exclude: [*/secret]", "single quotes"),
        ("roots: {claude: [/a]}", "claude-code"),
        ("roots: {claude-code: [~/claude/projects]}", "the folder that contains `projects`"),
        ("exclude:\n\t- /a", "not tabs"),
        ("host:\u00a0desk\nmask: true", "no-break space"),
        ("token: 1234", "quotes"),
        ("prices: {m: {input: 0,5, output: 1,5}}", "0.5"),
        ("prices:\n  m:\n    input: 0,5\n    output: 1", "0.5"),
    ],
)
def test_refused(laptop, text, cause):
    laptop.settings_file.write_text(text)
    message = laptop.asz("collect", "--once", status=2).stderr

    assert cause in message
    assert "asz.yaml" in message
    assert not Path(laptop.store).exists()


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("etc/asz/asz.yml", "/home/dev/secret"),
        (".config/asz/asz.yml", "/home/dev/secret/**"),
        (".config/asz/asz.yaml", "/home/$WHO/secret"),
    ],
)
def test_obeyed(laptop, name, pattern):
    (laptop.home / name).parent.mkdir(parents=True, exist_ok=True)
    (laptop.home / name).write_text(f"host: 2026-02-30\nexclude:\n  - {pattern}\n")
    del laptop.env["ASZ_HOST"]
    laptop.env["WHO"] = "dev"
    laptop.collect(Session(cwd="/home/dev/secret").talk("No."), Session().talk("Yes."))

    assert [(it["title"], it["host"]) for it in laptop.json("list")["sessions"]] == [("Yes.", "2026-02-30")]


def test_two_files_are_refused(laptop):
    for name in ("asz.yaml", "asz.yml"):
        laptop.settings_file.with_name(name).write_text("exclude: []")

    assert "both" in laptop.asz("sources", status=2).stderr


def test_the_agent_takes_a_file_that_a_collector_does():
    assert {*AgentSettings.__struct_fields__, *COLLECTOR_KEYS} == set(Settings.__struct_fields__)


def write_settings(path, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


def test_the_first_file_that_sets_a_key_wins_and_exclusions_add_up(laptop):
    del laptop.env["ASZ_HOST"]
    write_settings(laptop.home / "named.yaml", host=None, exclude=["/work/named"])
    write_settings(laptop.settings_file, host="users", exclude=["/work/users"], mask_patterns=["alpha-[0-9]+"])
    write_settings(laptop.home / "etc/asz/asz.yaml", host="its", exclude=["/work/its"], mask_patterns=["beta-[0-9]+"])
    for name in ("named", "users", "its", "variable", "option", "open"):
        Session(cwd=f"/work/{name}").talk(f"{name} alpha-123 beta-456").write(laptop.projects)
    variables = {"ASZ_CONFIG": "named.yaml", "ASZ_EXCLUDE": "[/work/variable]"}
    laptop.asz("collect", "--once", "--exclude", "/work/option", **variables)

    [session] = laptop.json("list")["sessions"]
    assert (session["project"], session["host"]) == ("/work/open", "users")
    assert not any(secret in session["title"] for secret in ("alpha-123", "beta-456"))


@pytest.mark.parametrize("text", ["retention: 1h\nstore: elsewhere", "exclude: [", "mask: false"])
def test_a_file_in_the_current_folder_is_not_obeyed_and_stops_what_collects_sends_or_removes(laptop, text):
    laptop.collect(session := Session().talk("Hello."))
    (laptop.home / "asz.yaml").write_text(text)

    for command in (["collect", "--once"], ["forget", session.id], ["prune", "--older-than", "1h"], ["rebuild"]):
        assert "--config asz.yaml" in laptop.asz(*command, status=2).stderr
    listed = laptop.asz("list")
    assert "Hello." in listed.stdout
    assert "./asz.yaml is not read" in listed.stderr


def test_the_agent_does_not_send_beside_a_file_that_it_does_not_read(laptop):
    (laptop.home / "asz.yaml").write_text("exclude: [/home/dev]")
    Session().talk("Hello.").write(laptop.projects)
    nowhere = ("--collector", f"127.0.0.1:{free_port()}")

    assert "./asz.yaml is not read" in laptop.run("asz-agent", "--once", *nowhere, status=2).stderr
    assert "./asz.yaml is not read" in laptop.run("asz-agent", "--dry-run", *nowhere).stderr
    named = laptop.run("asz-agent", "--dry-run", "--config", "asz.yaml", *nowhere)
    assert "is not read" not in named.stderr
    assert "its project is excluded" in named.stdout


def test_a_file_in_the_current_folder_that_sets_nothing_hides_no_other(laptop):
    (laptop.home / "asz.yaml").write_text("# exclude: []\nstore: null\ninclude: []")
    laptop.configure(exclude=["/home/dev/secret"])
    done = laptop.collect(Session(cwd="/home/dev/secret").talk("No."), Session().talk("Yes."))

    assert "not read" not in done.stderr
    assert [it["title"] for it in laptop.json("list")["sessions"]] == ["Yes."]


def test_a_running_agent_obeys_an_exclusion_as_soon_as_it_is_saved(central, laptop):
    server, secret = central.serve(), Session(cwd="/home/dev/secret")
    Session().talk("Before.").write(laptop.projects)
    laptop.follow(server)
    server.await_totals(sessions=1)

    laptop.configure(exclude=["/home/dev/secret"])
    secret.talk("No.").write(laptop.projects)
    Session().talk("After.").write(laptop.projects)
    eventually(lambda: "After." in str(server.get("/api/sessions")))
    assert server.settle()["sessions"] == 2
