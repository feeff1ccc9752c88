import json
import os
import re
import socket
import subprocess
from pathlib import Path

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from asz_agent import __version__, config
from asz_collector.cli import SECTIONS, main
from asz_collector.core.settings import Settings
from asz_collector.projections import checks
from samples.claude import Session, encode
from samples.processes import BIN
from tests.support.histories import busy_session, dialogue

ROOT = Path(__file__).parents[1]


def test_json_output_is_what_the_routes_return(laptop):
    session = busy_session()
    laptop.collect(session)
    server = laptop.serve()

    assert laptop.json("list") == server.get("/api/sessions")
    assert laptop.json("show", session.id[:8]) == server.get(f"/api/sessions/{session.id}")
    assert laptop.json("search", "wombat") == server.get("/api/search", q="wombat")
    assert laptop.json("stats", "--by", "tool") == server.get("/api/stats", by="tool")


def test_no_control_sequence_reaches_the_terminal(laptop):
    hostile = "wombat \x1b]0;owned\x07\x1b[2J\x9b31m \u202e [/bold]"
    session = Session(cwd=f"/home/{hostile}", git_branch=hostile).talk(hostile, hostile)
    for _ in range(3):
        session.tool(hostile, {"command": hostile}, hostile, error=True)
    laptop.collect(session)

    commands = ["list"], ["show", session.id, "--steps"], ["search", "wombat"], ["stats", "--by", "tool"], ["check"]
    for command in (*commands, ["lineage", session.id], ["export", session.id, "--format", "markdown"]):
        output = laptop.asz(*command, status=None).stdout
        assert "wombat" in output, command
        assert not re.search("[\x1b\x07\x9b\u202e]", output), command


def test_sources_lists_what_it_finds_and_why_it_skips(laptop):
    path = busy_session().write(laptop.projects)
    (path.parent / "notes.txt").write_text("mine")

    output = laptop.asz("sources").stdout
    assert path.stem in output
    assert "notes.txt" in json.dumps(laptop.json("sources"))


def test_with_no_history_it_says_where_it_looked(laptop):
    assert str(laptop.codex) in laptop.collect().stderr
    assert str(laptop.codex).encode() in laptop.view().request("/").body


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n"),
    ],
)
def test_a_transcript_that_an_editor_saved_reads_the_same(laptop, central, saved):
    session = busy_session()
    central.collect(session)
    path = session.write(laptop.projects)
    path.write_bytes(saved(path.read_bytes()))
    laptop.collect()

    assert laptop.json("stats") == central.json("stats")


def test_bad_lines_are_kept_and_counted_and_later_ones_read(laptop):
    session = Session().talk("Before.")
    session.lines += [b'{"type":"user","message":{"ro', b"\0" * 64 + b"\xff\xfe", b"[" * 100_000]
    laptop.collect(session.talk("After."))

    assert dialogue(laptop.serve(), session.id) == [("Before.", "Done."), ("After.", "Done.")]
    assert laptop.json("stats")["unreadable_records"] == 3
    (source,) = laptop.serve().get(f"/api/sessions/{session.id}/sources")["sources"]
    assert source["size"] == len(encode(session.lines))


def test_failures_take_one_line(laptop):
    (laptop.home / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        others = "--http", "127.0.0.1:0", "--otlp-http", "127.0.0.1:0"
        for command, cause in [
            (["list"], "asz collect"),
            (["view", "--no-open", "--http", address], "--http"),
            (["serve", *others, "--grpc", address], "--grpc"),
            (["collect", "--once", "--store", "file/store"], "file/store"),
            (["show", "nothing"], "session not found"),
            (["import", "file"], "bundle"),
        ]:
            (line,) = laptop.asz(*command, status=1).stderr.splitlines()
            assert cause in line


@pytest.mark.parametrize(
    ("text", "named"),
    [("idle_gapp: 5m", "idle_gap"), ("idle_gap: 5", "10m"), ("checks: {eror_run: 3}", "error_run"), ("a: [", "line")],
)
def test_a_bad_setting_names_the_file_and_what_would_be_right(laptop, text, named):
    laptop.settings_file.write_text(text)
    done = laptop.asz("collect", "--once", status=None)

    assert done.returncode != 0
    assert "asz.yaml" in done.stderr
    assert named in done.stderr


def test_the_reference_file_sets_nothing_and_shows_every_default(tmp_path):
    def comparable(settings):
        values = msgspec.structs.asdict(settings) | {"checks": checks.thresholds(settings.checks)}
        return {key: str(value) for key, value in values.items()}

    reference, uncommented = (ROOT / "asz.yaml").read_text(), tmp_path / "asz.yaml"
    uncommented.write_text(re.sub(r"(?m)^#(?=(  )?[a-z])", "", reference))

    assert yaml.safe_load(reference) is None
    assert set(yaml.safe_load(uncommented.read_text())) == set(Settings.__struct_fields__)
    assert comparable(config.load(Settings, uncommented, {})) == comparable(Settings())


def test_help_gives_each_command_a_job_and_a_whole_line():
    text = CliRunner().invoke(main, ["--help"], terminal_width=80).output

    assert {name for names in SECTIONS.values() for name in names} >= set(main.commands)
    assert [line for line in text.splitlines() if line.endswith("...") and "Usage" not in line] == []


@pytest.mark.parametrize(("program", "typed", "offered"), [("asz", "sea", "search"), ("asz-agent", "doc", "doctor")])
def test_a_shell_completes_commands(laptop, program, typed, offered):
    variable = f"_{program.upper().replace('-', '_')}_COMPLETE"
    script = f"""eval "$({variable}=bash_source {program})"; COMP_WORDS=({program} {typed}); COMP_CWORD=1
        _{program.replace("-", "_")}_completion {program}; echo $COMPREPLY"""
    env = laptop.env | {"PATH": f"{BIN}{os.pathsep}{os.defpath}"}

    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).split() == [offered]


def test_the_version_that_an_agent_reports_is_the_packages(laptop):
    assert laptop.run("asz-agent", "--version").stdout.split()[-1] == __version__


def test_output_survives_a_code_page_that_lacks_its_characters(laptop):
    session = Session().talk("Lisbon → Porto 🚆")
    laptop.collect(session)

    assert "Lisbon \\u2192 Porto" in laptop.run("asz", "list", PYTHONIOENCODING="cp1252").stdout
    listed = json.loads(laptop.run("asz", "list", "--json", PYTHONIOENCODING="cp1252").stdout)
    assert listed["sessions"][0]["title"] == "Lisbon → Porto 🚆"
