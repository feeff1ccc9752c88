"""git runs no program that a repository names. Each named program here only touches a marker file."""

import contextlib
import shutil

import pytest

from tests.support.repository import Agent, Repository, asz_in, function, json_in
from tests.support.routes import call_tool

SETTINGS = [
    *(f"filter.trap.{it}" for it in ("clean", "smudge", "process")),
    *("diff.trap.textconv", "diff.trap.command", "diff.external", "merge.trap.driver"),
    *("core.fsmonitor", "core.pager", "pager.log", "pager.blame", "pager.rev-parse", "core.alternateRefsCommand"),
    *("gpg.program", "core.sshCommand", "core.askPass", "credential.helper"),
]


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "marker"


@pytest.fixture
def program(tmp_path, marker):
    (program := tmp_path / "touch-marker").write_text(f"#!/bin/sh\ntouch {marker}\n")
    program.chmod(0o755)
    return program


@pytest.fixture
def repository(tmp_path, laptop):
    repository = Repository(tmp_path / "shop", {".gitattributes": "* filter=trap diff=trap merge=trap\n"})
    agent = Agent(repository)
    agent.stream.prompt("Add the total.")
    agent.write("cart.go", function("total"))
    repository.commit("Total")
    laptop.collect(agent.stream)
    return repository


def name_everywhere(repository, program):
    for name in SETTINGS:
        repository.run(f"git config {name} {program}")
    repository.run("git config log.showSignature true")
    for hook in ("post-index-change", "reference-transaction"):
        shutil.copy(program, repository.folder / ".git" / "hooks" / hook)


def ask_everything(laptop, folder):
    assert json_in(laptop, folder, "blame", "cart.go:2")["lines"][0]["written_by"]
    assert json_in(laptop, folder, "commit", "HEAD")["sessions"]
    assert json_in(laptop, folder, "review", "HEAD~1..HEAD")["sessions"]
    asz_in(laptop, folder, "commit", ":cart.go", status=2)  # This revision makes git read the index.
    with contextlib.chdir(folder):
        assert call_tool(laptop, "blame", place="cart.go:2")["lines"][0]["session"]
        assert call_tool(laptop, "commit", sha="HEAD")["sessions"]
        assert call_tool(laptop, "review", range="HEAD~1")["sessions"]


def test_a_repositorys_settings_and_hooks_run_nothing(laptop, repository, program, marker):
    name_everywhere(repository, program)
    repository.put("cart.go", function("total") + "// Not committed.\n")

    ask_everything(laptop, repository.folder)

    assert not marker.exists()
    repository.run("git blame cart.go || true")
    assert marker.exists()


def test_a_bare_repository_inside_a_plain_clone_runs_nothing(laptop, repository, program, marker, tmp_path):
    outer = Repository(tmp_path / "outer", {})
    shutil.copytree(repository.folder / ".git", inner := outer.folder / "vendor")
    for name in ("cart.go", ".gitattributes"):
        shutil.copy(repository.folder / name, inner)
    for name, value in {"core.worktree": ".", "filter.trap.clean": program, "core.fsmonitor": program}.items():
        outer.run(f"git config -f vendor/config {name} {value}")
    outer.commit("Vendor")
    outer.run("git clone -q . ../clone")

    ask_everything(laptop, tmp_path / "clone" / "vendor")

    assert not marker.exists()
    outer.run("cd ../clone/vendor && git blame cart.go || true")
    assert marker.exists()


def test_a_partial_clone_fetches_nothing(laptop, repository, program, marker, tmp_path):
    repository.run("git config uploadpack.allowFilter true")
    repository.run(f"git clone -q --filter=blob:none --no-checkout file://{repository.folder} ../partial")
    repository.run(f"git -C ../partial config remote.origin.uploadpack {program}")

    assert "partial clone" in asz_in(laptop, tmp_path / "partial", "commit", "HEAD", status=2).stderr
    asz_in(laptop, tmp_path / "partial", "commit", f"{'1' * 40}~1", status=2)

    assert not marker.exists()
    repository.run("env -u GIT_NO_LAZY_FETCH git -C ../partial show HEAD || true")
    assert marker.exists()


def test_a_git_in_the_working_copy_is_not_run(laptop, repository, program, marker):
    shutil.copy(program, repository.folder / "git")

    assert json_in(laptop, repository.folder, "commit", "HEAD", PATH=f".:{laptop.env['PATH']}")["sessions"]
    assert not marker.exists()


def test_the_persons_own_git_settings_change_no_answer(laptop, repository):
    expected = json_in(laptop, repository.folder, "blame", "cart.go")
    settings = "[blame]\nignoreRevsFile = .git-blame-ignore-revs\n[diff]\nnoprefix = true\n[color]\nui = always\n"
    (laptop.home / ".gitconfig").write_text(settings)

    assert json_in(laptop, repository.folder, "blame", "cart.go") == expected


def test_an_error_of_git_is_one_readable_line(laptop, repository):
    repository.run("rm -f .git/objects/$(git rev-parse HEAD^{tree} | sed 's,..,&/,')")

    said = asz_in(laptop, repository.folder, "blame", "cart.go", status=2).stderr
    assert "git failed: " in said
    assert "\\u000a" not in said
