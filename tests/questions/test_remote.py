"""Every reading command gives the same output through a collector as on its store."""

import contextlib
import http.server
import json
import re
import threading

import pytest

from asz_collector import __version__
from asz_collector.features import all_questions
from samples.claude import Session
from samples.processes import free_port

# A link leads to the pages of whoever answered, and a local link says that it needs `asz view`.
PAGE_ADDRESS = re.compile(r"http://127\.0\.0\.1:\d+| \(while `asz view` runs\)")
CALLS = [
    "list --all --sort cost",
    "list --project nope",
    "search wombat --kind input --kind tool",
    "search 世界",
    "show {id}",
    "show {id} --steps",
    "show {id} --outline",
    "show {id} --talk 2",
    "show {id} --step {step}",
    "show trip",
    "errors",
    "apps",
    "app travel",
    "runs travel",
    "lineage {session_id}",
    "digest --since 2020-01-01",
    "brief {id}",
    "files cart.py",
    "diff {id}",
    "commit {sha}",
    "blame {file}",
    "review HEAD~1",
    "stats",
    "stats --by day --since 2020-01-01 --until 2040-01-01",
    "stats --by project --csv",
    "context {id}",
    "cost",
    "cost {id}",
    "lessons",
    "prices",
    "check",
    "annotate {id}",
    "judge --agreement",
    "compare runtime=claude-code runtime=codex",
    "status",
    "alerts",
    "people list",
    "token list",
    "audit --action share",
]
EXPORTS = [f"{{id}} --format {it}" for it in ("html", "markdown", "json", "bundle", "jsonl")]
EXPORTS += [
    "--all",
    "--all --runtime codex",
    "--all --format jsonl --rows steps",
    "--all --format parquet --rows talks",
]


def both(team, call, *more):
    """The laptop has no store of its own, and its time zone is not the collector's.

    As the server has another time zone, the first command reads the store itself.
    """
    words = call.format(**team.names, file=team.repository.folder / "cart.py").split()
    shared = {"TZ": "Asia/Tokyo", "GIT_DIR": str(team.repository.folder / ".git")}
    remote = {"ASZ_URL": team.server.url, "ASZ_TOKEN": team.server.token}
    return [
        machine.asz(*words, *(it.format(machine.home) for it in more), status=None, **shared, **env)
        for machine, env in ((team.central, {}), (team.laptop, remote))
    ]


def test_every_command_that_asks_a_question_is_compared():
    declared = {it.command.name for it in all_questions() if it.command}
    assert [name for name in declared if not any(f"{it} ".startswith(f"{name} ") for it in CALLS)] == []


@pytest.mark.parametrize("form", [(), ("--json",)], ids=["text", "json"])
@pytest.mark.parametrize("call", CALLS)
def test_a_command_prints_the_same(team, call, form):
    local, remote = both(team, call, *form)

    assert local.returncode == remote.returncode == (call == "check"), remote.stderr
    assert local.stdout or local.stderr
    if call != "token list":  # Asking changes when the token was last used.
        assert PAGE_ADDRESS.sub("", remote.stdout) == PAGE_ADDRESS.sub("", local.stdout)
    assert remote.stderr == local.stderr + f"Asked the collector at {team.server.url}.\n"


@pytest.mark.parametrize("call", ["show nope-nope", "show {id} --step ffffff", "stats --by colour", "list --since x"])
def test_a_mistake_gets_the_same_message_and_exit_code(team, call):
    local, remote = both(team, call)

    assert local.returncode == remote.returncode != 0
    assert local.stderr.splitlines()[-1] == remote.stderr.splitlines()[-1]


@pytest.mark.parametrize("call", EXPORTS)
def test_an_export_is_the_same_file(team, call):
    assert [it.returncode for it in both(team, f"export {call}", "-o", "{}/out")] == [0, 0]
    assert (team.laptop.home / "out").read_bytes() == (team.central.home / "out").read_bytes() != b""


def test_restore_writes_the_same_files(team):
    assert [it.returncode for it in both(team, "restore {id}", "--to", "{}/back")] == [0, 0]

    local, remote = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        for folder in (team.central.home / "back", team.laptop.home / "back")
    )
    assert remote == local
    assert len(local) > 2


def test_a_command_has_the_rights_of_its_token(team):
    def run(token, *words, status=0):
        return team.laptop.asz(*words, "--url", team.server.url, ASZ_TOKEN=token, status=status)

    stranger, writer = team.central.token("bob", "read", "--own"), team.central.token("eve", "annotate")

    assert json.loads(run(stranger, "list", "--json").stdout)["sessions"] == []
    run(stranger, "export", "--all", "-o", "none.asz")
    assert "Imported 0" in team.laptop.asz("import", "none.asz", "--store", "scratch").stderr
    assert "not found" in run(stranger, "show", "trip", status=1).stderr
    assert "asz login" in run("", "list", status=1).stderr
    run(stranger, "annotate", "trip", "--tag", "mine", status=1)
    run(writer, "annotate", "trip", "--tag", "sunny", "--author", "ada", status=2)
    (added,) = json.loads(run(writer, "annotate", "trip", "--tag", "sunny", "--json").stdout)["annotations"]
    assert (added["value"], added["author"]) == ("sunny", "eve")
    assert "No annotations" in run(writer, "annotate", "trip", "--untag", "sunny").stderr


def test_it_is_always_clear_who_answers(team):
    central, dead = team.central, f"http://127.0.0.1:{free_port()}"

    failed = central.asz("list", ASZ_URL=dead, status=1)
    assert (failed.stdout, f"cannot reach {dead}" in failed.stderr) == ("", True)
    assert "trip" in central.asz("list", "--store", central.store, ASZ_URL=dead).stdout
    assert "not both" in central.asz("list", "--store", central.store, "--url", dead, status=2).stderr
    assert "works on a store" in central.asz("--url", dead, "verify", status=2).stderr
    assert "not on the collector" in central.asz("verify", ASZ_URL=dead).stderr


def test_a_token_is_not_sent_unencrypted_to_another_machine(team):
    refused = team.laptop.asz("list", "--url", "http://collector.invalid:8787", ASZ_TOKEN="secret", status=2)
    assert "unencrypted" in refused.stderr


@contextlib.contextmanager
def imitated_collector(status, headers, body):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "headers", "body", "message"),
    [
        (200, {}, '{"version": "0.2.0", "pending": 0}', f"runs asz 0.2.0, and this is asz {__version__}"),
        (404, {"Asz-Version": "9.1.0"}, '{"error": "not found"}', f"runs asz 9.1.0, and this is asz {__version__}"),
        (200, {"Asz-Version": "9.1.0"}, '{"rows": []}', f"runs asz 9.1.0, and this is asz {__version__}"),
        (200, {}, "<html>", "does not answer like an asz collector"),
        (302, {"Location": "/elsewhere"}, "", "redirects to /elsewhere"),
    ],
)
def test_another_version_or_program_is_named(laptop, status, headers, body, message):
    with imitated_collector(status, headers, body) as url:
        assert message in laptop.asz("list", "--url", url, status=1).stderr


def test_an_export_says_what_is_personal_in_it_and_gives_one_talk(laptop):
    laptop.collect(session := Session(cwd="/Users/ada/shop").talk("Ask bob@example.org.").talk("See /Users/ada/a.txt."))

    assert "the home paths of 1 account and 1 email address" in laptop.asz("export", session.id, "-o", "s.md").stderr
    done = laptop.asz("export", session.id, "--talk", 2, "--anonymize")
    assert ("~/a.txt" in done.stdout, "bob" in done.stdout, done.stderr) == (True, False, "")
