"""A setting is obeyed as it was meant, or refused with its cause before anything is read."""

from pathlib import Path

import pytest

from asz_agent.settings import COLLECTOR_KEYS, AgentSettings
from asz_collector.core.settings import Settings
from samples.claude import Session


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
        ("roots: {claude-code: [~/claude/projects]}", "the folder that holds `projects`"),
        ("exclude:\n\t- /a", "not tabs"),
        ("host:\u00a0desk\nmask: true", "no-break space"),
        ("token: 1234", "quotes"),
        ("prices: {m: {input: 0,5, output: 1,5}}", "0.5"),
        ("prices:\n  m:\n    input: 0,5\n    output: 1", "0.5"),
    ],
)
def test_refused(laptop, text, cause):
    (laptop.home / "asz.yaml").write_text(text)
    message = laptop.asz("collect", "--once", status=2).stderr

    assert cause in message
    assert "asz.yaml" in message
    assert not Path(laptop.store).exists()


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("asz.yml", "/home/dev/secret"),
        (".config/asz/asz.yml", "/home/dev/secret/**"),
        ("asz.yaml", "/home/$WHO/secret"),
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
        (laptop.home / name).write_text("exclude: []")

    assert "both" in laptop.asz("sources", status=2).stderr


def test_the_agent_takes_a_file_that_a_collector_does():
    assert {*AgentSettings.__struct_fields__, *COLLECTOR_KEYS} == set(Settings.__struct_fields__)
