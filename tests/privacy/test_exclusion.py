"""What `exclude` covers besides the folder that it names."""

import shutil

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from asz_collector.core.units import LENGTH_PREFIX
from samples.claude import Session
from samples.every_runtime import RUNTIMES, write_all
from samples.processes import request
from tests.dialects.claude_code.exporting import Export
from tests.support.clients import stored_bytes


def worktree_of(repository, git_folder=".git"):
    (folder := repository.parent / "elsewhere" / "feature").mkdir(parents=True)
    (folder / ".git").write_text(f"gitdir: {repository / git_folder}/worktrees/feature\n")
    return folder


@pytest.mark.parametrize("git_folder", [".git", ".bare"])
def test_a_worktree_is_excluded_with_its_repository_even_once_it_is_removed(laptop, git_folder):
    worktree = worktree_of(repository := laptop.home / "acme", git_folder)
    write_all(laptop, "planted", cwd=str(worktree))
    laptop.asz("collect", "--once", "--exclude", repository)
    shutil.rmtree(worktree)
    Session().talk("Kept.").write(laptop.projects)
    laptop.asz("collect", "--once", "--exclude", repository, ASZ_HOST="renamed")

    assert [it in stored_bytes(laptop) for it in (b"Kept.", b"planted")] == [True, False]
    laptop.asz("collect", "--once", "--exclude", laptop.home / "other")
    assert {it["key"] for it in laptop.json("stats", "--by", "runtime")["groups"]} == RUNTIMES


@pytest.mark.parametrize("way", ["worktree", "link"])
def test_a_session_that_moves_there_another_way_is_left_out_too(laptop, way):
    (repository := laptop.home / "acme").mkdir()
    (laptop.home / "link").symlink_to(repository)
    session = Session().talk("Kept.")
    session.cwd = str(worktree_of(repository) if way == "worktree" else laptop.home / "link")
    session.talk("planted").write(laptop.projects)
    laptop.asz("collect", "--once", "--exclude", repository)

    assert [it in stored_bytes(laptop) for it in (b"Kept.", b"planted")] == [True, False]


def post_export(server, export):
    signals = (
        ("traces", ExportTraceServiceRequest(), "resource_spans", export.spans),
        ("logs", ExportLogsServiceRequest(), "resource_logs", export.logs),
    )
    for path, message, member, pieces in signals:
        for _, framed in pieces:
            getattr(message, member).add().ParseFromString(framed[LENGTH_PREFIX:])
        headers = {"Content-Type": "application/x-protobuf"}
        assert request(server.otlp_http, "POST", f"/v1/{path}", message.SerializeToString(), headers).status == 200


def test_view_stores_no_telemetry_of_a_session_that_is_left_out(laptop):
    kept, excluded, unwritten = Session().talk("Hello."), Session(cwd="/home/dev/acme").talk("Hello."), Session()
    for session in (kept, excluded):
        session.write(laptop.projects)
    server = laptop.view("--otlp", "--exclude", "/home/dev/acme")
    for turn, (session, words) in enumerate([(kept, "canary"), (excluded, "planted"), (unwritten, "planted")]):
        export = Export(session.id)
        export.turn = turn
        export.prompt(words)
        post_export(server, export)

    server.await_totals(sessions=1)
    stored = stored_bytes(laptop)
    assert [it.encode() in stored for it in ("canary", "planted", excluded.id)] == [True, False, False]
